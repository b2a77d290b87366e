package run

import (
	"fmt"
	"strings"

	"github.com/belay/belay/release"
)

// The names by which the workflow, its activities and the SDK reach one another.
const (
	Workflow  = "Release"
	TaskQueue = "belay"

	ActivitySave = "Save"
	ActivityFix  = "Fix"
	// ActivitySubmit writes a command that came by signal or update to the inbox in the journal.
	ActivitySubmit = "Submit"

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
const WasReset = "this workflow execution was reset and is out of date, so it wrote nothing; " +
	"belay status shows the state of the run, and any decision from the command line or the SDK resumes it"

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
	ReasonFrozen        = "Frozen"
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
	ReasonHelmFailed    = "HelmFailed"
)

// WorkflowID names a release's workflow, within the 255 bytes that Temporal's SQL stores allow. The cluster's name is
// for people, and its ID tells clusters of one name apart.
func WorkflowID(clusterName, clusterID, namespace, name string) string {
	return fmt.Sprintf("belay/%.100s@%.13s/%s/%s", clusterName, clusterID, namespace, name)
}

// IsWorkflowOf reports whether a workflow ID has the form of that release's, in some cluster.
func IsWorkflowOf(id, namespace, name string) bool {
	return strings.HasPrefix(id, "belay/") && strings.HasSuffix(id, "/"+namespace+"/"+name)
}

// MemoEndpoint is the key under which a workflow's memo says how its starter reached the cluster.
const MemoEndpoint = "endpoint"

// Request is the workflow's input: a plain Spec for a new run, or a pointer to a run that is in the journal.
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
	// Opened is the state of a journal that the starter has just created. The claim then sends no request, and the
	// execution's first write makes it the owner, or finds that another is.
	Opened *State `json:"opened,omitempty"`
	// GoneEpoch is an epoch whose owner is known to be gone, so that its silence need not be waited out.
	GoneEpoch   int         `json:"vacant,omitempty"`
	Cluster     string      `json:"cluster,omitempty"`
	Credentials string      `json:"credentials,omitempty"`
	Account     string      `json:"account,omitempty"`
	BySignal    bool        `json:"bySignal,omitempty"`
	By          string      `json:"by,omitempty"`
	Membership  *Membership `json:"fleet,omitempty"`
	// Inbox has the signals that came while the execution before this one was continuing as new.
	Inbox []Command `json:"inbox,omitempty"`
	// Successor is set for the rollback that has ended the run before this one.
	Successor *Successor `json:"successor,omitempty"`
	// Replaces is set if an execution of an earlier Belay has had the run until now.
	Replaces *Replaced `json:"replaces,omitempty"`
}

// Replaced is an execution that was ended because this Belay cannot replay its history.
type Replaced struct {
	Execution string `json:"execution"`
	// HasBegun is set if it got past its first step, so that the run must have a journal.
	HasBegun bool `json:"hasBegun,omitempty"`
	// HadStopped is set if it showed the run as on hold or ended. An outage may have kept that out of the journal.
	HadStopped bool `json:"hadStopped,omitempty"`
}

// IsPlain reports whether the workflow was started from plain JSON, and not by the command line or the SDK.
func (r Request) IsPlain() bool { return r.Start.Cluster == "" }
