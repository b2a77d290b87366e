package run

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// The names by which the workflow, its activities and the SDK reach one another.
const (
	Workflow  = "Release"
	TaskQueue = "belay"

	ActivitySave = "Save"
	ActivityFix  = "Fix"

	QueryStatus    = "status"
	UpdateDecide   = "decide"
	SignalTimeout  = "timeout"
	SignalProgress = "progress"
	// SignalMember is sent to a fleet, with a Report.
	SignalMember = "member"

	// ErrorLost is the type of the error with which an execution ends when it no longer speaks for its run.
	ErrorLost = "TakenOver"
	// ErrorRefused is the type of the error with which an update refuses a decision.
	ErrorRefused = "Refused"
)

// WasReset is what an execution ends with that repeats the history of another one.
const WasReset = "this execution was reset to an earlier point, and the run has gone past that, so nothing was written; " +
	"belay status shows where the run stands, and any decision by the CLI or the SDK resumes one that is held"

// The search attributes of a run, all keywords.
const (
	AttributeRelease   = "BelayRelease"
	AttributeNamespace = "BelayNamespace"
	AttributeCluster   = "BelayCluster"
	AttributePhase     = "BelayPhase"
)

// Attributes lists the search attributes that a Temporal namespace must have.
func Attributes() []string {
	return []string{AttributeRelease, AttributeNamespace, AttributeCluster, AttributePhase}
}

// The reasons that a run gives to people. Package readiness has those that come from the cluster.
const (
	ReasonPaused        = "Paused"
	ReasonInterrupted   = "Interrupted"
	ReasonApproval      = "ApprovalRequired"
	ReasonTimeout       = "Timeout"
	ReasonUnreachable   = "Unreachable"
	ReasonMissing       = "Missing"
	ReasonJobFailed     = "JobFailed"
	ReasonPodFailed     = "PodFailed"
	ReasonUnknown       = "OutcomeUnknown"
	ReasonConvention    = "ConventionFailed"
	ReasonInvalidPolicy = "InvalidPolicy"
	ReasonBadInput      = "BadInput"
	ReasonOvertaken     = "Overtaken"
	ReasonInternal      = "InternalError"
)

// WorkflowID names a release's workflow, within the 255 bytes that Temporal's SQL stores allow.
func WorkflowID(cluster, namespace, name string) string {
	return fmt.Sprintf("belay/%.120s/%s/%s", cluster, namespace, name)
}

// Request is the workflow's input: a plain Spec for a new run, or a ticket for a run that is in the journal.
type Request struct {
	release.Spec
	Start StartOptions `json:"ticket,omitzero"`
}

// StartOptions is what the SDK adds to a Spec.
type StartOptions struct {
	// JournalUID and Revision point at the run to claim. Without them, the claim opens a new run.
	JournalUID string `json:"journalUID,omitempty"`
	Revision   int    `json:"revision,omitempty"`
	// New is set if the journal has had no owner yet.
	New bool `json:"new,omitempty"`
	// GoneEpoch is an epoch whose owner is known to be gone, so that its silence need not be waited out.
	GoneEpoch   int    `json:"vacant,omitempty"`
	Cluster     string `json:"cluster,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	BySignal    bool   `json:"bySignal,omitempty"`
	By          string `json:"by,omitempty"`
	// Fleet is set for a member of a fleet.
	Fleet *Membership `json:"fleet,omitempty"`
	// Signals are those that came while the execution before this one was continuing as new.
	Signals []Command `json:"signals,omitempty"`
}

// Task is the input of a step's activity.
type Task struct {
	State State  `json:"state"`
	Step  string `json:"step"`
	// Request is set for the claim, and Fix for a fix.
	Request *Request `json:"request,omitempty"`
	Fix     *Command `json:"fix,omitempty"`
}

// Verdict is how a step ended.
type Verdict string

// The verdicts. Trouble is a result and not an activity error, which is kept for a worker that died.
const (
	// Done means that the step did its work.
	Done Verdict = "Done"
	// Stuck means that the step needs a person.
	Stuck Verdict = "Stuck"
	// Failing means that some objects keep failing, and TimedOut that some were not ready in time.
	// After either, work that does not depend on them goes on.
	Failing  Verdict = "Failing"
	TimedOut Verdict = "TimedOut"
	// Rejected means bad input, found before anything was changed.
	Rejected Verdict = "Rejected"
	// Stopped means that the step gave way to a pause or an abort.
	Stopped Verdict = "Stopped"
	// Declined means that the step did not start, since requests were waiting in the journal.
	Declined Verdict = "Declined"
	// Lost means that the execution no longer speaks for the run. The outcome's detail says why.
	Lost Verdict = "Lost"
	// Behind means that a state was not saved, since the journal has a later one.
	Behind Verdict = "Behind"
	// Overtaken means that the release has moved on without the run, as by Helm.
	Overtaken Verdict = "Overtaken"
)

// Outcome is the result of a step's activity.
type Outcome struct {
	Verdict  Verdict      `json:"verdict"`
	Detail   string       `json:"detail,omitempty"`
	Evidence Evidence     `json:"evidence,omitzero"`
	Late     []object.Ref `json:"late,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	// Refused are the objects that could not be written or deleted, and Withheld those that wait for a late dependency.
	Refused  []object.Ref `json:"refused,omitempty"`
	Withheld []object.Ref `json:"withheld,omitempty"`
	// HookKept is set if a hook's new version will not run, since the old one has started after all.
	HookKept bool `json:"hookKept,omitempty"`
	// PodsHandled are those of the state's DeletePods that a wait has dealt with.
	PodsHandled []string `json:"podsHandled,omitempty"`

	// Requests are the decisions that wait in the journal.
	Requests []Command `json:"requests,omitempty"`
	// Claimed comes from the claim, and is the journaled state.
	Claimed *State `json:"claimed,omitempty"`
	// Hooks comes from a fix, and says how far each hook has got, by its key.
	Hooks map[string]HookProgress `json:"hooks,omitempty"`
	// Settled is set by a last wait that has seen its objects ready, even if it then holds the run.
	Settled bool `json:"settled,omitempty"`
	// Plan and Input come from prepare and from a fix, and RecordUID from the record step.
	Plan      *Plan  `json:"plan,omitempty"`
	Input     string `json:"input,omitempty"`
	RecordUID string `json:"recordUID,omitempty"`
}

// Progress is the payload of the progress signal, which a running step sends when its cause changes.
type Progress struct {
	Step     string   `json:"step"`
	Attempt  int      `json:"attempt"`
	Retrying bool     `json:"retrying,omitempty"`
	Detail   string   `json:"detail,omitempty"`
	Evidence Evidence `json:"evidence,omitzero"`
	// Request is a decision that was left in the journal from another machine.
	Request *Command `json:"request,omitempty"`
}

// Timeout is the payload of the timeout signal.
type Timeout struct {
	Step    string          `json:"step"`
	Attempt int             `json:"attempt"`
	Objects []string        `json:"objects"`
	Events  []release.Event `json:"events"`
}

// Command is a decision on its way to a run.
type Command struct {
	// ID is empty for a signal.
	ID     string         `json:"id,omitempty"`
	Action release.Action `json:"action"`
	release.Answer
	// Confirmed is set when the API server has confirmed the name in By.
	Confirmed   bool   `json:"confirmed,omitempty"`
	Credentials string `json:"credentials,omitempty"`
	// Input is the digest of a fix's uploaded values and source.
	Input string `json:"input,omitempty"`
	// Whole makes that input replace the run's own, as when a fleet's file has changed.
	Whole bool `json:"whole,omitempty"`
	// Handoff tells a rollback that the caller starts the next run itself.
	Handoff bool `json:"handoff,omitempty"`
	// Interrupted marks a pause that comes from a cancelled pipeline and not from a person's choice.
	Interrupted bool `json:"interrupted,omitempty"`
	// Fleet replaces the run's membership, when the fleet sends the command.
	Fleet *Membership `json:"fleet,omitempty"`
	// Malformed says why a signal's payload could not be read.
	Malformed string `json:"malformed,omitempty"`
	// Early marks a command that was sent while nothing was held. It never answers a hold.
	Early bool `json:"early,omitempty"`
	// Stale marks a request that the run's owner left unanswered when it stopped. It is refused.
	Stale bool `json:"stale,omitempty"`
	// Resume is set on an early retry, which asks that a run go on if its owner is lost.
	Resume *Resume `json:"resume,omitempty"`
}

// Resume is what the sender of an early retry knew of the run's owner.
type Resume struct {
	// Epoch is that owner's. A later one shows that it was lost.
	Epoch     int  `json:"epoch"`
	OwnerLost bool `json:"ownerLost,omitempty"`
}

// Stops reports whether the command is one that a moving run takes.
func (c Command) Stops() bool {
	return c.Action == release.ActionPause || c.Action == release.ActionAbort
}

func (c Command) repairs() bool { return c.ForceConflicts || len(c.ReplaceObjects) > 0 }

// Report tells a fleet how one of its members stands.
type Report struct {
	Member    string         `json:"member"`
	Namespace string         `json:"namespace,omitempty"`
	Revision  int            `json:"revision,omitempty"`
	Seq       int            `json:"seq,omitempty"`
	Run       string         `json:"run,omitempty"`
	Phase     release.Phase  `json:"phase,omitempty"`
	Cause     *release.Cause `json:"cause,omitempty"`
	Fault     Fault          `json:"fault"`
	File      string         `json:"file,omitempty"`
	Fixes     []string       `json:"fixes,omitempty"`
	Amended   bool           `json:"amended,omitempty"`
	Before    int            `json:"before,omitempty"`
	Hold      string         `json:"hold,omitempty"`
	Shortfall string         `json:"shortfall,omitempty"`
}

// Report is the state as a fleet sees it.
func (s State) Report() Report {
	report := Report{Revision: s.Revision, Seq: s.Seq, Run: s.ID, Phase: s.Phase, Namespace: s.Namespace}
	if s.Phase.Held() || s.Phase == release.Refused {
		report.Cause, report.Fault = new(s.Evidence.Cause()), s.Evidence.Fault
	}
	if s.Phase == release.Succeeded {
		const longest = 200 // a fleet keeps one for each member
		report.Shortfall = text.Cap(strings.TrimPrefix(s.Shortfall(), "; "), longest)
	}
	if s.Hold != nil {
		report.Hold = s.Hold.ID
	}
	if s.Fleet != nil {
		report.Member, report.File, report.Fixes, report.Before = s.Fleet.Member, s.Fleet.File, s.Fleet.Fixes, s.Fleet.Before
		report.Amended = s.Fleet.Amended
	}
	return report
}
