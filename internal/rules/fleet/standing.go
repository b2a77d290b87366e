package fleet

import (
	"slices"
	"strings"

	"github.com/belay/belay/release"
)

// standing is what a member means to the waves.
type standing int

const (
	due standing = iota
	busy
	done
	held
	offline
	leftOut
	standings
)

func (m *Member) standing() standing {
	switch {
	case m.Offline != nil && m.Goal != GoalNone && (!m.arrived() || m.Seen.Phase != release.Succeeded):
		return offline
	case m.Visiting, m.Offline == nil && (m.Ask != nil || m.Again):
		return busy
	case m.Goal == GoalNone:
		return leftOut
	case m.Moving():
		return busy
	case m.arrived() && m.Seen.Phase == release.Succeeded:
		return done
	case m.arrived(), m.Tried == m.aim():
		return held
	}
	return due
}

// Moving reports whether a run that the fleet started is under way.
func (m *Member) Moving() bool { return m.Seen.File != "" && isMoving(m.Seen.Phase) }

func isMoving(phase release.Phase) bool { return phase == release.Running || phase == release.Retrying }

// aim names what the member is to be given.
func (m *Member) aim() string {
	if m.Goal != GoalInput {
		return string(m.Goal)
	}
	return strings.Join(append([]string{m.File}, m.Fixes...), "+")
}

func (m *Member) strayed() bool {
	return m.EverSucceeded && (m.Seen.File != m.File || failed(m.Seen.Phase) && m.Seen.Phase != release.Refused)
}

// arrived reports whether the member's newest run has all that it is to be given, and has succeeded or still may.
func (m *Member) arrived() bool {
	if failed(m.Seen.Phase) {
		return false
	} else if m.Goal == GoalRollback {
		return m.Seen.File == Undoing
	}
	return m.Seen.File == m.File && !slices.ContainsFunc(m.Fixes, func(id string) bool { return !slices.Contains(m.Seen.Fixes, id) })
}

func failed(phase release.Phase) bool { return phase.Ended() && phase != release.Succeeded }
