package fleet

import (
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// The soak between two waves watches the members that are done. The next wave starts only once each has been seen well
// up to the soak's end, or up to a later decision. One that goes bad stops the fleet, whatever maxHeld is.

// Health is what watching has shown of a member. It holds only for as long as Run is the member's newest.
type Health struct {
	Run string `json:"run"`
	// Until is the end of the last watch that it was put through, and Unseen why that could tell nothing.
	Until  time.Time      `json:"until,omitzero"`
	Unseen *release.Cause `json:"unseen,omitempty"`
	// Bad is how it has gone bad. A person answers that with a retry, at Retried, or with a skip.
	Bad     *release.Cause `json:"bad,omitempty"`
	Retried time.Time      `json:"retried,omitzero"`
	Skipped bool           `json:"skipped,omitempty"`
}

func (m *Member) health() Health {
	if m.Health.Run != m.Seen.Run {
		return Health{Run: m.Seen.Run}
	}
	return m.Health
}

// hasGoneBad reports whether a member that is to keep its input went bad with it.
func (m *Member) hasGoneBad() bool { return m.Goal == GoalInput && m.health().Bad != nil }

// watched lists the members that the present pass's soak is about.
func (s *State) watched() []int {
	if s.pass().WatchUntil.IsZero() {
		return nil
	}
	return s.among(s.pass().Members, func(m *Member) bool {
		return m.Goal == GoalInput && m.State() == Finished && !m.health().Skipped
	})
}

// unwatched lists those of them that have yet to be seen through it.
func (s *State) unwatched() []int {
	return s.among(s.watched(), func(m *Member) bool { return !m.health().Until.Equal(s.pass().WatchUntil) })
}

// toWatch lists the members to watch now, and says until when. A fleet that has stopped watches none.
func (s *State) toWatch() (members []int, until time.Time) {
	if s.pass().WatchUntil.IsZero() || s.hasStaleMember() || s.whyStopped() != "" {
		return nil, time.Time{}
	}
	return s.unwatched(), s.pass().WatchUntil
}

// WatchResult is what came of watching one member. It is zero if all was well.
type WatchResult struct {
	// Bad is how it has gone bad, and Unseen why it could not be watched.
	Bad    *release.Cause `json:"bad,omitempty"`
	Unseen *release.Cause `json:"unseen,omitempty"`
	// Replaced is its newest run, if that is another one by now.
	Replaced *run.Report `json:"replaced,omitempty"`
}

// finishWatch takes in what came of watching a member until a time, unless the fleet has moved on since it asked.
func (s *State) finishWatch(m *Member, of Address, until time.Time, result *WatchResult) {
	if result == nil || !until.Equal(s.pass().WatchUntil) || m.Seen.Run != of.Run || m.State() != Finished {
		return
	}
	if result.Replaced != nil {
		s.updateMember(m, *result.Replaced)
		return
	}
	m.Health = m.health()
	m.Health.Until = until
	m.Health.Unseen = result.Unseen
	m.Health.Bad = result.Bad
	if result.Bad != nil {
		s.recordFailure(s.failureOf(m, m.Seen))
	}
}

// judgeUnseen lets a watch pass without some members, if others were seen and maxUnreachable allows it.
func (s *State) judgeUnseen() {
	if len(s.unwatched()) > 0 {
		return
	}
	watched := s.watched()
	unseen := s.among(watched, func(m *Member) bool { return m.health().Unseen != nil })
	if len(unseen) < len(watched) && len(unseen) <= s.Rules.MaxUnreachable {
		return
	}
	for _, i := range unseen {
		s.Members[i].Health.Bad = s.Members[i].Health.Unseen
	}
}

// lookAgain has the members looked at once more, if their watch is over and the wave has not started.
func (s *State) lookAgain(now time.Time) {
	if pass := s.pass(); !pass.WatchUntil.IsZero() {
		pass.WatchUntil = later(pass.WatchUntil, now)
	}
}

// soakAgain follows a fix or a rollback that came in the middle of a soak. That begins again, if a member is still due.
func (s *State) soakAgain(now time.Time) {
	pass := s.pass()
	switch {
	case pass.WatchUntil.IsZero():
	case s.count(pass.Members)[Due] > 0:
		s.beginSoak(now)
	default:
		pass.endSoak()
	}
}

// replaceCanaries goes back one wave if, in the soak after it, that wave turns out not to be over: a member is being
// deployed again, or it was left out or got a fix of its own, and so has given its place to another.
func (s *State) replaceCanaries() {
	pass := s.pass()
	if pass.WatchUntil.IsZero() || pass.Wave == 0 {
		return
	}
	if earlier := s.count(s.membersUpTo(pass.Wave - 1)); earlier[Due]+earlier[InProgress] > 0 {
		pass.Wave--
		// A member that takes another's place was not shown at that wave's gate.
		hasGate := s.Rules.ApproveWaves && pass.Wave > 0
		pass.NeedsApproval = hasGate && earlier[Due] > 0
		pass.Closed = hasGate && earlier[Due] == 0
		pass.endSoak()
	}
}

func (p *Pass) endSoak() {
	p.SoakUntil = time.Time{}
	p.WatchUntil = time.Time{}
}

// inheritSoak has the file's waves wait for the soak that an earlier file with the same input was in. That lasts as
// long as this file says.
func (s *State) inheritSoak(earlier *State) {
	from := earlier.pass()
	if from.WatchUntil.IsZero() || s.Rules.Soak == 0 {
		return
	}
	pass := &s.Passes[0]
	pass.Began = from.Began
	pass.SoakUntil = from.SoakUntil.Add(s.Rules.Soak - earlier.Rules.Soak)
	pass.WatchUntil = later(pass.SoakUntil, from.WatchUntil.Add(s.Rules.Soak-earlier.Rules.Soak))
}

// goneBad says how many of the present pass's members have gone bad with its change, or have had that taken away in
// the soak. It returns "" if none has.
func (s *State) goneBad() string {
	inSoak := !s.pass().WatchUntil.IsZero()
	bad := s.among(s.pass().Members, func(m *Member) bool {
		return m.State() == Held && (m.hasGoneBad() || inSoak && m.changedOutside())
	})
	if len(bad) == 0 {
		return ""
	}
	return text.Count(len(bad), "member") + " did not pass the soak"
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
