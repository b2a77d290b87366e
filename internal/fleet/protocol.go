package fleet

import (
	"context"
	"time"

	"github.com/belay/belay/release"
)

// The names by which the workflows, their activities and the client reach one another.
const (
	Workflow = "Fleet"
	// ErrandWorkflow runs one activity for a client that has no other way to a cluster.
	ErrandWorkflow = "FleetErrand"

	ActivityTask = "FleetTask"
	ActivityHome = "FleetHome"

	// QueryState answers with a Reply: the journal as the execution has last seen it, if it is the owner.
	QueryState = "state"
	// SignalWake carries a Wake.
	SignalWake = "wake"
	// MemoHome is the key under which the workflow's memo has its Start.
	MemoHome = "home"
)

// WorkflowID names a fleet's workflow.
func WorkflowID(name string) string { return "belay-fleet/" + name }

// Start is the workflow's input. It has no state, since that is in the journal.
type Start struct {
	Fleet string `json:"fleet"`
	Home  Home   `json:"home"`
	// Cluster is the home's, if that is reached by a context.
	Cluster Cluster `json:"cluster,omitzero"`
	// Wake is set when the workflow continues as new.
	Wake *Wake `json:"wake,omitempty"`
}

// IsAt reports whether two starts are for the same journal.
func (s Start) IsAt(other Start) bool {
	return s.Home.Namespace == other.Home.Namespace && s.Home.TaskQueue == other.Home.TaskQueue &&
		s.Cluster.Is(other.Cluster)
}

// Start is the input of a workflow for the fleet.
func (f File) Start() Start {
	return Start{Fleet: f.Name, Home: f.Home, Cluster: f.Clusters[f.Home.Context]}
}

// Wake tells an execution to read the journal and to take the fleet.
type Wake struct {
	// Apply is the generation whose contexts the credentials are for. They are never used for a later file, which may
	// mean another cluster by the same name.
	Apply int64 `json:"apply"`
	// Temporal is the ID of the Temporal that the execution is in.
	Temporal string `json:"temporal"`
	// Credentials names those in the embedded engine's folder, by context. They are never in the journal, since whoever
	// can write that does not choose among them.
	Credentials map[string]string `json:"credentials,omitempty"`
	// HomeCredentials names those for the home.
	HomeCredentials string `json:"homeCredentials,omitempty"`
	// Stop is a pause or an abort that could not be written to the journal. The execution writes it when it can, before
	// it starts anything.
	Stop *Command `json:"stop,omitempty"`
}

// Call is a request to a fleet's home. With none of its options, it reads the journal.
type Call struct {
	Fleet string `json:"fleet"`
	Home  Home   `json:"home"`
	// Credentials names the home's in the embedded engine's folder.
	Credentials string `json:"credentials,omitempty"`

	Edit *Edit `json:"edit,omitempty"`
	// Save is the owner's next state. It is stored only if the journal still has Stamp.
	Save  *State `json:"-"`
	Stamp string `json:"stamp,omitempty"`
	// Inputs asks for the data of these digests, and for nothing else.
	Inputs []string `json:"inputs,omitempty"`
	// WithDiffs also asks for the diffs that are kept.
	WithDiffs bool `json:"withDiffs,omitempty"`
	// KeepDiffs stores a gate's diffs, so that the next person who looks need not plan them.
	KeepDiffs *GateDiffs `json:"keepDiffs,omitempty"`
	// Forget deletes the journal, once the fleet has moved to another home.
	Forget bool `json:"forget,omitempty"`
}

// GateDiffs is what the members at a gate would have changed.
type GateDiffs struct {
	Gate  string              `json:"gate"`
	Diffs []release.FleetDiff `json:"diffs"`
}

// Reply is a fleet's journal after a Call.
type Reply struct {
	// Packed has no state if there is no journal. After a Save that succeeded, it has none either, and Saved is set.
	Packed Packed `json:"state,omitzero"`
	Saved  bool   `json:"saved,omitempty"`
	// Stamp changes with every change of the state.
	Stamp string `json:"stamp,omitempty"`
	// IsUnread is set if the journal has an edit that no owner has read yet.
	IsUnread bool `json:"isUnread,omitempty"`
	// OwnerIn is the ID of the Temporal that has last moved the fleet. OwnerListens is set if an owner has lately
	// looked for edits, and will again.
	OwnerIn      string `json:"ownerIn,omitempty"`
	OwnerListens bool   `json:"ownerListens,omitempty"`
	// Now is the home's time.
	Now time.Time `json:"now,omitzero"`
	// Outdated is set if a file was not applied, because a later command has applied another.
	Outdated bool              `json:"outdated,omitempty"`
	Diffs    GateDiffs         `json:"diffs,omitzero"`
	Inputs   map[string][]byte `json:"inputs,omitempty"`
	// Error is set if the call has failed. Its reason is run.ReasonUnreachable if the home may well be back.
	Error *release.Cause `json:"error,omitempty"`
}

// Hands do a fleet's work: in this process, or through workers.
type Hands interface {
	AtHome(ctx context.Context, call Call) Reply
	Do(ctx context.Context, task Task) Result
}

// Call is the plain request to read the fleet's journal.
func (s Start) Call() Call { return Call{Fleet: s.Fleet, Home: s.Home} }

// Errand is the input of the ErrandWorkflow. It has a task or a call.
type Errand struct {
	Task *Task `json:"task,omitempty"`
	Call *Call `json:"call,omitempty"`
}
