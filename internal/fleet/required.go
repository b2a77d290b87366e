package fleet

import (
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Each member's own cluster says whether its run needs an approval, and only that run finds out. Such a run stops
// before it changes anything. Its member is then due once more, and its wave gets a gate. The approval of a gate is
// kept for each member that the gate has shown, and is given to that member's run in its turn, so that one approval
// covers a wave and maxParallel and maxHeld still hold. The decision that continues a run after a freeze waits for the
// member's turn in the same way.

// Approval is that of a gate, as one member keeps it until its run has taken it.
type Approval struct {
	// Input is the member's desired input, as the gate has shown it.
	Input  string     `json:"input"`
	By     run.Person `json:"by"`
	Reason string     `json:"reason,omitempty"`
}

// isAtGate reports whether the member's run lacks only the approval that its cluster requires. A run that asks for any
// other reason, or that a person has fixed directly, is held instead, since the gate would not show that.
func (m *Member) isAtGate() bool {
	return m.Seen.Phase == release.AwaitingApproval && m.Seen.ErrorCode == run.CodeApprovalRequired &&
		m.Goal != GoalNone && m.hasDesiredInput() && !m.Seen.Amended && m.PausedBy == "" && m.RefusedAt != m.Seen.Hold
}

func (m *Member) isApproved() bool { return m.Approval != nil && m.Approval.Input == m.desiredInput() }

// unapproved lists the members of the present wave whose runs await an approval that nobody has given.
func (s *State) unapproved() []int {
	lacksIt := func(m *Member) bool { return m.isAtGate() && !m.isApproved() }
	if len(s.where(lacksIt)) == 0 { // as in most fleets, at all times
		return nil
	}
	return s.among(s.DueInWave(), lacksIt)
}

// keepApproval follows the approval of a gate that has shown those members.
func (s *State) keepApproval(c Command, members []int, now time.Time) {
	if len(s.unapproved()) > 0 {
		s.watchEarlierWaves(now)
	}
	decision := c.Decision(now)
	for _, i := range members {
		m := &s.Members[i]
		by := run.Person{Name: decision.By, Confirmed: c.Confirmed}
		m.Approval = &Approval{Input: m.desiredInput(), By: by, Reason: decision.Reason}
	}
}

// watchEarlierWaves is for a wave that has had to wait, since those before it may have gone bad meanwhile.
func (s *State) watchEarlierWaves(now time.Time) {
	if pass := s.pass(); s.Rules.Soak > 0 && pass.Wave > 0 {
		pass.WatchUntil = later(pass.WatchUntil, now)
	}
}

// isFrozen reports whether the member's run has its desired input, and has met a freeze.
func (m *Member) isFrozen() bool {
	return m.Seen.Phase == release.Paused && m.Seen.ErrorCode == run.CodeFrozen && m.Goal != GoalNone &&
		m.hasDesiredInput()
}

// isThawing reports whether a person has decided that such a run is to continue.
func (m *Member) isThawing() bool {
	return m.isFrozen() && m.Thaw != nil && m.Thaw.Hold == m.Seen.Hold && m.PausedBy == ""
}

// thaw takes a retry or an override for a member that is frozen. Only one that is named goes out of its turn.
func (s *State) thaw(i int, c Command, now time.Time) bool {
	m := &s.Members[i]
	if !m.isFrozen() || !m.tell(c, true) {
		return false
	}
	if len(c.Only) == 0 || !s.mayGoAtOnce(i) {
		m.Thaw, m.Decision = m.Decision, nil
		s.watchEarlierWaves(now)
	}
	return true
}

// decisionInTurn is what the member's run is given when its turn comes, or nil.
func (m *Member) decisionInTurn() *run.Command {
	switch {
	case m.isThawing():
		return m.Thaw
	case m.isAtGate() && m.isApproved():
		answer := release.Answer{Hold: m.Seen.Hold, By: m.Approval.By.Name, Reason: m.Approval.Reason}
		return &run.Command{
			ID: "gate-" + m.Seen.Hold, Action: release.ActionApprove, Answer: answer,
			Confirmed: m.Approval.By.Confirmed,
		}
	default:
		return nil
	}
}

// String is the reason that a member's new run records.
func (a Approval) String() string {
	return strings.TrimSuffix("its wave was approved by "+a.By.Name+": "+a.Reason, ": ")
}
