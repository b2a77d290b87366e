// Package fleet holds a fleet's State and the pure rules that change it: whose turn it is, when to stop, and what a
// decision means. The State is the truth about what is wanted, and what the fleet last heard of its members.
//
//	transitions.go   the stored states of a fleet and of a member, and what moves them
//	member.go        what those mean to the waves: due, in progress, done, held, offline or left out
//	waves.go         whose turn it is, and when to stop
//	watch.go         the soak between waves, which watches the members that are done
//	gate.go          what an approval covers, and diffs.go, how that is shown
//	trial.go         a fix's trial on its first wave
//	decide.go        what each decision does
//	sync.go          what one member is given in its turn
//	home.go          who may write the fleet's journal, and generation.go, whose orders are the newest
package fleet

import (
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// State is one rollout of one fleet file.
type State struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	Release string `json:"release"`
	// By has last applied the file. Unverified is set if no cluster has confirmed that name.
	By         string `json:"by,omitempty"`
	Unverified bool   `json:"unverified,omitempty"`
	// Rollout stays the same while the same file is applied again. Earlier has the last ones before it, oldest first.
	Rollout    Rollout                `json:"rollout,omitzero"`
	Earlier    []release.FleetRollout `json:"earlier,omitempty"`
	Generation run.Generation         `json:"generation,omitzero"`
	// Home is zero on an external Temporal, where the workflow has the only copy.
	Home  Home  `json:"home,omitzero"`
	Claim Claim `json:"claim,omitzero"`
	// Policy is that of the home's cluster.
	Policy run.Policy `json:"policy,omitzero"`
	// Pin is the digest of the source. Workers in other clusters fetch Source, and check it against that.
	Pin    string         `json:"pin"`
	Source release.Source `json:"source,omitzero"`
	Chart  string         `json:"chart,omitempty"`
	// Shared is what the file gives to every member. Common is a digest of that. Digest also covers each member's
	// name, namespace and values, the waves, their approval and the soak.
	Shared run.InputLayer `json:"shared"`
	Common string         `json:"common"`
	Digest string         `json:"digest"`
	// Inputs has the data of layers, by digest. The embedded engine keeps those in its folder, out of history.
	Inputs map[string][]byte `json:"inputs,omitempty"`
	Rules  Rules             `json:"rules"`
	Limits release.Limits    `json:"limits,omitzero"`
	// Verification is that of every member's run. Its checks also hold during the soak between waves.
	Verification release.Verification `json:"verification,omitzero"`
	// Access holds, by kube context, how the embedded engine reaches each cluster.
	Access map[string]Access `json:"access,omitempty"`

	// These four, and the members, are stored in another shape: see stored.go.
	Mode Mode `json:"-"`
	// PausedBy says who paused the fleet, and why, while it is Paused or Interrupted.
	PausedBy  string    `json:"-"`
	Knowledge Knowledge `json:"-"`
	// Goal is GoalRollback once the fleet as a whole is being rolled back.
	Goal    Goal     `json:"-"`
	Members []Member `json:"-"`

	Fixes []run.FleetFix `json:"fixes,omitempty"`
	// Passes is a stack. The file's own is at the bottom, and only the top one moves.
	Passes []Pass `json:"passes"`
	// WavesProvisional is set until the file's waves are laid out over the members that turn out to need them.
	WavesProvisional bool `json:"fresh,omitempty"`
	// JustApplied is set until the members have been observed after an apply.
	JustApplied bool `json:"applied,omitempty"`
	// OnlyToDecide is set in an execution that was started only to take a decision. If that is refused, it ends having
	// done nothing.
	OnlyToDecide bool               `json:"dormant,omitempty"`
	Decisions    []release.Decision `json:"decisions,omitempty"`
	// Requests are the commands that have come, and are still to be decided.
	Requests []Command `json:"requests,omitempty"`
	// UpdatedAt is when the phase has last changed.
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	// Announced has the keys of what people have been told.
	Announced []string `json:"announced,omitempty"`
	// Unsettled is set in the answer to a query while what it shows is not in the journal yet.
	Unsettled bool `json:"unsettled,omitempty"`

	// recovered lists the fixes for everyone that a rebuild has so far found in journals alone.
	recovered []string
}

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
	// Watch is set if the soak watches the members that are done. In a rollout of an earlier Belay, it only waits.
	Watch bool `json:"watch,omitempty"`
}

// Access names a caller's credentials in the engine's folder, and pins their context to one cluster.
type Access struct {
	Credentials string `json:"credentials,omitempty"`
	// Cluster is unknown if the cluster did not answer when the file was applied. Server is its address, and Endpoint
	// is a digest of all that the kubeconfig said about the way there.
	Cluster  clusterid.ID `json:"cluster,omitzero"`
	Server   string       `json:"server"`
	Endpoint string       `json:"endpoint,omitempty"`
}

// IsSameCluster goes by the clusters' IDs. Where those prove nothing, it goes by what is known of the way there.
func (a Access) IsSameCluster(other Access) bool {
	if proof := a.Cluster.Compare(other.Cluster); proof != clusterid.Unproven {
		return proof == clusterid.Same
	}
	return a.Server == other.Server && (a.Endpoint == other.Endpoint || a.Endpoint == "" || other.Endpoint == "")
}

// Authors lists everyone who has shaped the rollout.
func (s *State) Authors() []run.Person {
	return append(run.AuthorsOf(s.Decisions),
		run.Person{Name: s.Rollout.By, Confirmed: !s.Rollout.Unverified},
		run.Person{Name: s.By, Confirmed: !s.Unverified})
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

// RenewAccess takes in the credentials that came with a command. A context never moves to another cluster.
func (s *State) RenewAccess(access map[string]Access) {
	renew := func(context string) {
		if fresh, given := access[context]; given && fresh.IsSameCluster(s.Access[context]) {
			s.Access[context] = fresh
		}
	}
	renew(s.Home.Context)
	for i := range s.Members {
		renew(s.Members[i].Context)
	}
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
