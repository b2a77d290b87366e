package fleet

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
)

// A fix is on trial in the first wave of its pass. If every member there refuses it, it is dropped, and the fleet is
// as it was. If any member there is held, it goes no further until a person decides.

func (s *State) fixIsOnTrial() bool { return s.pass().Fix != "" && s.pass().Wave == 0 }

// failedTrial lists the members on which the fix has failed its trial.
func (s *State) failedTrial() []int {
	if !s.fixIsOnTrial() {
		return nil
	}
	return s.among(s.membersUpTo(0), func(m *Member) bool { return m.State() == Held })
}

// fixWasRefused reports whether the trial, which is over, found no member that would take the fix.
func (s *State) fixWasRefused(firstWave []int) bool {
	if !s.fixIsOnTrial() || len(firstWave) == 0 {
		return false
	}
	return len(s.where(func(m *Member) bool { return m.accepted(s.pass().Fix) })) == 0
}

// dropRefusedFix forgets the fix, and turns its decision into a refusal with the first member's reason.
func (s *State) dropRefusedFix(firstWave []int) {
	id := s.pass().Fix
	first := &s.Members[firstWave[0]]
	if decision := s.DecisionOn(id); decision != nil && first.cause() != nil {
		why := strings.TrimPrefix(first.cause().String(), "fix was refused: the fix was not applied: ")
		decision.Refused = text.Cap(first.Name+": "+why, 2000)
	}
	for _, i := range firstWave {
		s.Members[i].Trouble = nil
		s.Members[i].Outcome = "refused a fix"
	}
	s.withdrawFix()
	s.Fixes = slices.DeleteFunc(s.Fixes, func(fix run.FleetFix) bool { return fix.ID == id })
	s.dropUnusedInputs()
}

// withdrawFix ends the present pass, and takes its fix from the members that have not had it.
func (s *State) withdrawFix() {
	id := s.pass().Fix
	for i := range s.Members {
		if m := &s.Members[i]; !m.accepted(id) {
			m.Fixes = slices.DeleteFunc(slices.Clone(m.Fixes), func(other string) bool { return other == id })
		}
	}
	for i := range s.Fixes {
		if s.Fixes[i].ID == id {
			s.Fixes[i].Everyone = false
		}
	}
	s.popPass()
}
