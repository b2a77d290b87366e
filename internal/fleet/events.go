package fleet

import (
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// The same thing happening to many members of a wave is one event, so a fleet of any size has few of them.
const (
	mostEvents       = 300
	mostEventMembers = 20
	// eventsToJoin is how far back an event is looked for that a member can be added to.
	eventsToJoin = 10
)

// noteEvents follows news of a member's run.
func (s *State) noteEvents(m *Member, before run.Report) {
	seen := m.Seen
	for _, decision := range seen.Own {
		isIt := func(e release.FleetEvent) bool {
			return e.Decision != nil && e.Decision.ID == decision.ID && e.Decision.At.Equal(decision.At)
		}
		isTheFleets := s.DecisionOn(decision.ID) != nil // an earlier release has not marked those
		if !isTheFleets && !slices.ContainsFunc(s.Events, isIt) {
			s.addEvent(m, release.FleetEvent{At: decision.At, Decision: &decision})
		}
	}
	isUnderWay := seen.Phase.Moving() && before.Phase.Moving()
	isSame := seen.Run == before.Run && (isUnderWay || seen.Phase == before.Phase && seen.Hold == before.Hold)
	if isSame || !m.hasFleetRun() || seen.At.IsZero() {
		return
	}
	event := release.FleetEvent{At: seen.At, Phase: seen.Phase, IsRollback: seen.File == RollbackFile}
	if seen.Phase.Moving() {
		event.Phase = release.Running
	}
	if seen.Cause != nil {
		cause := release.Cause{Object: seen.Cause.Object, Message: seen.Cause.Message}
		event.Cause = text.Line(replaceName(cause.String(), m.Namespace, ownNamespace), 300)
	}
	s.addEvent(m, event)
}

// addEvent replaces the list, which earlier states share.
func (s *State) addEvent(m *Member, event release.FleetEvent) {
	event.Until, event.Wave, event.Members, event.Count = event.At, s.waveOf(m), []string{m.Name}, 1
	s.Events = slices.Clone(s.Events[max(0, len(s.Events)+1-mostEvents):])
	for i := len(s.Events) - 1; i >= max(0, len(s.Events)-eventsToJoin); i-- {
		if known := &s.Events[i]; s.mayJoin(event, *known) {
			known.Count++
			known.Until = later(known.Until, event.At)
			if len(known.Members) < mostEventMembers {
				known.Members = append(slices.Clone(known.Members), m.Name)
			}
			return
		}
	}
	s.Events = append(s.Events, event)
}

// mayJoin keeps apart what has come before an apply or a decision, and what has come after it.
func (s *State) mayJoin(event, known release.FleetEvent) bool {
	isAlike := event.Decision == nil && known.Phase == event.Phase && known.Cause == event.Cause &&
		known.Wave == event.Wave && known.IsRollback == event.IsRollback
	cameBetween := func(d release.Decision) bool { return d.Refused == "" && d.At.After(known.At) }
	return isAlike && !slices.Contains(known.Members, event.Members[0]) && !known.At.Before(s.StartedAt) &&
		!slices.ContainsFunc(s.Decisions, cameBetween)
}

// waveOf is zero for a member that the waves in progress leave out.
func (s *State) waveOf(m *Member) int {
	pass := s.pass()
	place := slices.IndexFunc(pass.Members, func(i int) bool { return s.Members[i].Name == m.Name })
	if place < 0 {
		return 0
	}
	return 1 + min(pass.Wave, slices.IndexFunc(pass.Ends, func(end int) bool { return end > place }))
}
