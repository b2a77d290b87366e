package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/release"
)

// incidental matches what differs between two clusters that have the same trouble.
var incidental = regexp.MustCompile(`(?i)` + strings.Join([]string{
	// Times.
	`\d{4}-\d\d-\d\d[T ][\d:.]+(Z| ?[+-][\d:]+)?`,
	`\b\d\d:\d\d:\d\d(\.\d+)?`,
	`\b(\d+(\.\d+)?(h|m|ms|s))+\b`,
	// Addresses.
	`\b\d+\.\d+\.\d+\.\d+(:\d+)?`,
	`\[[0-9a-f:]+\](:\d+)?`,
	`(server at|lookup|dial tcp|task queue) [\w.:/\[\]-]+`,
	// Pods: by name, by the suffix that Kubernetes makes up, and by UID.
	`Pod/[\w.-]+`,
	`pods? "[^"]*"`,
	`-([bcdfghj-np-tv-z2-9]{6,10}-)?[bcdfghj-np-tv-z2-9]{5}\b`,
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
	// Namespaces and nodes.
	`namespaces?:? "?[\w-]+`,
	`account[ :][\w-]+[/:]`,
	`\d+/\d+ nodes`,
	`\d+ (node|Insufficient)`,
}, "|"))

// CauseID is equal for causes that differ only in pod names, addresses or times.
func CauseID(cause release.Cause) string {
	general := incidental.ReplaceAllString(cmp.Or(cause.Object, "-")+" "+cause.Message, "…")
	return fmt.Sprintf("%.3x", sha256.Sum256([]byte(cause.Reason+" "+general)))
}

// causeIDs are those by which a member's cause joins a group. The first is that of a group which it begins.
//
// One leaves out the member's own namespace, and with it the release's name, which a namespace often shares. The other
// keeps them, for a namespace whose name is also a word of the message.
func (s *State) causeIDs(member release.Member) []string {
	cause := *member.Cause
	asItIs := CauseID(cause)
	for _, name := range []string{member.Namespace, s.Release} {
		cause.Object = replaceName(cause.Object, name, "…")
		cause.Message = replaceName(cause.Message, name, "…")
	}
	return []string{CauseID(cause), asItIs}
}

// replaceName replaces a name wherever it is not just part of a word.
func replaceName(s, name, with string) string {
	if name == "" || !strings.Contains(s, name) {
		return s
	}
	return regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`\b`).ReplaceAllLiteralString(s, with)
}

// groupByCause lists each cause once, with its members. The commonest comes first. It takes the status of each member.
func (s *State) groupByCause(members []release.Member) []release.FleetCause {
	groups := []release.FleetCause{}
	index := map[string]int{}
	for i, member := range members {
		cause := member.Cause
		if cause == nil {
			continue
		}
		ids := s.causeIDs(member)
		at := len(groups)
		for _, id := range ids {
			if known, isKnown := index[id]; isKnown {
				at = min(at, known)
			}
		}
		if at == len(groups) {
			groups = append(groups, release.FleetCause{
				ID:        ids[0],
				Reason:    cause.Reason,
				Message:   cause.Message,
				Object:    cause.Object,
				Hint:      cause.Hint,
				Suggested: s.Members[i].suggestion(),
			})
		}
		for _, id := range ids {
			index[id] = at
		}
		groups[at].Members = append(groups[at].Members, member.Name)
	}
	slices.SortStableFunc(groups, func(a, b release.FleetCause) int { return len(b.Members) - len(a.Members) })
	return groups
}

// cause is what holds the member up, or nil.
func (m *Member) cause() *release.Cause {
	state := m.State()
	switch {
	case state == Offline:
		return m.Offline
	case state == LeftOut, state == Finished, state == InProgress, m.isAtGate(), m.isThawing():
		return nil
	case m.PausedBy != "" && (m.Seen.Phase != release.Paused || m.isPausedByOutage() || !m.hasThisFile()):
		return &release.Cause{Reason: run.ReasonPaused, Message: m.PausedBy}
	case m.isPausedDirectly() && m.Seen.Cause != nil:
		cause := *m.Seen.Cause
		cause.Hint = "only a decision that names the member or this cause ends that pause"
		return &cause
	case m.Error != nil:
		return m.Error
	case m.isFrozen() && m.Seen.Cause != nil:
		cause := *m.Seen.Cause
		cause.Hint = "use fleet retry once the freeze has ended, or fleet approve --override-freeze --reason TEXT"
		return &cause
	case m.hasGoneBad():
		cause := *m.Health.Bad
		cause.Hint = "fleet retry starts its soak again, and fleet skip continues without the soak"
		return m.unlessHealed(cause)
	case (m.uploadWasCutShort() || m.isHeldBackWithOldInput()) && state != Held:
		return nil
	case m.hasFleetRun() && m.Seen.Cause != nil:
		return m.unlessHealed(*m.Seen.Cause)
	case state == Held, m.Goal == GoalInput && m.changedOutside():
		return &release.Cause{
			Reason:  "AnsweredDirectly",
			Message: m.changeOutside() + " outside the fleet",
			Hint: "fleet retry deploys the fleet's chart and values to it again, " +
				"and fleet abort --only leaves it out",
		}
	default:
		return nil
	}
}

// unlessHealed says first that a cause is over, if it is.
func (m *Member) unlessHealed(cause release.Cause) *release.Cause {
	if m.Seen.Healed {
		cause.Message = "it is ready now; the cause was: " + cause.Message
		cause.Hint = "fleet retry continues"
	}
	return &cause
}

func (m *Member) changeOutside() string {
	switch {
	case m.hasFleetRun():
		return "its run was ended"
	case m.Seen.Operation == release.Rollback:
		return "it was rolled back"
	case m.Seen.Operation == release.Uninstall, m.Seen.Revision == 0:
		return "it was uninstalled"
	default:
		return "it was upgraded"
	}
}

// suggestion is the decision that the member's own status suggests, or the one that fits where it has none.
func (m *Member) suggestion() release.Action {
	seen := m.Seen
	switch {
	case m.Offline != nil && m.PausedBy == "":
		return ""
	case seen.Healed, m.PausedBy != "", m.Error != nil, !m.hasFleetRun():
		return release.ActionRetry
	case m.hasGoneBad(), seen.Phase == release.Refused && !m.uploadWasCutShort():
		return release.ActionFix
	case seen.Phase == release.AwaitingApproval:
		return release.ActionApprove
	}
	hold := &release.Hold{Choices: []release.Action{release.ActionRetry, release.ActionFix}, Suggested: seen.Suggested}
	action, _ := words.FittingDecision(release.Status{Phase: seen.Phase, Cause: seen.Cause, Hold: hold})
	return action
}
