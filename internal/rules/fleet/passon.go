package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// passOn gives a retry, skip, approval, pause or abort to each of the chosen members that it fits.
// A retry for everyone also ends the fleet's own pause.
func (s *State) passOn(c Command, chosen []int, now time.Time) error {
	passedOn := []release.Action{
		release.ActionRetry, release.ActionSkip, release.ActionApprove, release.ActionPause, release.ActionAbort,
	}
	if !slices.Contains(passedOn, c.Action) {
		return fmt.Errorf("%.40q is not a decision", c.Action)
	}
	hadEffect := false
	if c.Action == release.ActionRetry && c.isForEveryone() && (s.isPaused() || s.OnlyToDecide) {
		s.on(resumed)
		hadEffect = true
	}
	for _, i := range chosen {
		m := &s.Members[i]
		answered := m.hasGoneBad() && m.hasDesiredInput() && s.answerGoneBad(m, c.Action, now)
		if answered || !s.HasFirstFormat() && m.rejoinsItsWave(c) || m.take(c) {
			hadEffect = true
		}
	}
	switch {
	case hadEffect:
		return nil
	case !c.isForEveryone():
		return fmt.Errorf("%s fits none of those members as they stand; see belay fleet status", c.Action)
	case s.isPaused():
		return fmt.Errorf("the fleet is %s; retry ends that", s.PausedBy)
	default:
		return fmt.Errorf("%s fits neither the fleet nor any member as they stand; see belay fleet status", c.Action)
	}
}

// rejoinsItsWave takes in a member that was left out before its turn, if a retry names it. It passes no gate by that.
func (m *Member) rejoinsItsWave(c Command) bool {
	if c.Action != release.ActionRetry || m.Goal != GoalNone || len(c.Only) == 0 {
		return false
	}
	back := *m
	back.on(takenIn)
	back.Outcome = ""
	if back.LastSent == back.desiredInput() || back.hasDesiredInput() {
		return false
	}
	*m = back
	return true
}

// take acts on the command, and reports whether it fits the member.
func (m *Member) take(c Command) (fits bool) {
	if c.Action == release.ActionRetry && m.needsNewRun(c) {
		m.on(retryAsked)
		return true
	}
	if c.Action == release.ActionAbort && m.State() != Done {
		m.on(leftOut)
		m.Outcome = "left out"
		fits = true
	}
	if m.runTakes(c.Action) {
		m.PendingDecision = &run.Command{ID: c.ID, Action: c.Action, Answer: c.Answer, Confirmed: c.Confirmed}
		m.PendingDecision.Hold = m.Seen.Hold
		fits = true
	}
	return fits
}

// needsNewRun reports whether a retry must give the member its input again, since it has no run with that to retry.
// One that was left out comes back only if it is named.
func (m *Member) needsNewRun(retry Command) bool {
	if m.Goal == GoalNone {
		return len(retry.Only) > 0
	}
	return m.State() == Held && !m.hasDesiredInput()
}

// runTakes reports whether the member has an open run of the fleet's that the action fits.
func (m *Member) runTakes(action release.Action) bool {
	if !m.hasFleetRun() {
		return false
	}
	switch action {
	case release.ActionRetry:
		return m.Seen.Phase == release.Paused && m.Goal != GoalNone
	case release.ActionSkip:
		return m.Seen.Phase == release.Paused
	case release.ActionApprove:
		return m.Seen.Phase == release.AwaitingApproval
	case release.ActionPause:
		return m.Seen.Phase.Moving()
	default:
		return !m.Seen.Phase.Ended()
	}
}
