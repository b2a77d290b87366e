package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/release"
)

// Decide records and carries out an admitted command, other than a fix. No step may be in flight.
func (s *State) Decide(c Command, now time.Time) {
	s.Record(c, nil, now)
	s.take(c)
	s.Moves++
	switch c.Action {
	case release.ActionPause:
		if s.Hold == nil {
			s.pause(s.Current(), pausedBy(c.Decision(nil, now), c.Interrupted), now)
		}
	case release.ActionAbort, release.ActionRollback:
		s.end(release.Aborted)
	case release.ActionSupersede:
		s.end(release.Superseded)
	case release.ActionApprove:
		s.Approved = s.Plan.Fingerprint
		s.resume()
	case release.ActionSkip:
		s.skip()
	case release.ActionRetry:
		s.retry(c, now)
	}
}

// Fix records and carries out a fix that was prepared well. If it returns an error, the hold is as it was.
func (s *State) Fix(c Command, prepared Outcome, now time.Time) error {
	steps := s.stepsFor(*prepared.Plan)
	if err := s.carryHooksOver(steps, prepared.Hooks, c); err != nil {
		return err
	}
	if !s.hasFirstRules() {
		if err := checkReplacedHooks(steps, c.ReplaceObjects); err != nil {
			return err
		}
	}
	s.Record(c, nil, now)
	s.take(c)
	s.Moves++
	s.Accepted, s.KeepData, s.DeletePods, s.Warnings = nil, false, nil, nil
	s.Settled = false
	if !s.hasFirstRules() {
		s.Dropped = s.droppedBy(steps)
	}
	for _, dropped := range s.Dropped {
		if progress := prepared.Hooks[dropped.HookKey()]; progress == HookCreated || progress == HookStarted {
			s.Warn("the fix drops the hook " + dropped.ID + ", which may still be running; it is left alone, and not waited for")
		}
	}
	s.Input, s.Plan, s.Steps = prepared.Input, *prepared.Plan, steps
	s.resume()
	return nil
}

// ForFix is the state from which a fix is prepared.
func (s State) ForFix(c Command) State {
	s = s.Snapshot()
	s.take(c)
	return s
}

// take keeps what a command says for the rest of the run.
func (s *State) take(c Command) {
	s.Limits = s.Limits.With(c.Limits)
	s.Claim.Credentials, s.Claim.BySignal = cmp.Or(c.Credentials, s.Claim.Credentials), c.ID == ""
	s.Options.ForceConflicts = s.Options.ForceConflicts || c.ForceConflicts
	s.Options.ReplaceObjects = slices.Concat(s.Options.ReplaceObjects, c.ReplaceObjects)
	if s.Fleet != nil && c.Action == release.ActionFix {
		membership := *cmp.Or(c.Fleet, s.Fleet)
		membership.Amended, s.Fleet = c.Fleet == nil, &membership
	}
}

func pausedBy(decision release.Decision, interrupted bool) Evidence {
	message := "paused by " + decision.By
	if decision.Reason != "" {
		message += ": " + decision.Reason
	}
	if interrupted {
		return Because(ReasonInterrupted, message)
	}
	evidence := Because(ReasonPaused, message)
	evidence.Fault = FaultPaused
	return evidence
}

func (s *State) retry(c Command, now time.Time) {
	if c.Resume != nil { // its sender has seen no hold, and so answers none
		if s.Hold == nil {
			s.repair(c)
			s.reopen()
		}
		return
	}
	held := s.Step(s.Hold.Step)
	held.Try++
	if len(c.DeletePods) > 0 {
		s.DeletePods, s.DeletePodsAsked = c.DeletePods, now
	}
	fault := s.Evidence.Fault
	switch {
	case held.Kind == KindHook && s.hasFirstRules(): // the rise of Try is all that it needs
	case held.Kind == KindHook && (fault == FaultTaskFailed || fault == FaultOutcomeUnknown):
		held.runAgain(RerunAfterItEnds) // the person has seen how it ended
	case held.Kind == KindWait && (fault == FaultTaskFailed || fault == FaultMissing):
		s.applyAgain() // a wait cannot bring an object back
	}
	s.repair(c)
	s.resume()
}

// repair reopens the steps that must act on a retry's --force-conflicts and --replace-object.
func (s *State) repair(c Command) {
	if s.hasFirstRules() {
		s.firstRulesRepair(c)
		return
	}
	needsApply := c.ForceConflicts
	for _, label := range c.ReplaceObjects {
		hook := s.nextHookNamed(label)
		if hook != nil {
			hook.runAgain(RerunNow)
		}
		needsApply = needsApply || hook == nil
	}
	if needsApply {
		s.takeBackIn(c.ReplaceObjects)
		s.applyAgain()
	}
}

func (s *State) applyAgain() {
	if first := s.Step("apply"); first != nil {
		first.State = release.StepPending
	}
	for i := range s.Steps {
		s.Steps[i].Recheck = false
	}
}

// resume ends the hold.
func (s *State) resume() {
	s.Phase, s.Hold = release.Running, nil
	s.reopen()
	s.recheck()
}

// recheck reopens a last wait that had passed, since people change things while a run is held.
func (s *State) recheck() {
	last := s.find(func(step Step) bool { return step.Kind == KindWait && s.IsLastWait(step) })
	if last == nil || s.hasFirstRules() || len(s.Late) > 0 {
		return
	}
	if last.State == release.StepDone || last.State == release.StepSkipped && last.Partial {
		last.State, last.Recheck = release.StepPending, true
	}
}

// reopen makes the held steps pending. So are the waves after the first unfinished one, since they left out what depended on late objects.
func (s *State) reopen() {
	wavesOpen := false
	for i, step := range s.Steps {
		if step.State == release.StepHeld || wavesOpen && step.inWaves() {
			s.Steps[i].State = release.StepPending
		}
		wavesOpen = wavesOpen || step.inWaves() && !step.finished()
	}
	switch {
	case s.hasFirstRules():
		if !s.firstRulesStayLate() {
			s.Late = nil
		}
	case wavesOpen, !s.Options.ContinueOnTimeout:
		s.Late = nil
	default: // what the run went past stays late
		s.Late = slices.DeleteFunc(slices.Clone(s.Late), s.isHook)
	}
	s.Failed = nil
	if len(s.Late) == 0 {
		s.Late, s.Evidence = nil, Evidence{}
	}
}

// isHook reports whether a late object is a hook, whose hold has now been answered.
func (s *State) isHook(ref object.Ref) bool {
	// A journal of the first rules does not say what its step failed on.
	return slices.Contains(s.Failed, ref) || s.find(func(step Step) bool { return step.isHookNamedIn([]string{ref.Label(s.Namespace)}) }) != nil
}

// FollowUp completes a rollback from the run that a person's rollback has ended.
// It goes where that run offered to go, and keeps that run's limits wherever it was given none.
func (s *State) FollowUp(ended State, given release.Limits) {
	s.Target = cmp.Or(s.Target, ended.LastGood)
	s.Limits = ended.Limits.With(given)
	s.Options.HistoryMax = cmp.Or(s.Options.HistoryMax, ended.Options.HistoryMax)
}

// RolledBackBy is the decision that ended the run in order to roll it back, if one did.
func (s *State) RolledBackBy() (release.Decision, bool) {
	for _, decision := range slices.Backward(s.Decisions) {
		if decision.Refused == "" {
			return decision, s.Phase == release.Aborted && decision.Action == release.ActionRollback
		}
	}
	return release.Decision{}, false
}
