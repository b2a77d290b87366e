package fleet

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

const whySuperseded = "a member has had the input of another apply since, so this one goes no further; " +
	"belay fleet apply FILE starts a new one"

// Phase says where the fleet stands, and what keeps it there.
func (s *State) Phase(now time.Time) (_ release.Phase, why string) {
	switch {
	case s.Claim.Lost:
		return release.Superseded, "another machine has taken the fleet over; belay fleet status shows where it stands"
	case s.Mode == Aborted:
		return release.Aborted, "it was aborted; its members' runs are as they were"
	case s.Mode == Superseded:
		return release.Superseded, whySuperseded
	case s.Knowledge != Observed:
		return release.Running, ""
	}
	all := s.count(s.everyone())
	pass := s.pass()
	stopped := s.whyStopped()
	switch {
	case s.IsCutOff() && all[Done]+all[LeftOut] < len(s.Members):
		return release.Paused, "its home cannot be written to, and no gate is passed on a guess: " + s.Claim.Trouble
	case all[InProgress] > 0, stopped == "" && len(s.unwatched()) > 0:
		return release.Running, stopped
	case all[Due] == 0 && all[Held] == 0 && all[Offline] == 0:
		return s.finalPhase()
	case stopped != "":
		return release.Paused, stopped
	case all[Due] > 0 && pass.NeedsApproval && s.soakIsOver(now):
		return release.AwaitingApproval, s.whyGated()
	case s.count(pass.Members)[Due] > 0:
		return release.Running, ""
	case all[Held] > 0:
		return release.Paused, membersAre(all[Held]) + " held"
	default:
		return release.Retrying, membersAre(all[Offline]) + " unreachable, and will catch up"
	}
}

func (s *State) whyGated() string {
	why := fmt.Sprintf("wave %d needs approval", s.pass().Wave+1)
	if due := s.DueInWave(); len(due) > 0 && s.Members[due[0]].Goal == GoalRollback {
		return why + " to roll back"
	}
	return why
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
		Input:      s.Digest,
		Wave:       pass.Wave + 1,
		Waves:      len(pass.Ends),
		SoakUntil:  s.SoakEnd(now),
		Decisions:  append([]release.Decision{}, s.Decisions...),
		WorkflowID: WorkflowID(s.Name),
		Chart:      s.Chart,
		Home:       s.Home.FleetHome,
		Rollout:    s.Rollout.ID,
		StartedBy:  s.Rollout.By,
		StartedAt:  s.Rollout.At,
		Gate:       s.Gate(now),
		ConsoleURL: s.Policy.PageURL(run.FleetPages, s.Home.Namespace, s.Name),
	}
	status.Phase, status.Why = s.Phase(now)
	if s.Claim.Trouble != "" && !strings.HasSuffix(status.Why, s.Claim.Trouble) {
		status.Warnings = []string{
			"its home cannot be reached, so other machines do not see this rollout: " + s.Claim.Trouble,
		}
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
	status.Causes = s.groupByCause(status.Members)
	return status
}

func (m *Member) status() release.Member {
	state := m.State()
	member := release.Member{
		Name:        m.Name,
		Namespace:   m.Namespace,
		Context:     m.Context,
		Phase:       release.NotStarted,
		Revision:    m.Seen.Revision,
		Chart:       m.Seen.Chart,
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
