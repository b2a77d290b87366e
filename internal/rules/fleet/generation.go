package fleet

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
)

// Each order to a member has the fleet's generation, and the member's journal keeps it. That guards the members where
// the fleet's journal cannot: while its home is out of reach, or after it has moved.

// unknownGeneration is that of a state which was not applied by a Belay that has generations. Any apply is newer.
var unknownGeneration = run.Generation{Apply: 1}

// raiseGeneration makes the fleet's generation newer than the given one.
func (s *State) raiseGeneration(above run.Generation) {
	if !s.Generation.After(above) {
		s.Generation = run.Generation{Apply: above.Apply + 1}
	}
}

// MarkApplied makes a state that was just read from a file the one that a person has asked for.
func (s *State) MarkApplied(id string, by run.Person, now time.Time) {
	s.By = by.Name
	s.Unverified = !by.Confirmed
	s.Rollout = Rollout{ID: id, By: by.Name, Unverified: !by.Confirmed, At: now}
	s.Generation = run.Generation{Apply: now.UnixMilli()}
	s.JustApplied = true
}

// IsOutnumbered reports whether the file has just been applied, and a member has had a newer generation even so. If the
// apply still has the journal, that was by a clock that is ahead.
func (s *State) IsOutnumbered() bool {
	return s.JustApplied && len(s.where(func(m *Member) bool { return m.Seen.Generation.After(s.Generation) })) > 0
}

// settleGeneration follows the observation of all members.
func (s *State) settleGeneration() {
	if s.HasFirstFormat() {
		return
	}
	mayBeBehind := !s.JustApplied && (s.Knowledge == Rebuilding || s.Generation == unknownGeneration)
	for i := range s.Members {
		m := &s.Members[i]
		switch {
		case s.JustApplied && s.Claim.Trouble == "": // no other has a right to the members
			s.raiseGeneration(m.Seen.Generation)
		case mayBeBehind && m.hasThisFile() && m.Seen.Generation.After(s.Generation):
			s.Generation = m.Seen.Generation
		}
	}
	s.JustApplied = false
	for i := range s.Members {
		s.yieldTo(s.Members[i].Seen.Generation)
	}
}

// yieldTo ends the rollout if a member has had a newer order.
func (s *State) yieldTo(seen run.Generation) {
	if !s.HasFirstFormat() && seen.After(s.Generation) {
		s.on(overtaken)
	}
}
