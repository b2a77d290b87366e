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
	// QueryState answers with the packed State, and SignalDecide carries the SDK's Command.
	QueryState   = "state"
	SignalDecide = "decide"
)

// WorkflowID names a fleet's workflow.
func WorkflowID(name string) string { return "belay-fleet/" + name }

// Command is a decision on its way to a fleet.
type Command struct {
	ID     string         `json:"id,omitempty"`
	Action release.Action `json:"action"`
	release.FleetAnswer
	// Confirmed is set when an API server has confirmed the name in By.
	Confirmed bool `json:"confirmed,omitempty"`
	// Fix holds a fix's values, where the SDK has packed them.
	Fix run.InputLayer `json:"fix,omitzero"`
	// Interrupted marks a pause that comes from a cancelled pipeline, which the next apply ends.
	Interrupted bool `json:"interrupted,omitempty"`
	// Access renews the credentials of the contexts that it names.
	Access map[string]Access `json:"access,omitempty"`
	// Malformed says why a signal's payload could not be read.
	Malformed string `json:"-"`
}

// Address says where to find a member.
type Address struct {
	Member      string `json:"member"`
	Namespace   string `json:"namespace"`
	Credentials string `json:"credentials,omitempty"`
}

// ObserveRequest asks how some members stand. It changes nothing, but resumes a run whose owner is lost.
type ObserveRequest struct {
	Fleet   string    `json:"fleet"`
	Release string    `json:"release"`
	Members []Address `json:"members"`
	// UntilOnline makes it an error if none can be reached, so that Temporal's retries do the waiting and add no
	// history.
	UntilOnline bool `json:"insist,omitempty"`
	// WithFixes asks for the fixes that the journals record.
	WithFixes bool `json:"recover,omitempty"`
}

// SyncRequest is all that a member is to be given.
type SyncRequest struct {
	Address
	Spec       release.Spec   `json:"spec"`
	Membership run.Membership `json:"membership"`
	By         string         `json:"by,omitempty"`
	Goal       Goal           `json:"goal,omitempty"`
	Pin        string         `json:"pin,omitempty"`
	Shared     run.InputLayer `json:"shared,omitzero"`
	Own        run.InputLayer `json:"own,omitzero"`
	Fixes      []run.FleetFix `json:"fixes,omitempty"`
	// Execution is that of the fleet's workflow which made the request.
	Execution string `json:"execution,omitempty"`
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
