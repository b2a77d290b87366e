package run

import (
	"errors"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/release"
)

// Task is the input of a step's activity, as history has it. It has the whole state because every try journals that.
type Task struct {
	// Version is that of the workflow. A worker of another version leaves the task alone.
	Version int    `json:"version"`
	State   State  `json:"state"`
	Step    string `json:"step,omitempty"`
	// Request is set for the first step, and Command for a fix or for a write to the inbox.
	Request *Request `json:"request,omitempty"`
	Command *Command `json:"command,omitempty"`
}

// Version rises with every change that a stored history cannot be replayed through: to the order of a workflow's
// activities, to the rules that decide that order, or to a payload. No code is kept for an earlier version. A worker
// ends such an execution, and starts one that continues from the journal.
const Version = 5

// Result is how a step ended.
type Result string

// The results. Trouble is a result and not an activity error, which is kept for a worker that died.
const (
	// Done means that the step did its work.
	Done Result = "Done"
	// Stuck means that the step needs a person.
	Stuck Result = "Stuck"
	// Failing means that some objects keep failing, and TimedOut that some were not ready in time.
	// After either, work that does not depend on them continues.
	Failing  Result = "Failing"
	TimedOut Result = "TimedOut"
	// Rejected means bad input, found before anything was changed.
	Rejected Result = "Rejected"
	// Frozen means that the step did nothing, since a freeze is in force.
	Frozen Result = "Frozen"
	// PlanAgain means that the step did nothing, since the cluster's policy has come to require an approval.
	PlanAgain Result = "PlanAgain"
	// CompareAgain means that the step did nothing, since the objects may not be as they were applied.
	CompareAgain Result = "CompareAgain"
	// Compared means that the step did nothing but compare the objects, which took so long that it must begin again.
	Compared Result = "Compared"
	// Stopped means that the step gave way to a pause or an abort.
	Stopped Result = "Stopped"
	// Declined means that the step did not start, since commands were waiting in the inbox.
	Declined Result = "Declined"
	// Lost means that the execution no longer speaks for the run. The outcome's detail says why.
	Lost Result = "Lost"
	// Behind means that a state was not saved, since the journal has a later one.
	Behind Result = "Behind"
	// Overtaken means that the release has moved on without the run, as by Helm.
	Overtaken Result = "Overtaken"
)

// GaveWay reports whether the step ended for a decision, and so says nothing about the release.
func (v Result) GaveWay() bool { return v == Stopped || v == Declined }

// Outcome is the result of a step's activity, as history has it. A step fills in only the fields that concern it.
type Outcome struct {
	Result   Result       `json:"verdict"`
	Detail   string       `json:"detail,omitempty"`
	Evidence Evidence     `json:"evidence,omitzero"`
	Late     []object.Ref `json:"late,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	// Refused are the objects that could not be written or deleted, and Withheld those that wait for a late dependency.
	Refused  []object.Ref `json:"refused,omitempty"`
	Withheld []object.Ref `json:"withheld,omitempty"`
	// Unchecked are the objects whose status a wait could not judge.
	Unchecked []object.Ref `json:"unchecked,omitempty"`
	// AlsoDone are later supporting hooks that were created together with the step's own.
	AlsoDone []string `json:"alsoDone,omitempty"`
	// HookKept is set if a hook's new version will not run, since the old one has started after all.
	HookKept bool `json:"hookKept,omitempty"`
	// PodsHandled are those of the state's DeletePods that a wait has dealt with.
	PodsHandled []string `json:"podsHandled,omitempty"`

	// Inbox has the commands that wait in the journal.
	Inbox []Command `json:"inbox,omitempty"`
	// Claimed comes from the claim, and is the journaled state.
	Claimed *State `json:"claimed,omitempty"`
	// Hooks comes from a fix, and says how far each hook has got, by its key.
	Hooks map[string]HookProgress `json:"hooks,omitempty"`
	// Set comes from a fix, and names what it has given.
	Set string `json:"set,omitempty"`
	// Settled is set by a last wait that has seen its objects ready, even if it then holds the run.
	Settled bool `json:"settled,omitempty"`
	// Policy comes from a step that has read the cluster's, also if the step has failed.
	Policy Policy `json:"policy,omitzero"`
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
	// Command is one that another machine has left in the journal's inbox.
	Command *Command `json:"command,omitempty"`
}

// Timeout is the payload of the timeout signal.
type Timeout struct {
	Step    string          `json:"step"`
	Attempt int             `json:"attempt"`
	Objects []string        `json:"objects"`
	Events  []release.Event `json:"events"`
}

// ErrOtherVersion has Temporal try a task again, until it reaches a worker of its version or its execution is replaced.
var ErrOtherVersion = errors.New("the task is for another version of Belay than this worker's")
