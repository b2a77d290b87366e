package fleet

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// Each member's own cluster says whether its run needs an approval, and only that run finds out. Such a run stops
// before it changes anything. Its member is then due once more, and its wave gets a gate. The approval of a gate is
// kept for each member that the gate has shown, and is given to that member's run in its turn, so that one approval
// covers a wave and maxParallel and maxHeld still hold.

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
	if pass := s.pass(); len(s.unapproved()) > 0 && s.Rules.Soak > 0 && pass.Wave > 0 {
		pass.WatchUntil = later(pass.WatchUntil, now) // the waves before it may have gone bad while it waited
	}
	decision := c.Decision(now)
	for _, i := range members {
		m := &s.Members[i]
		by := run.Person{Name: decision.By, Confirmed: c.Confirmed}
		m.Approval = &Approval{Input: m.desiredInput(), By: by, Reason: decision.Reason}
	}
}

// passApprovalOn is for a member whose turn has come.
func (m *Member) passApprovalOn() {
	if m.Decision != nil || !m.isAtGate() || !m.isApproved() {
		return
	}
	answer := release.Answer{Hold: m.Seen.Hold, By: m.Approval.By.Name, Reason: m.Approval.Reason}
	m.Decision = &run.Command{
		ID: "gate-" + m.Seen.Hold, Action: release.ActionApprove, Answer: answer, Confirmed: m.Approval.By.Confirmed,
	}
	m.Approval = nil
}
