package fleet

import (
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// With the embedded engine, a fleet's state is journaled in one cluster, its home. An execution writes its state there
// before it acts on it, by compare-and-swap, and a member is synced only while the journal still has that very fence.
// So an execution can be replaced at any time, and then starts nothing more.

// Home is where a fleet's journal is. Its context is a key of the state's Access.
type Home struct {
	release.FleetHome
	CreateNamespace bool `json:"createNamespace,omitempty"`
}

// Fence names the journal's owner, and counts that one's decisions and moves between waves.
// It is zero if there is no journal.
type Fence struct {
	Token  string `json:"token,omitempty"`
	Serial int    `json:"serial,omitempty"`
}

// Claim is an execution's right to the journal.
type Claim struct {
	Fence
	// Held is set once the journal has had this token. Until then, Replaces is the fence that it was read with.
	Held     bool  `json:"held,omitempty"`
	Replaces Fence `json:"replaces,omitzero"`
	// Blind is set for an apply that could not read the journal.
	Blind bool `json:"blind,omitempty"`
	// Trouble is why the journal cannot be written just now.
	Trouble          string `json:"trouble,omitempty"`
	LacksCredentials bool   `json:"lacksCredentials,omitempty"`
	// Lost is set once the journal is another execution's.
	Lost bool `json:"lost,omitempty"`
}

// Owner is what a journal says of the execution that has last written it.
type Owner struct {
	Fence
	// Engine is the ID of its Temporal.
	Engine     string         `json:"engine,omitempty"`
	Generation run.Generation `json:"generation,omitzero"`
}

// HasHome reports whether the fleet keeps a journal.
func (s *State) HasHome() bool { return s.Home.Namespace != "" }

// IsAtHomeOf reports whether two states have the same journal.
func (s *State) IsAtHomeOf(other *State) bool {
	sameCluster := s.Access[s.Home.Context].IsSameCluster(other.Access[other.Home.Context])
	return sameCluster && s.Home.Namespace == other.Home.Namespace
}

// MayReplace reports whether this state, in that engine, may be written over the journal that has this owner.
func (s *State) MayReplace(owner Owner, engine string) bool {
	claim := s.Claim
	switch {
	case owner.Token == claim.Token:
		return owner.Serial <= claim.Serial // not so after the engine's data was restored from a backup
	case claim.Held:
		return false
	case claim.Blind:
		return s.Generation.After(owner.Generation)
	case claim.Replaces == Fence{}: // a command of format 1 reads no journal, and has ended this engine's execution
		return owner.Token == "" || owner.Engine == engine
	default:
		return owner.Fence == claim.Replaces
	}
}

// AsJournaled is a shallow copy of the state as the journal has it once it is written.
func (s State) AsJournaled() *State {
	s.Claim = Claim{Fence: s.Claim.Fence, Held: true}
	s.Inputs = nil
	return &s
}

// IsJournaled reports whether the state is to be written to a journal. One that was rebuilt for a decision makes none
// until that is carried out.
func (s *State) IsJournaled() bool {
	isNew := !s.Claim.Held && s.Claim.Replaces == Fence{}
	return s.HasHome() && !s.Claim.Lost && (!s.OnlyToDecide || !isNew)
}

// Rejoin takes in the journal's state, which a blind apply has replaced.
func (s *State) Rejoin(earlier *State) {
	if earlier.Rollout.ID != s.Rollout.ID {
		s.inheritHistory(earlier)
	}
	s.inheritPause(earlier)
}

// IsCutOff reports whether the fleet has gates and cannot reach its journal. It then starts nothing, since another
// machine may have replaced what was approved.
func (s *State) IsCutOff() bool { return s.Claim.Trouble != "" && s.Rules.ApproveWaves }

// Course changes with every decision and every move between waves. It must be in the journal before it is acted on.
type Course struct {
	lastDecision  string
	passes, wave  int
	needsApproval bool
	mode          Mode
}

// Course is the present one.
func (s *State) Course() Course {
	course := Course{passes: len(s.Passes), wave: s.pass().Wave, needsApproval: s.pass().NeedsApproval, mode: s.Mode}
	if n := len(s.Decisions); n > 0 {
		course.lastDecision = s.Decisions[n-1].ID
	}
	return course
}

// HomeAddress says where to find the journal.
func (s *State) HomeAddress() HomeAddress {
	return HomeAddress{
		Fleet:       s.Name,
		Namespace:   s.Home.Namespace,
		Credentials: s.Access[s.Home.Context].Credentials,
		Fence:       s.Claim.Fence,
	}
}
