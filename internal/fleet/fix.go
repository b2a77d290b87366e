package fleet

import (
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Fix is values on top of the file's.
type Fix struct {
	ID string `json:"id"`
	// Input is the digest of its packed values. It is empty for a signal's, which are in the answer.
	Input string `json:"input,omitempty"`
	// Everyone is set unless the fix was for chosen members.
	Everyone bool `json:"everyone,omitempty"`
	// Answer has the rest of the decision, and Confirmed is set if an API server has confirmed the name in that.
	Answer    release.Answer `json:"answer,omitzero"`
	Confirmed bool           `json:"confirmed,omitempty"`
}

// fixIndex is the fix's place among the rollout's, oldest first, or -1.
func (s *State) fixIndex(id string) int {
	return slices.IndexFunc(s.Fixes, func(fix Fix) bool { return fix.ID == id })
}

func (s *State) fixesForEveryone() (ids []string) {
	for _, fix := range s.Fixes {
		if fix.Everyone {
			ids = append(ids, fix.ID)
		}
	}
	return ids
}

// fix adds values to the chosen members' desired input, and starts a pass that brings them.
func (s *State) fix(c Command, chosen []int) error {
	takers := s.among(chosen, func(m *Member) bool { return m.Goal == GoalInput })
	if len(takers) == 0 {
		return errors.New("those members were rolled back or left out; belay fleet retry --only includes them again")
	}
	// If a fix fails on the canary and a person then fixes only the canary, the failed fix is cancelled for the others.
	isChosen := func(i int) bool { return slices.Contains(chosen, i) }
	if !c.isForEveryone() && slices.ContainsFunc(s.failedTrial(), isChosen) {
		s.withdrawFix()
	}
	id := s.keepFix(c)
	s.Generation.Fix++
	for _, i := range chosen {
		m := &s.Members[i]
		m.PausedBy = ""
		if slices.Contains(m.Fixes, id) && !m.hasDesiredInput() {
			m.Sent = "" // the same fix again is another try at it
		}
		m.addFix(id)
	}
	if c.isForEveryone() {
		s.setMode(Active, "")
	} else { // choosing a member that has not started does not take it out of its wave
		takers = s.among(takers, (*Member).hasHadATurn)
	}
	s.pushPass(takers, id)
	return nil
}

func (m *Member) hasHadATurn() bool {
	return m.Sent != "" || m.Syncing || m.hasThisFile() || m.Error != nil || m.Seen.Phase == release.Refused
}

// keepFix stores the command's fix, and returns its ID. The same fix given twice in a row, as by a pipeline that is run
// again, keeps its first ID, so that it makes no second revision.
func (s *State) keepFix(c Command) string {
	fix := Fix{ID: c.ID, Input: c.Input, Everyone: c.isForEveryone(), Answer: c.Answer, Confirmed: c.Confirmed}
	s.KeepInput(c.Input, c.Data)
	if n := len(s.Fixes); n > 0 && fix.Input != "" && s.Fixes[n-1].Input == fix.Input {
		same := s.Fixes[n-1]
		fix.ID = same.ID
		fix.Everyone = fix.Everyone || same.Everyone
		s.Fixes = s.Fixes[:n-1]
	}
	s.Fixes = append(s.Fixes, fix)
	return fix.ID
}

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
		s.Members[i].Error = nil
		s.Members[i].Outcome = "refused a fix"
	}
	s.withdrawFix()
	s.Fixes = slices.DeleteFunc(s.Fixes, func(fix Fix) bool { return fix.ID == id })
	s.clearFailures(func(failure Failure) bool { return failure.Change == id })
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
