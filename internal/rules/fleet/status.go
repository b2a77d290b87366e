package fleet

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/release"
)

// Phase says where the fleet stands, and what keeps it there.
func (s *State) Phase(now time.Time) (_ release.Phase, why string) {
	if s.Mode == Aborted {
		return release.Aborted, "it was aborted; its members' runs are as they were"
	}
	if s.Knowledge != Observed {
		return release.Running, ""
	}
	all := s.count(s.everyone())
	pass := s.pass()
	stopped := s.whyStopped()
	switch {
	case all[InProgress] > 0, stopped == "" && len(s.unwatched()) > 0:
		return release.Running, stopped
	case all[Due] == 0 && all[Held] == 0 && all[Offline] == 0:
		return s.finalPhase()
	case stopped != "":
		return release.Paused, stopped
	case all[Due] > 0 && pass.NeedsApproval && s.soakIsOver(now):
		return release.AwaitingApproval, fmt.Sprintf("wave %d needs approval", pass.Wave+1)
	case s.count(pass.Members)[Due] > 0:
		return release.Running, ""
	case all[Held] > 0:
		return release.Paused, membersAre(all[Held]) + " held"
	default:
		return release.Retrying, membersAre(all[Offline]) + " unreachable, and will catch up"
	}
}

// finalPhase is that of a fleet with nothing left to do.
func (s *State) finalPhase() (_ release.Phase, why string) {
	switch {
	case s.Goal == GoalRollback:
		return release.Aborted, "it was rolled back"
	case len(s.where(func(m *Member) bool { return m.Goal == GoalInput })) == 0:
		return release.Aborted, "every member was rolled back or left out"
	default:
		return release.Succeeded, ""
	}
}

func membersAre(n int) string {
	if n == 1 {
		return "1 member is"
	}
	return fmt.Sprintf("%d members are", n)
}

// Status is the public view of the state.
func (s *State) Status(now time.Time) release.FleetStatus {
	pass := s.pass()
	status := release.FleetStatus{
		Name:       s.Name,
		Release:    s.Release,
		Source:     s.Pin,
		Wave:       pass.Wave + 1,
		Waves:      len(pass.Ends),
		SoakUntil:  s.SoakEnd(now),
		Decisions:  []release.Decision{},
		WorkflowID: WorkflowID(s.Name),
	}
	status.Phase, status.Why = s.Phase(now)
	for _, decision := range s.Decisions {
		status.Decisions = append(status.Decisions, decision.Decision)
	}
	for i := range s.Members {
		status.Members = append(status.Members, s.Members[i].status())
	}
	// Going backwards leaves each member with the first wave that has it.
	for wave := len(pass.Ends) - 1; wave >= 0; wave-- {
		for _, i := range s.membersUpTo(wave) {
			status.Members[i].Wave = wave + 1
		}
	}
	status.Causes = groupByCause(status.Members)
	return status
}

func (m *Member) status() release.Member {
	state := m.State()
	member := release.Member{
		Name:        m.Name,
		Namespace:   m.Namespace,
		Phase:       release.NotStarted,
		Cause:       m.cause(),
		Outcome:     m.Outcome,
		Unreachable: state == Offline,
		Pending:     m.Goal != GoalNone && !m.hasDesiredInput(),
	}
	// The run of an earlier file is shown only while it is open, or if nothing is to come after it.
	showsEarlierRun := m.hasFleetRun() && (!m.Seen.Phase.Ended() || m.Goal != GoalInput)
	switch {
	case m.hasThisFile(), showsEarlierRun:
		member.Phase = m.Seen.Phase
		member.Revision = m.Seen.Revision
		member.Shortfall = m.Seen.Shortfall
	case state == Held && m.Trouble != nil:
		member.Phase = release.Refused
	case state == Held:
		member.Phase = release.Superseded
	}
	if health := m.health(); health.Skipped || health.Bad != nil && state == LeftOut {
		member.Shortfall = strings.TrimPrefix(member.Shortfall+"; it went bad in the soak between waves", "; ")
	}
	return member
}
