package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/belay/belay/release"
)

// Status is the public view of the state.
func (s *State) Status(now time.Time) release.FleetStatus {
	p := s.pass()
	status := release.FleetStatus{
		Name: s.Name, Release: s.Release, Source: s.Pin, Wave: p.Wave + 1, Waves: len(p.Ends), SoakUntil: s.Wakes(now),
		Causes: []release.FleetCause{}, Decisions: []release.Decision{}, WorkflowID: WorkflowID(s.Name),
	}
	status.Phase, status.Why = s.Phase(now)
	for _, decision := range s.Decisions {
		status.Decisions = append(status.Decisions, decision.Decision)
	}
	groups := map[string]int{}
	for i := range s.Members {
		member := s.Members[i].status()
		if status.Members = append(status.Members, member); member.Cause == nil {
			continue
		}
		cause, id := member.Cause, CauseID(*member.Cause)
		if _, known := groups[id]; !known {
			groups[id] = len(status.Causes)
			status.Causes = append(status.Causes, release.FleetCause{ID: id, Reason: cause.Reason, Message: cause.Message, Object: cause.Object, Hint: cause.Hint})
		}
		status.Causes[groups[id]].Members = append(status.Causes[groups[id]].Members, member.Name)
	}
	slices.SortStableFunc(status.Causes, func(a, b release.FleetCause) int { return len(b.Members) - len(a.Members) })
	for wave := len(p.Ends) - 1; wave >= 0; wave-- {
		for _, i := range s.reach(wave) {
			status.Members[i].Wave = wave + 1
		}
	}
	return status
}

func (m *Member) status() release.Member {
	standing := m.standing()
	member := release.Member{
		Name: m.Name, Namespace: m.Namespace, Phase: release.NotStarted, Cause: m.cause(), Outcome: m.Outcome,
		Unreachable: standing == offline, Pending: m.Goal != GoalNone && !m.arrived(),
	}
	ours := m.Seen.File == m.File || m.Seen.File != "" && (!m.Seen.Phase.Ended() || m.Goal != GoalInput)
	switch {
	case ours:
		member.Phase, member.Revision, member.Shortfall = m.Seen.Phase, m.Seen.Revision, m.Seen.Shortfall
	case standing == held && m.Trouble != nil:
		member.Phase = release.Refused
	case standing == held:
		member.Phase = release.Superseded
	}
	return member
}

// cause is what holds the member up, or nil.
func (m *Member) cause() *release.Cause {
	ours := m.Seen.File != ""
	switch standing := m.standing(); {
	case standing == offline:
		return m.Offline
	case standing == leftOut, standing == done:
		return nil
	case m.Trouble != nil:
		return m.Trouble
	case ours && m.Seen.Phase.Held(), ours && m.Seen.Phase == release.Refused:
		return m.Seen.Cause
	case standing == held:
		return &release.Cause{
			Reason: "AnsweredDirectly", Message: "its release was aborted, rolled back, upgraded or removed outside the fleet",
			Hint: "fleet retry gives it the fleet's input again, and fleet abort --only leaves it out",
		}
	}
	return nil
}

// incidental matches what differs between two clusters that have the same trouble.
var incidental = regexp.MustCompile(`(?i)` +
	`\d{4}-\d\d-\d\d[T ][\d:.]+(Z| ?[+-][\d:]+)?|\b\d\d:\d\d:\d\d(\.\d+)?|\b(\d+(\.\d+)?(h|m|ms|s))+\b` + // times
	`|\b\d+\.\d+\.\d+\.\d+(:\d+)?|\[[0-9a-f:]+\](:\d+)?|(server at|lookup|dial tcp|task queue) [\w.:/\[\]-]+` + // addresses
	`|Pod/[\w.-]+|pods? "[^"]*"|-([bcdfghj-np-tv-z2-9]{6,10}-)?[bcdfghj-np-tv-z2-9]{5}\b|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}` + // pods
	`|namespaces?:? "?[\w-]+|account[ :][\w-]+[/:]|\d+/\d+ nodes|\d+ (node|Insufficient)`) // places

// CauseID is equal for causes that differ only in pod names, addresses or times.
func CauseID(cause release.Cause) string {
	general := incidental.ReplaceAllString(cmp.Or(cause.Object, "-")+" "+cause.Message, "…")
	return fmt.Sprintf("%.3x", sha256.Sum256([]byte(cause.Reason+" "+general)))
}
