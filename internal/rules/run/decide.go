package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Decide records and carries out an admitted command, other than a fix. No step may be in flight.
func (s *State) Decide(c Command, now time.Time) {
	s.Record(c, nil, now)
	s.keepOptions(c)
	s.Moves++
	switch c.Action {
	case release.ActionPause:
		if s.Hold == nil {
			s.pause(s.Current(), pausedBy(c.Decision(nil, now), c.Interrupted), now)
		}
	case release.ActionAbort:
		s.end(release.Aborted)
	case release.ActionRollback:
		s.end(release.Aborted)
		s.Successor = s.RollbackFor(c)
	case release.ActionSupersede:
		s.end(release.Superseded)
	case release.ActionApprove:
		s.approve(c)
	case release.ActionSkip:
		s.skip()
	case release.ActionRetry:
		s.retry(c, now)
	}
}

// Fix records and carries out a fix that was prepared well. If it returns an error, the hold is as it was.
func (s *State) Fix(c Command, prepared Outcome, now time.Time) error {
	steps := s.stepsFor(*prepared.Plan, s.ForFix(c).Options)
	if err := s.carryHooksOver(steps, prepared.Hooks, c); err != nil {
		if c.ReplacesInput {
			s.Offered = &c
		}
		return err
	}
	if err := checkReplacedHooks(steps, c.ReplaceObjects); err != nil {
		return err
	}
	s.Record(c, nil, now)
	s.Decisions[len(s.Decisions)-1].Set = prepared.Set
	s.keepOptions(c)
	s.Moves++
	s.Dropped = s.droppedBy(steps)
	plan := *prepared.Plan
	// A fix by someone who cannot read the policy must end neither notBySelf nor the audit.
	plan.Policy.NotBySelf = plan.Policy.NotBySelf || s.Plan.Policy.NotBySelf
	plan.Policy.AuditFor = cmp.Or(plan.Policy.AuditFor, s.Plan.Policy.AuditFor)
	s.noteFormerChart(plan)
	s.Planned = Planned{Input: prepared.Input, Plan: plan, Steps: steps, Approved: s.Approved}
	s.Options.ReplaceObjects = slices.Concat(s.Options.ReplaceObjects, plan.Replaces)
	s.warnOfDroppedHooks(prepared.Hooks)
	s.takeEarlierApproval()
	s.resume()
	return nil
}

// ForFix is the state from which a fix is prepared.
func (s State) ForFix(c Command) State {
	s = s.Snapshot()
	s.keepOptions(c)
	return s
}

// keepOptions keeps what a command says for the rest of the run.
func (s *State) keepOptions(c Command) {
	if c.Options != nil {
		s.Options = replaceOptions(s.Options, *c.Options)
		s.Limits = DefaultLimits()
	}
	s.Limits = s.Limits.With(c.Limits)
	s.Lease.Account = cmp.Or(c.Account, s.Lease.Account)
	s.Lease.Credentials = cmp.Or(c.Credentials, s.Lease.Credentials)
	s.Lease.BySignal = c.BySignal
	s.Via = text.Line(c.Via, 200)
	s.Options.ForceConflicts = s.Options.ForceConflicts || c.ForceConflicts
	s.Options.ReplaceObjects = slices.Concat(s.Options.ReplaceObjects, c.ReplaceObjects)
	s.Options.TakeOwnership = s.Options.TakeOwnership || c.TakeOwnership
	s.Options.PruneFirst = slices.Concat(s.Options.PruneFirst, c.PruneFirst)
	s.Options.NoPreflight = s.Options.NoPreflight || c.NoPreflight
	s.Options.SkipCRDs = s.Options.SkipCRDs || c.SkipCRDs
	s.Options.Verification = VerificationAfter(s.Options.Verification, c.Answer)
	s.withdrawApproval(c.ReplaceObjects)
	if s.Membership != nil && c.Action == release.ActionFix {
		membership := *cmp.Or(c.Membership, s.Membership)
		membership.Amended = membership.Amended || c.Membership == nil
		s.Membership = &membership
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
	evidence.ErrorCode = CodePaused
	return evidence
}

// retry lets the held step be done again, or a run whose owner was lost continue.
func (s *State) retry(c Command, now time.Time) {
	if c.ExpectsNoHold() {
		if s.Hold == nil {
			s.repair(c)
			s.reopen()
		}
		return
	}
	held := s.Step(s.Hold.Step)
	held.Retries++
	if len(c.DeletePods) > 0 {
		s.DeletePods = c.DeletePods
		s.DeletePodsAsked = now
	}
	code := s.Evidence.ErrorCode
	switch {
	case held.Kind == KindHook && (code == CodeTaskFailed || code == CodeOutcomeUnknown):
		held.allowRerun(RerunAfterItEnds) // the person has seen how it ended
	case held.judgesObjects() && (code == CodeTaskFailed || code == CodeMissing):
		s.applyAgain() // a wait cannot bring an object back
	}
	s.repair(c)
	s.resume()
}

// repair reopens the steps that must act on a retry's options.
func (s *State) repair(c Command) {
	needsApply := c.changesApply()
	for _, label := range c.ReplaceObjects {
		if hook := s.nextHookNamed(label); hook != nil {
			hook.allowRerun(RerunNow)
		} else {
			needsApply = true
		}
	}
	if needsApply {
		s.unskip(c.ReplaceObjects)
		s.applyAgain()
	}
}

// applyAgain sends the run back to its first wave.
func (s *State) applyAgain() {
	if first := s.Step("apply"); first != nil {
		first.State = release.StepPending
	}
	for i := range s.Steps {
		s.Steps[i].Recheck = false
	}
	s.verifyAgain()
}

// resume ends the hold.
func (s *State) resume() {
	s.Phase = release.Running
	s.Hold = nil
	s.Offered = nil
	s.reopen()
	s.recheck()
	s.lookForFreezesAgain()
}

// recheck reopens a last wait that had passed, since people change things while a run is held.
func (s *State) recheck() {
	last := s.find(func(step Step) bool { return step.Kind == KindWait && s.IsLastWait(step) })
	if last == nil || s.Objects.anyLate() {
		return
	}
	passedInPart := last.State == release.StepSkipped && last.Partial
	if last.State == release.StepDone || passedInPart {
		last.State = release.StepPending
		last.Recheck = true
	}
}

// reopen makes the held steps pending, and forgets the errors that held them.
func (s *State) reopen() {
	s.Objects = s.Objects.forget(Failed, NotWritten)
	// Objects that the run has continued past, after a timeout, stay not ready.
	if wavesOpen := s.reopenSteps(); wavesOpen || !s.Options.ContinueOnTimeout {
		s.Objects = s.Objects.forget(NotReady)
	}
	if !s.Objects.anyLate() {
		s.Evidence = Evidence{}
	}
}

// reopenSteps makes the held steps pending. So are the waves after the first unfinished one, since they left out what
// depended on late objects. It reports whether any wave is still to do.
func (s *State) reopenSteps() (wavesOpen bool) {
	for i, step := range s.Steps {
		if step.State == release.StepHeld || wavesOpen && step.inWaves() {
			s.Steps[i].State = release.StepPending
		}
		if step.inWaves() && !step.finished() {
			wavesOpen = true
		}
	}
	return wavesOpen
}
