package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const whySuperseded = "a later apply has already reached a member, so this rollout has stopped; " +
	"belay fleet apply FILE starts a new one"

// Phase says where the fleet stands, and what keeps it there.
func (s *State) Phase(now time.Time) (_ release.Phase, why string) {
	switch {
	case s.Mode == Aborted:
		return release.Aborted, "it was aborted, and its members' runs are as they were; belay fleet retry continues it"
	case s.Mode == Superseded:
		return release.Superseded, whySuperseded
	case s.hasStaleMember():
		return release.Running, s.PausedBy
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
	case all[Due] > 0 && s.needsApproval() && s.soakIsOver(now):
		return release.AwaitingApproval, s.whyGated()
	case s.count(pass.Members)[Due] > 0 && len(s.membersUpTo(pass.Wave)) > 0:
		return release.Running, ""
	case all[Held] > 0:
		return release.Paused, membersAre(all[Held]) + " held"
	default:
		return release.Retrying, membersAre(all[Offline]) + " unreachable, and will catch up"
	}
}

func (s *State) whyGated() string {
	why := fmt.Sprintf("wave %d needs approval", s.pass().Wave+1)
	due := s.DueInWave()
	if len(due) > 0 && s.Members[due[0]].Goal == GoalRollback {
		why += " to roll back"
	}
	if failed := membersOf(s.obstaclesTo(due).dismissed); len(failed) > 0 {
		return why + ", since this change has not succeeded on " + text.List(failed, 5)
	}
	if unapproved := s.unapproved(); len(unapproved) > 0 {
		why += ", since the cluster's policy requires one for " + s.Members[unapproved[0]].Name
	}
	return why
}

// finalPhase is that of a fleet with nothing left to do.
func (s *State) finalPhase() (_ release.Phase, why string) {
	const wayOn = "; belay fleet retry starts it again, and so does a changed file"
	switch {
	case len(s.StayingOut()) < len(s.Members):
		return release.Succeeded, ""
	case len(s.where(func(m *Member) bool { return m.Goal == GoalRollback })) > 0:
		return release.Aborted, "it was rolled back" + wayOn
	default:
		return release.Aborted, "every member was left out" + wayOn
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
		SoakUntil:  s.soakEnd(now),
		Decisions:  append([]release.Decision{}, s.Decisions...),
		WorkflowID: WorkflowID(s.Name),
		Chart:      s.Chart,
		Home:       s.Home.FleetHome,
		Rollout:    s.RolloutID,
		StartedBy:  s.StartedBy.Name,
		StartedAt:  s.StartedAt,
		Gate:       s.Gate(now),
		PausedBy:   s.PausedBy,
		ConsoleURL: s.Policy.PageURL(run.FleetPages, run.PageNamespace(s.Home.FleetHome), s.Name),
	}
	status.Phase, status.Why = s.Phase(now)
	for _, news := range s.Outbox {
		status.Warnings = append(status.Warnings, news.undelivered())
	}
	for i := range s.Members {
		m := &s.Members[i]
		status.Members = append(status.Members, m.status())
		status.TakesNoValues = status.TakesNoValues || m.hasThisFile() && m.Seen.TakesNoValues
	}
	// Going backwards leaves each member with the first wave that has it.
	for wave := len(pass.Ends) - 1; wave >= 0; wave-- {
		for _, i := range s.membersUpTo(wave) {
			status.Members[i].Wave = wave + 1
		}
	}
	status.Causes = s.groupByCause(status.Members)
	for i, cause := range status.Causes {
		status.Causes[i].NotApprovableBy = s.barredFor(cause.Members)
	}
	return status
}

// barredFor names those who may not approve the run of any of these members.
func (s *State) barredFor(members []string) (barred []string) {
	for i := range s.Members {
		if m := &s.Members[i]; len(m.Seen.Barred) > 0 && slices.Contains(members, m.Name) {
			barred = append(barred, m.Seen.Barred...)
		}
	}
	slices.Sort(barred)
	return slices.Compact(barred)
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
		Unreachable: state == Offline || state == Held && m.Offline != nil,
		Live:        m.live(),
		HasInput:    m.hasThisFile() && !m.Seen.IsUntouched,
		CanSkip:     m.hasGoneBad() || m.Seen.Phase == release.Paused && !m.Seen.CannotSkip,
		Pending:     m.Goal != GoalNone && !m.hasDesiredInput() || m.isAtGate() || m.isThawing(),
	}
	member.IsPausedDirectly = m.isPausedDirectly()
	if member.HasInput && m.Seen.Before > 0 {
		member.RollbackTo = revisionName(m.Seen.Before, m.Seen.BeforeChart)
	}
	// The run of an earlier file is shown only while it is open, or if nothing is to come after it.
	showsEarlierRun := m.hasFleetRun() && (!m.Seen.Phase.Ended() || m.Goal != GoalInput)
	switch {
	case m.hasThisFile(), showsEarlierRun:
		member.Phase = m.Seen.Phase
		member.Shortfall = m.Seen.Shortfall
	case m.PausedBy != "":
		member.Phase = release.Paused
	case state == Held && m.Error != nil:
		member.Phase = release.Refused
	case state == Held, m.Goal == GoalInput && m.changedOutside():
		member.Phase = release.Superseded
	}
	if health := m.health(); health.Skipped || health.Bad != nil && state == LeftOut {
		member.Shortfall = strings.TrimPrefix(member.Shortfall+"; it became unhealthy during the soak "+
			"between waves", "; ")
	}
	return member
}

// live says which of the member's revisions has objects in the cluster. It is empty if none has.
func (m *Member) live() string {
	seen := m.Seen
	var earlier string
	if seen.LastGood == seen.Before {
		earlier = revisionName(seen.Before, seen.BeforeChart)
	} else {
		earlier = revisionName(seen.LastGood, "")
	}
	newest := revisionName(seen.Revision, seen.Chart)
	switch {
	case seen.Operation == release.Uninstall && seen.Phase == release.Succeeded:
		return ""
	case seen.Operation == release.Rollback && seen.Phase == release.Succeeded && seen.Target > 0:
		return fmt.Sprintf("%s, which restores revision %d", newest, seen.Target)
	case seen.Run == "", seen.Phase == release.Succeeded:
		return newest
	case seen.At.IsZero(): // an earlier release has stored the report, which does not say how far the run has got
		return strings.TrimPrefix(earlier+" and perhaps parts of "+newest, " and ")
	case seen.IsUnapplied:
		return earlier
	default:
		return strings.TrimPrefix(earlier+" and parts of "+newest, " and ")
	}
}

// revisionName is empty for revision zero. The chart may not be known.
func revisionName(revision int, chart string) string {
	switch {
	case revision == 0:
		return ""
	case chart == "":
		return fmt.Sprint("revision ", revision)
	default:
		return fmt.Sprintf("revision %d (%s)", revision, chart)
	}
}

// Summary is the present rollout as a row.
func (s *State) Summary(now time.Time) release.FleetRollout {
	row := release.FleetRollout{
		Name:      s.Name,
		Release:   s.Release,
		Home:      s.Home.FleetHome,
		Number:    1,
		Source:    s.Pin,
		Input:     s.Digest,
		Chart:     s.Chart,
		Wave:      s.pass().Wave + 1,
		Waves:     len(s.pass().Ends),
		Members:   len(s.Members),
		Done:      len(s.where(func(m *Member) bool { return m.Goal == GoalInput && m.State() == Finished })),
		StartedBy: s.StartedBy.Name,
		StartedAt: s.StartedAt,
		UpdatedAt: s.UpdatedAt,
		Decisions: append([]release.Decision{}, s.Decisions...),
	}
	row.Phase, row.Why = s.Phase(now)
	if row.Phase == release.AwaitingApproval {
		row.NotApprovableBy = s.Policy.Barred(s.Authors())
	}
	if n := len(s.Earlier); n > 0 {
		row.Number = s.Earlier[n-1].Number + 1
	}
	return row
}

// WaitingForHome is the status of a fleet whose journal cannot be used, for that reason. With none, it is as given.
func WaitingForHome(last release.FleetStatus, why *release.Cause) release.FleetStatus {
	if why == nil {
		return last
	}
	const outdated = "this is the fleet as it last was, since its home cannot be used: "
	last.Warnings = append(last.Warnings, outdated+why.Message)
	if last.Phase.Moving() {
		last.Phase = release.Retrying
		last.Why = "it starts no member until its home can be used again"
	}
	return last
}
