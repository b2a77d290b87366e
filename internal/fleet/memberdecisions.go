package fleet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// passOn gives a retry, skip, approval, pause or abort to each of the chosen members that it fits.
// A retry for everyone also ends the fleet's own pause, and resumes a fleet whose owner is lost.
func (s *State) passOn(c Command, chosen []int, now time.Time) error {
	give := map[release.Action]func(int, Command, time.Time) bool{
		release.ActionRetry:   s.retryMember,
		release.ActionSkip:    s.skipMember,
		release.ActionApprove: s.approveMember,
		release.ActionPause:   s.pauseMember,
		release.ActionAbort:   s.abortMember,
	}[c.Action]
	if give == nil {
		return fmt.Errorf("%.40q is not a decision", c.Action)
	}
	phase, _ := s.Phase(now)
	hadEffect := c.Action == release.ActionRetry && c.isForEveryone() && (s.isPaused() || phase.Moving())
	if hadEffect {
		s.setMode(Active, "")
	}
	var passedOver []string
	for _, i := range chosen {
		if c.isForEveryone() && s.Members[i].isPausedDirectly() { // its sender may not know of that pause
			passedOver = append(passedOver, s.Members[i].Name)
			continue
		}
		hadEffect = give(i, c, now) || hadEffect
	}
	switch {
	case hadEffect:
		return nil
	case !c.isForEveryone():
		return fmt.Errorf("%s does not apply to any of those members in their current state; "+
			"see belay fleet status", c.Action)
	case len(passedOver) > 0:
		return fmt.Errorf("a person has paused %s directly; to end that pause, name the member with --only",
			text.List(passedOver, 5))
	case phase == release.AwaitingApproval:
		return errors.New("no member is on hold, and the next wave awaits approval; see belay fleet status")
	case s.isPaused():
		return fmt.Errorf("the fleet is %s; retry continues it", s.PausedBy)
	default:
		return fmt.Errorf("%s does not apply to the fleet or to any member in their current state; "+
			"see belay fleet status", c.Action)
	}
}

// Each of the functions below reports whether the command fits the member.

func (s *State) retryMember(i int, c Command, now time.Time) bool {
	m := &s.Members[i]
	wasPaused := m.PausedBy != ""
	isNamed := len(c.Only) > 0
	isRollingBack := m.Goal == GoalRollback && m.State() == Held
	if wasPaused { // a pause that has not reached its run yet is cancelled
		m.forgetDecisions()
	}
	switch {
	case m.Goal != GoalInput && !isRollingBack && !isNamed: // it stays out unless it is named
		return false
	case m.Goal != GoalInput && !isRollingBack:
		hadTurn := m.HadFile || m.Goal == GoalRollback
		s.include(m)
		s.giveNewRun(i, hadTurn && !m.hasDesiredInput())
	case m.hasGoneBad() && m.hasDesiredInput():
		failure := s.failureOf(m, m.Seen)
		s.clearFailures(func(known Failure) bool { return known == failure }) // the new soak judges it
		m.Health = Health{Run: m.Seen.Run, Retried: now}
		s.beginSoak(now)
	case m.isPausedDirectly() && !m.hasThisFile(): // that run finishes first, and then the member has its turn
		s.giveNewRun(i, false)
		return m.tell(c, true)
	case m.isFrozen():
		return s.thaw(i, c, now)
	case m.State() == Held && !m.hasDesiredInput():
		s.giveNewRun(i, true)
	default:
		return m.tell(c, m.Seen.Phase == release.Paused) || wasPaused
	}
	return true
}

// include makes the file's input the goal of a member that was left out or rolled back.
func (s *State) include(m *Member) {
	isGone := func(id string) bool { return s.fixIndex(id) < 0 }
	if m.Goal == GoalRollback || slices.ContainsFunc(m.Fixes, isGone) { // what was rolled back does not come back
		m.Fixes = s.fixesForEveryone()
	}
	m.forgetDecisions()
	m.Goal, m.Rollback = GoalInput, nil
	m.HadFile = false
	m.Sent = ""
	m.Error = nil
	m.Outcome = ""
}

// giveNewRun gives a member another turn: at once if it has had one, and otherwise with its wave. It also waits for its
// wave if the input has failed elsewhere since.
func (s *State) giveNewRun(i int, hadTurn bool) {
	m := &s.Members[i]
	m.RetryAsked = hadTurn && s.mayGoAtOnce(i)
	m.HadFile = false
	m.Sent = ""
	m.Error = nil
}

func (s *State) skipMember(i int, c Command, _ time.Time) bool {
	m := &s.Members[i]
	if m.hasGoneBad() && m.hasDesiredInput() {
		m.Health = Health{Run: m.Seen.Run, Skipped: true}
		return true
	}
	fits := m.tell(c, m.Seen.Phase == release.Paused && !m.Seen.CannotSkip)
	if fits {
		m.PausedBy = ""
	}
	return fits
}

func (s *State) approveMember(i int, c Command, now time.Time) bool {
	m := &s.Members[i]
	if c.OverrideFreeze {
		return s.thaw(i, c, now)
	}
	isForItsGate := m.isAtGate() && len(c.Only) == 0
	return m.tell(c, m.Seen.Phase == release.AwaitingApproval && !isForItsGate)
}

// pauseMember holds a member wherever it is: running, offline, or still to start.
func (s *State) pauseMember(i int, c Command, now time.Time) bool {
	m := &s.Members[i]
	if state := m.State(); state == Finished || state == LeftOut {
		return false
	}
	mayBeRunning := m.isMoving() || m.Syncing
	m.forgetDecisions()
	m.PausedBy = c.pausedBy(now)
	m.stop(c, mayBeRunning)
	return true
}

func (s *State) abortMember(i int, c Command, _ time.Time) bool {
	m := &s.Members[i]
	if m.State() == Finished {
		return false
	}
	if m.hasThisFile() {
		s.recordFailure(s.failureOf(m, m.Seen))
	}
	m.forgetDecisions()
	m.Goal = GoalNone
	m.Outcome = "left out"
	m.stop(c, m.hasFleetRun() && !m.Seen.Phase.Ended() || m.Syncing)
	return true
}

// tell passes an answer on to the hold of the member's run, if that is the fleet's and the answer fits. A run that
// has been held back with an earlier input must not begin with that.
func (m *Member) tell(c Command, fits bool) bool {
	if !fits || m.isHeldBackWithOldInput() || !m.hasFleetRun() || !m.isMeantToHave(m.Seen) {
		return false
	}
	m.Decision = &run.Command{ID: c.ID, Action: c.Action, Answer: c.Answer, Confirmed: c.Confirmed}
	m.Decision.Hold = m.Seen.Hold
	return true
}

// stop passes a pause or an abort on. It is sent even to a member that is offline, since the run's workflow can take
// it without the cluster.
func (m *Member) stop(c Command, hasOpenRun bool) {
	if hasOpenRun {
		m.Decision = &run.Command{ID: c.ID, Action: c.Action, Answer: c.Answer, Confirmed: c.Confirmed}
		m.Offline = nil
	}
}

func (m *Member) forgetDecisions() {
	m.Decision = nil
	m.Approval = nil
	m.Thaw = nil
	m.RetryAsked = false
	m.PausedBy = ""
}
