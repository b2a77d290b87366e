package fleet

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// The names by which the workflow, its activities and the SDK reach one another. Stored histories have them.
const (
	Workflow               = "Fleet"
	ActivityObserveMembers = "Survey"
	ActivitySyncMember     = "Visit"
	ActivityWatchMembers   = "Watch"
	ActivityPlanMember     = "PlanMember"
	ActivitySave           = "SaveFleet"
	ActivityTend           = "TendFleet"
	ActivityAnnounce       = "AnnounceFleet"
	// PlanWorkflow has the workers of an external Temporal say what a fleet would change.
	PlanWorkflow = "FleetPlan"
	// QueryState takes the newest format that its caller reads, and answers with the packed State.
	QueryState = "state"
	// QueryInput answers with the data of the layer that has a digest.
	QueryInput = "input"
	// UpdateDecide takes a Command. UpdateApply takes a new file's packed State, and answers with its rollout's ID.
	UpdateDecide = "decide"
	UpdateApply  = "apply"
	// SignalDecide carries the Command of an SDK that knows only format 1.
	SignalDecide = "decide"
)

// WorkflowID names a fleet's workflow.
func WorkflowID(name string) string { return "belay-fleet/" + name }

// PlanWorkflowID names one of its plans.
func PlanWorkflowID(name, plan string) string { return "belay-fleet-plan/" + name + "/" + plan }

// Command is a decision on its way to a fleet.
type Command struct {
	ID     string         `json:"id,omitempty"`
	Action release.Action `json:"action"`
	release.FleetAnswer
	// Confirmed is set when an API server has confirmed the name in By.
	Confirmed bool `json:"confirmed,omitempty"`
	// Fix holds a fix's values, where the SDK has packed them.
	Fix run.InputLayer `json:"fix,omitzero"`
	// Set names the keys of those values.
	Set string `json:"set,omitempty"`
	// Early marks an approval whose sender saw no gate.
	Early bool `json:"early,omitempty"`
	// Interrupted marks a pause that comes from a cancelled pipeline, which the next apply ends.
	Interrupted bool `json:"interrupted,omitempty"`
	// Access renews the credentials of the contexts that it names.
	Access map[string]Access `json:"access,omitempty"`
	// Malformed says why a signal's payload could not be read.
	Malformed string `json:"malformed,omitempty"`
}

// Address says where to find a member.
type Address struct {
	Member      string `json:"member"`
	Namespace   string `json:"namespace"`
	Credentials string `json:"credentials,omitempty"`
}

// HomeAddress says where to find a fleet's journal, and which fence it must have.
type HomeAddress struct {
	Fleet       string `json:"fleet"`
	Namespace   string `json:"namespace"`
	Credentials string `json:"credentials,omitempty"`
	Fence       Fence  `json:"fence"`
}

// TendRequest asks that the journal's owner be shown alive, until it has cause to write the journal.
type TendRequest struct {
	Home  HomeAddress   `json:"home"`
	Every time.Duration `json:"every"`
	// UntilOnline asks only to be told once the journal can be written again.
	UntilOnline     bool `json:"untilOnline,omitempty"`
	CreateNamespace bool `json:"createNamespace,omitempty"`
}

// Saved is what came of writing a fleet's journal.
type Saved struct {
	// Lost means that the journal is another execution's, and Trouble is why it could not be written.
	Lost             bool   `json:"lost,omitempty"`
	Trouble          string `json:"trouble,omitempty"`
	LacksCredentials bool   `json:"lacksCredentials,omitempty"`
	// Requests are the commands that other machines have left there.
	Requests []Command `json:"requests,omitempty"`
	// Replaced is the packed state that a blind apply has found there.
	Replaced []byte `json:"replaced,omitempty"`
	// Later is the journal's packed state, if this very execution has written it and has forgotten that since.
	Later []byte `json:"later,omitempty"`
}

// Planned is the result of the workflow that plans.
type Planned struct {
	// State is packed, and has what was seen of the members.
	State []byte              `json:"state"`
	Diffs []release.FleetDiff `json:"diffs"`
}

// Announcement is what to tell people.
type Announcement struct {
	News   []News              `json:"news"`
	Status release.FleetStatus `json:"status"`
	// Shared has the webhook that the file was applied with, and Credentials say how to reach that.
	Shared      run.InputLayer `json:"shared"`
	Credentials string         `json:"credentials,omitempty"`
}

// PlanRequest asks what a sync would change.
type PlanRequest struct {
	SyncRequest
	// Known are the keys of the diffs that the caller has already.
	Known []string `json:"known,omitempty"`
}

// ObserveRequest asks how some members stand. It changes nothing, but resumes a run whose owner is lost.
type ObserveRequest struct {
	Fleet   string    `json:"fleet"`
	Release string    `json:"release"`
	Members []Address `json:"members"`
	// UntilOnline makes it an error if none can be reached, so that Temporal's retries do the waiting and add no
	// history.
	UntilOnline bool `json:"insist,omitempty"`
	// WithFixes asks for the fixes that the journals record. Only the first member with a fix brings its data.
	WithFixes bool `json:"recover,omitempty"`
	// ResumesNothing is set for a plan.
	ResumesNothing bool `json:"resumesNothing,omitempty"`
}

// SyncRequest is all that a member is to be given.
type SyncRequest struct {
	Address
	Spec       release.Spec   `json:"spec"`
	Membership run.Membership `json:"membership"`
	By         string         `json:"by,omitempty"`
	Unverified bool           `json:"unverified,omitempty"`
	Goal       Goal           `json:"goal,omitempty"`
	Pin        string         `json:"pin,omitempty"`
	Shared     run.InputLayer `json:"shared,omitzero"`
	Own        run.InputLayer `json:"own,omitzero"`
	Fixes      []run.FleetFix `json:"fixes,omitempty"`
	// Execution is that of the fleet's workflow which made the request.
	Execution string `json:"execution,omitempty"`
	// Home is set if the order stands only while the fleet's journal has that fence.
	Home HomeAddress `json:"home,omitzero"`
	// IsRetry is set if a person has asked for it, out of turn.
	IsRetry bool `json:"isRetry,omitempty"`
	// EverSucceeded is the member's own.
	EverSucceeded bool `json:"had,omitempty"`
	// Decision, if set, is all that the sync brings.
	Decision *run.Command `json:"ask,omitempty"`
}

// MemberObservation is how a member stands, after a look or a sync.
type MemberObservation struct {
	Report run.Report `json:"report,omitzero"`
	// Action is what a sync did, and Trouble is why it could not. With Offline, the member could not even be looked at.
	Action  SyncAction     `json:"move,omitempty"`
	Trouble *release.Cause `json:"trouble,omitempty"`
	Offline bool           `json:"offline,omitempty"`
	Fixes   []run.FleetFix `json:"fixes,omitempty"`
}

// WatchRequest asks that some members which are done be watched until a time, and looked at once more then.
type WatchRequest struct {
	Fleet     string                  `json:"fleet"`
	Release   string                  `json:"release"`
	Members   []Watched               `json:"members"`
	Until     time.Time               `json:"until"`
	Checks    []release.Check         `json:"checks,omitempty"`
	Readiness []release.ReadinessRule `json:"readiness,omitempty"`
	Limits    release.Limits          `json:"limits,omitzero"`
}

// Watched is one member to watch.
type Watched struct {
	Address
	// Run is the one that has deployed it. What has happened before Since does not count.
	Run   string    `json:"run"`
	Since time.Time `json:"since"`
}

// WatchResult is what came of watching one member. It is zero if all was well.
type WatchResult struct {
	// Bad is how it has gone bad, and Unseen why it could not be watched.
	Bad    *release.Cause `json:"bad,omitempty"`
	Unseen *release.Cause `json:"unseen,omitempty"`
	// Replaced is its newest run, if that is another one by now.
	Replaced *run.Report `json:"replaced,omitempty"`
}
