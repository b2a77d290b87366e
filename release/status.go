package release

import (
	"cmp"
	"time"
)

// Phase is where a run stands.
type Phase string

// The phases of a run.
const (
	Running          Phase = "Running"
	Retrying         Phase = "Retrying"
	AwaitingApproval Phase = "AwaitingApproval"
	Paused           Phase = "Paused"
	Succeeded        Phase = "Succeeded"
	Refused          Phase = "Refused"
	Aborted          Phase = "Aborted"
	Superseded       Phase = "Superseded"
)

// Held reports whether the run waits for a person.
func (p Phase) Held() bool { return p == Paused || p == AwaitingApproval }

// Moving reports whether the run is under way.
func (p Phase) Moving() bool { return p == Running || p == Retrying }

// Ended reports whether the run is over.
func (p Phase) Ended() bool {
	return p == Succeeded || p == Refused || p == Aborted || p == Superseded
}

// Status is everything a run reports. The terminal, JSON and the web UI are views of it.
type Status struct {
	Release   string    `json:"release"`
	Namespace string    `json:"namespace"`
	Revision  int       `json:"revision"`
	Operation Operation `json:"operation,omitempty"`
	Chart     string    `json:"chart,omitempty"`
	// ChartDigest is a digest of the chart's files.
	ChartDigest string    `json:"chartDigest,omitempty"`
	Phase       Phase     `json:"phase"`
	OwnerLost   bool      `json:"ownerLost"`
	StartedBy   string    `json:"startedBy,omitempty"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	UpdatedAt   time.Time `json:"updatedAt,omitzero"`
	// Reason is why its starter has asked for it, and Target is the revision that a rollback restores.
	Reason string `json:"reason,omitempty"`
	Target int    `json:"target,omitempty"`
	// IsPast is set for a revision that a later one has followed.
	IsPast bool `json:"past,omitempty"`
	// Live says which revisions have objects in the cluster now, oldest first. Restorable are those that a rollback
	// could go to. Only a status that has been read from the cluster has them.
	Live       []Presence `json:"live,omitempty"`
	Restorable []int      `json:"restorable,omitempty"`
	// ManagedBy names the BelayRelease whose controller carries the run out.
	ManagedBy string `json:"managedBy,omitempty"`
	// Description and CIURL are as the run was given them.
	Description string `json:"description,omitempty"`
	CIURL       string `json:"ciURL,omitempty"`
	// Skipped is set if no run was started, since nothing would have changed. The revision is the one that was there.
	Skipped bool `json:"skipped,omitempty"`

	// Late names the objects that did not become ready.
	Late []string `json:"late"`
	// Unchecked names the objects whose status could not be judged. They are not known to be ready.
	Unchecked []string `json:"unchecked,omitempty"`
	// LeftOut names what the run went on without, as after a skip.
	LeftOut []Omission `json:"leftOut,omitempty"`
	Steps   []Step     `json:"steps"`
	Cause   *Cause     `json:"cause,omitempty"`
	// OtherCauses are the further, different causes, when several things are wrong.
	OtherCauses []Cause `json:"otherCauses,omitempty"`
	// Serving says what still serves from earlier revisions.
	Serving string `json:"serving,omitempty"`
	Hold    *Hold  `json:"hold,omitempty"`
	// Prospects say what the hold's choices would come to.
	Prospects Prospects `json:"prospects,omitzero"`
	// Freezes are those that the run has met, or else the one that a person has set for the release.
	Freezes []Freeze `json:"freezes,omitempty"`
	// OwnFreeze is the one that a person has set for the release, whatever the run has met.
	OwnFreeze *Freeze `json:"ownFreeze,omitempty"`
	// Holds are all that the run has had, the open one included.
	Holds []PastHold `json:"holds,omitempty"`
	// Replaced are the last ten runs that were held under this revision's number, and ended before they had made it.
	Replaced []Revision `json:"replaced,omitempty"`
	// Changed has the first fields that this revision changes on the objects that have failed.
	Changed []Difference `json:"changed,omitempty"`
	// Output is the latest of what the run's hooks have logged, for those who follow the run.
	Output []Output `json:"-"`
	Events []Event  `json:"events"`
	Logs   []Log    `json:"logs,omitempty"`
	// HookLogs are those of the hooks that have succeeded, where the chart asks for them.
	HookLogs []Log `json:"hookLogs,omitempty"`
	// Now is how objects stand at the time of asking: those of a deployed release, or the late ones of a pause.
	Now []Standing `json:"now,omitempty"`
	// Changes is the plan that awaits approval.
	Changes   []Change   `json:"changes,omitempty"`
	Decisions []Decision `json:"decisions"`
	// Warnings say what was skipped, left alone or could not be read.
	Warnings []string `json:"warnings,omitempty"`
	// Notes is the chart's NOTES.txt with secrets masked, once the run has succeeded. UnmaskedNotes is what Helm would
	// print, and is never part of the JSON.
	Notes         string `json:"notes,omitempty"`
	UnmaskedNotes string `json:"-"`
	// ToCommit has the values that the run's fixes have set, as masked YAML. They belong in the release's values file.
	ToCommit   string `json:"toCommit,omitempty"`
	WorkflowID string `json:"workflowId"`
	// Checks are the values that the latest soak has seen.
	Checks []CheckSeries `json:"checks,omitempty"`
	// ConsoleURL is the run's page, if the cluster's policy names a console.
	ConsoleURL string `json:"consoleURL,omitempty"`
}

// Presence is a revision that has objects in the cluster.
type Presence struct {
	Revision int `json:"revision"`
	// InPart is set if its run has not been completed.
	InPart bool `json:"inPart,omitempty"`
}

// Prospects say what the decisions at a hold would come to, and what stands in their way.
type Prospects struct {
	// Skips is what a skip would leave out, and RollbackTo is the revision that a rollback would restore.
	Skips      []Omission `json:"skips,omitempty"`
	RollbackTo int        `json:"rollbackTo,omitempty"`
	// NotApprovableBy names those whose approval the cluster's policy refuses, since they have shaped the plan.
	NotApprovableBy []string `json:"notApprovableBy,omitempty"`
	// TakesNoValues is set if the source is not a chart, so that a fix must bring a new one. NeedsPostRenderer is set
	// if a fix must be made on a machine that has that program.
	TakesNoValues     bool `json:"takesNoValues,omitempty"`
	NeedsPostRenderer bool `json:"needsPostRenderer,omitempty"`
	// FreezeIsOver is set once none of the freezes that the run has met is in force, nor any other.
	FreezeIsOver bool `json:"freezeIsOver,omitempty"`
	// FreezeHasChanged is set if one is in force that the run has not met, and that an override would not cover.
	FreezeHasChanged bool `json:"freezeHasChanged,omitempty"`
}

// Revision is one line of a release's history or of a list of releases.
type Revision struct {
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	Revision  int    `json:"revision"`
	Phase     Phase  `json:"phase"`
	OwnerLost bool   `json:"ownerLost"`
	// HelmStatus is the record's status. It is empty if the run has written no record.
	HelmStatus  string     `json:"helmStatus,omitempty"`
	Chart       string     `json:"chart,omitempty"`
	ChartDigest string     `json:"chartDigest,omitempty"`
	UpdatedAt   time.Time  `json:"updatedAt"`
	Description string     `json:"description,omitempty"`
	Cause       *Cause     `json:"cause,omitempty"`
	Decisions   []Decision `json:"decisions"`
	StartedBy   string     `json:"startedBy,omitempty"`
	CIURL       string     `json:"ciURL,omitempty"`
	// These are as in a Status and its Prospects.
	StartedAt       time.Time `json:"startedAt,omitzero"`
	Operation       Operation `json:"operation,omitempty"`
	Target          int       `json:"target,omitempty"`
	Reason          string    `json:"reason,omitempty"`
	ManagedBy       string    `json:"managedBy,omitempty"`
	NotApprovableBy []string  `json:"notApprovableBy,omitempty"`
	// Holds are without their events and logs.
	Holds []PastHold `json:"holds,omitempty"`
	// Late, LeftOut and Replaced are as in a Status.
	Late     []string   `json:"late,omitempty"`
	LeftOut  []Omission `json:"leftOut,omitempty"`
	Replaced []Revision `json:"replaced,omitempty"`
	// In a list of releases, Live says which revisions' objects are in the cluster, and Attention says why the release
	// needs a person, if it does.
	Live      string `json:"live,omitempty"`
	Attention string `json:"attention,omitempty"`
	// Freezes has, in a list of releases, the one that a person has set.
	Freezes []Freeze `json:"freezes,omitempty"`
	// Archived is set if the revision is no longer kept, and is known only from the audit trail.
	Archived bool `json:"archived,omitempty"`
	// Fleet is set in the row of a fleet that is on hold. Namespace is then that of its home.
	Fleet string `json:"fleet,omitempty"`
}

// StepState is where one step stands.
type StepState string

// The states of a step.
const (
	StepPending  StepState = "Pending"
	StepRunning  StepState = "Running"
	StepRetrying StepState = "Retrying"
	StepHeld     StepState = "Held"
	StepDone     StepState = "Done"
	StepSkipped  StepState = "Skipped"
)

// Step is one step of a plan.
type Step struct {
	ID    string    `json:"id"`
	State StepState `json:"state"`
	// Attempts counts the times that the step was started.
	Attempts int    `json:"attempts"`
	Detail   string `json:"detail,omitempty"`
	// Runs marks a hook that does work, as a Job does, unlike one that only provides for it.
	Runs bool `json:"runs,omitempty"`
	// StartedAt is when it was first started, and EndedAt when it last came to an end or a hold.
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// Idle is how much of that time lies between its attempts, as during a pause.
	Idle Duration `json:"idle,omitempty"`
}

// Cause is why a run is retrying, held or refused.
type Cause struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Object  string `json:"object,omitempty"`
	// Pod is one pod that shows the cause, and Count is how many pods or objects do.
	Pod   string `json:"pod,omitempty"`
	Count int    `json:"count,omitempty"`
	// Attempts counts the failures that the cluster saw.
	Attempts int `json:"attempts,omitempty"`
	// Hint is the way out, where the cause has a particular one.
	Hint string `json:"hint,omitempty"`
}

// String is the cause as one sentence, with its object and its way out.
func (c Cause) String() string {
	s := c.Message
	if c.Object != "" {
		s = c.Object + ": " + s
	}
	if c.Hint != "" {
		s += " (" + c.Hint + ")"
	}
	return s
}

// Hold is a run's wait for a person.
type Hold struct {
	ID      string    `json:"id"`
	Step    string    `json:"step"`
	Since   time.Time `json:"since"`
	Choices []Action  `json:"choices"`
	// Suggested is the choice that fits the cause best, if that is not the first.
	Suggested Action `json:"suggested,omitempty"`
}

// PastHold is the record of a hold.
type PastHold struct {
	ID    string    `json:"id"`
	Step  string    `json:"step"`
	Since time.Time `json:"since"`
	Cause Cause     `json:"cause"`
	// Answer is the decision that has ended it, or nil.
	Answer *Decision `json:"answer,omitempty"`
	// These are kept for the last five.
	Events  []Event      `json:"events,omitempty"`
	Logs    []Log        `json:"logs,omitempty"`
	Changed []Difference `json:"changed,omitempty"`
}

// Output is the latest lines of one container of a hook.
type Output struct {
	Step      string `json:"step"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Restarts  int32  `json:"restarts,omitempty"`
	// Attempt counts the times that the hook had been created by then. IsEarlier is set if it has been again since.
	Attempt   int  `json:"attempt,omitempty"`
	IsEarlier bool `json:"earlier,omitempty"`
	// Before counts the lines before these.
	Before int      `json:"before,omitempty"`
	Lines  []string `json:"lines"`
}

// Omission is something that a run left undone.
type Omission struct {
	Step string `json:"step"`
	// Object is empty if the whole step was passed over.
	Object string `json:"object,omitempty"`
	Detail string `json:"detail"`
}

// String is the omission in a few words.
func (o Omission) String() string { return cmp.Or(o.Object, o.Step) + " (" + o.Detail + ")" }

// Event is a group of equal Kubernetes events.
type Event struct {
	Type     string    `json:"type"`
	Reason   string    `json:"reason"`
	Object   string    `json:"object"`
	Message  string    `json:"message"`
	Count    int       `json:"count"`
	LastSeen time.Time `json:"lastSeen"`
}

// Log is the end of one container's output.
type Log struct {
	Object    string `json:"object"`
	Container string `json:"container"`
	// Previous marks the output from before the container's last restart.
	Previous bool   `json:"previous"`
	Text     string `json:"text"`
	// Attempt is set for a hook's log, as in an Output.
	Attempt int `json:"attempt,omitempty"`
	// Restricted is set if the pod can see a Secret that could not be read, and so could not be masked. Text then only
	// says so, unless the log has been revealed to someone who may read it from the pod too.
	Restricted *Restriction `json:"restricted,omitempty"`
}

// Restriction names the pod whose log one must be allowed to read.
type Restriction struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Withheld is the log itself. It is never part of the JSON.
	Withheld string `json:"-"`
}

// Standing is how one object stands.
type Standing struct {
	Object string `json:"object"`
	Ready  bool   `json:"ready"`
	// Unchecked is set, and Ready is not, if its status cannot be judged.
	Unchecked bool   `json:"unchecked,omitempty"`
	Detail    string `json:"detail"`
}
