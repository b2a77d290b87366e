// Package fleet is the state machine of a fleet. The pure function Next takes a State and events, and returns the next
// State and the tasks to do. The state is stored only in the fleet's journal, a Secret in its home namespace.
//
//	next.go      the events, and the function that applies them
//	tasks.go     the work that a state calls for
//	member.go    the state of one member; observe.go keeps that up to date
//	waves.go     whose turn it is, and when to stop
//	failure.go   why an input that has failed goes no further
//	edit.go      a person's change, which is made in the journal itself
//	gate.go      what an approval covers, and diffs.go how that is shown
//	watch.go     the soak between waves
//	apply.go     what a file does to the fleet, and decide.go what a decision does (also fix.go, memberdecisions.go)
//
// The packages below this one do the I/O:
//
//	fleetfile     reads a fleet file
//	fleetjournal  stores the state
//	site          does tasks and edits the journal, in a worker or in the caller's process
//	fleetflow     is the workflow: it receives an event, calls Next, saves, and runs the tasks
//	execution     finds and wakes that workflow, and reaches a site through workers
//	fleets        is the client behind the command line and the SDK
//	legacy        reads a fleet that an earlier release has left with no journal
package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// State is all that there is of a fleet. The zero State is a fleet that has never been applied.
type State struct {
	Format  int `json:"format"`
	File    `json:"file"`
	Rollout `json:"rollout"`
	Members []Member `json:"members"`
	// Earlier has the last rollouts before this one, oldest first.
	Earlier []release.FleetRollout `json:"earlier,omitempty"`
	// Events are the latest of what has happened to members, in any rollout.
	Events []release.FleetEvent `json:"events,omitempty"`
	// Owner is the execution that moves the fleet. It is zero from an apply until one has taken the fleet.
	Owner Owner `json:"owner,omitzero"`
	// Changes counts the applies and the decisions. A task that was made before the latest one starts no run.
	Changes int `json:"changes"`
	// Generation goes with each order into the member's own journal. A member takes no order of an older one, which
	// guards it against a copy of the fleet in another home.
	Generation run.Generation `json:"generation"`
	// Settings is the digest of the input that has the fleet's Settings.
	Settings string `json:"settings"`
	// Inputs has the data, by digest, that is still to be stored beside the journal.
	Inputs map[string][]byte `json:"inputs,omitempty"`
}

// File is what the latest apply has brought.
type File struct {
	Name    string `json:"name"`
	Release string `json:"release"`
	Home    Home   `json:"home"`
	// Clusters ties each kube context of the file to one cluster.
	Clusters map[string]Cluster `json:"clusters,omitempty"`
	// Pin is the digest of the source. Workers in other clusters fetch Source, and check it against that.
	Pin    string         `json:"pin"`
	Source release.Source `json:"source,omitzero"`
	Chart  string         `json:"chart,omitempty"`
	// Shared is the digest of the input that has what the file gives to every member.
	Shared string `json:"shared"`
	// Common identifies the source and the shared values. Digest also covers each member's name, namespace and values,
	// the waves, their approval and the soak.
	Common string `json:"common"`
	Digest string `json:"digest"`
	Rules  Rules  `json:"rules"`
	// Verification is that of every member's run. Its checks also hold during the soak between waves.
	Verification release.Verification `json:"verification,omitzero"`
	Limits       release.Limits       `json:"limits,omitzero"`
	// Policy is that of the home's cluster.
	Policy run.Policy `json:"policy,omitzero"`
	// Notifies is set if there may be a webhook to tell.
	Notifies  bool       `json:"notifies,omitempty"`
	AppliedBy run.Person `json:"appliedBy"`
	// AskedAt is when the command began, which may be long before it reached the journal.
	AskedAt time.Time `json:"askedAt,omitzero"`
}

// Rollout is one file's way through the fleet. It lasts for as long as the same file is applied.
type Rollout struct {
	RolloutID string     `json:"id"`
	StartedBy run.Person `json:"startedBy"`
	StartedAt time.Time  `json:"startedAt,omitzero"`
	Mode      Mode       `json:"mode,omitempty"`
	// PausedBy says who has paused the fleet and why, while it is Paused or Interrupted.
	PausedBy string `json:"pausedBy,omitempty"`
	// Passes is a stack. The file's own is at the bottom, and only the top one moves.
	Passes    []Pass             `json:"passes"`
	Fixes     []Fix              `json:"fixes,omitempty"`
	Failures  []Failure          `json:"failures,omitempty"`
	Waivers   []Waiver           `json:"waivers,omitempty"`
	Decisions []release.Decision `json:"decisions,omitempty"`
	// Announced has the keys of the news so far, and Outbox the news that the webhook has not taken yet.
	Announced []string `json:"announced,omitempty"`
	Outbox    []News   `json:"outbox,omitempty"`
	// LastPhase is the phase after the latest event, and UpdatedAt is when that has last changed.
	LastPhase release.Phase `json:"lastPhase,omitempty"`
	UpdatedAt time.Time     `json:"updatedAt,omitzero"`
}

// Mode says whether a fleet may start more members.
type Mode string

// The modes.
const (
	Active Mode = ""
	// Paused is a person's pause, which outlasts a new apply.
	Paused Mode = "paused"
	// Interrupted is the pause of a cancelled pipeline, which the next apply ends.
	Interrupted Mode = "interrupted"
	// Aborted lasts until a person retries, or applies another file.
	Aborted Mode = "aborted"
	// Superseded means that a member has had a newer order, from a copy of the fleet in another home.
	Superseded Mode = "superseded"
)

// Rules are the file's rollout section, with every default filled in.
type Rules struct {
	// Waves says how many members have had their turn by the end of each wave.
	Waves       []Amount `json:"waves"`
	MaxParallel int      `json:"maxParallel"`
	// The fleet stops once MaxHeld members are held, or more than MaxUnreachable are offline.
	MaxHeld        int           `json:"maxHeld"`
	MaxUnreachable int           `json:"maxUnreachable"`
	Soak           time.Duration `json:"soak,omitempty"`
	ApproveWaves   bool          `json:"approveWaves,omitempty"`
}

// Home is where a fleet's journal is.
type Home struct {
	release.FleetHome
	CreateNamespace bool `json:"createNamespace,omitempty"`
}

// Owner is an execution of the fleet's workflow. Its token stays the same when it continues as new.
type Owner struct {
	Token    string `json:"token"`
	Temporal string `json:"temporal"`
}

// Cluster is what a fleet keeps of a cluster, in order to know it again.
type Cluster struct {
	// ID is unknown if the cluster did not answer when the file was applied.
	ID clusterid.ID `json:"cluster,omitzero"`
	// Server is its address, and Endpoint is a digest of all that the kubeconfig said about the way there.
	Server   string `json:"server"`
	Endpoint string `json:"endpoint,omitempty"`
}

// Is goes by the clusters' IDs. Where those prove nothing, it goes by what is known of the way there.
func (c Cluster) Is(other Cluster) bool {
	if proof := c.ID.Compare(other.ID); proof != clusterid.Unproven {
		return proof == clusterid.Same
	}
	return c.Server == other.Server && (c.Endpoint == other.Endpoint || c.Endpoint == "" || other.Endpoint == "")
}

// Exists is false for a fleet that has never been applied.
func (s *State) Exists() bool { return s != nil && len(s.Members) > 0 }

func (s *State) isPaused() bool { return s.Mode == Paused || s.Mode == Interrupted }

// isCalledOff reports whether the rollout was ended before its time.
func (s *State) isCalledOff() bool { return s.Mode == Aborted || s.Mode == Superseded }

func (s *State) setMode(mode Mode, pausedBy string) {
	s.Mode = mode
	s.PausedBy = pausedBy
}

// Authors lists everyone who has shaped what the present waves bring.
func (s *State) Authors() (authors []run.Person) {
	if !s.pass().IsRollback {
		return append(run.AuthorsOf(s.Decisions), s.StartedBy, s.AppliedBy)
	}
	for _, i := range s.pass().Members {
		authors = append(authors, cmp.Or(s.Members[i].Rollback, &Asked{By: s.AppliedBy}).By)
	}
	return slices.Compact(authors)
}

// clone copies all that the rules change in place. They replace any other list, and never change it.
func (s State) clone() *State {
	s.Members = slices.Clone(s.Members)
	s.Passes = slices.Clone(s.Passes)
	s.Fixes = slices.Clone(s.Fixes)
	s.Failures = slices.Clone(s.Failures)
	s.Waivers = slices.Clone(s.Waivers)
	s.Decisions = slices.Clone(s.Decisions)
	s.Outbox = slices.Clone(s.Outbox)
	s.Clusters = maps.Clone(s.Clusters)
	s.Inputs = maps.Clone(s.Inputs)
	return &s
}

// DecisionOn finds the record of the command with that ID, in this rollout or an earlier one, or returns nil.
func (s *State) DecisionOn(id string) *release.Decision {
	isIt := func(decision release.Decision) bool { return decision.ID == id && id != "" }
	if i := slices.IndexFunc(s.Decisions, isIt); i >= 0 {
		return &s.Decisions[i]
	}
	for _, earlier := range s.Earlier {
		if i := slices.IndexFunc(earlier.Decisions, isIt); i >= 0 {
			return &earlier.Decisions[i]
		}
	}
	return nil
}

func (s *State) byName() map[string]*Member {
	members := make(map[string]*Member, len(s.Members))
	for i := range s.Members {
		members[s.Members[i].Name] = &s.Members[i]
	}
	return members
}

// everyone lists all members. Here and below, a list of members is a list of their indexes.
func (s *State) everyone() []int {
	all := make([]int, len(s.Members))
	for i := range all {
		all[i] = i
	}
	return all
}

// where lists the members that match, in the file's order.
func (s *State) where(match func(*Member) bool) []int { return s.among(s.everyone(), match) }

// among lists those of the members that match, in the order given.
func (s *State) among(members []int, match func(*Member) bool) []int {
	var found []int
	for _, i := range members {
		if match(&s.Members[i]) {
			found = append(found, i)
		}
	}
	return found
}
