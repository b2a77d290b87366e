package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/release"
)

// Begin starts the current step and returns it. It returns false if the step is a gate that now holds the run, or that is already passed.
func (s *State) Begin(now time.Time) (Step, bool) {
	step := s.Current()
	approved := s.Approved == s.Plan.Fingerprint
	switch {
	case step.Kind == KindApproval && approved:
		step.State = release.StepDone
	case step.Kind == KindApproval:
		s.Evidence = Because(ReasonApproval, "the plan needs approval: "+s.Plan.Summary)
		s.hold(step, release.AwaitingApproval, now)
	case step.Kind == KindPrune && len(s.Plan.Data) > 0 && !approved && !s.Options.ApproveDeletions && !s.KeepData:
		s.Evidence = Because(ReasonApproval, "deleting "+text.List(s.Plan.Data, 5)+" destroys data, and needs approval")
		s.Evidence.Causes[0].Hint = "approve deletes them; skip keeps them and deletes the rest"
		s.hold(step, release.AwaitingApproval, now)
	default:
		step.State, step.Detail = release.StepRunning, ""
		step.Attempts++
		return *step, true
	}
	return *step, false
}

// Observe takes in a running step's report, and says whether it changed the state.
func (s *State) Observe(progress Progress) bool {
	step := s.running(progress.Step, progress.Attempt)
	if step == nil {
		return false
	}
	step.State, s.Phase = release.StepRunning, release.Running
	if progress.Retrying {
		step.State, s.Phase = release.StepRetrying, release.Retrying
	}
	step.Detail = progress.Detail
	if len(s.Late) == 0 {
		s.Evidence = progress.Evidence
	}
	return true
}

// Expire takes in the timeout signal. An activity that is retried may send it twice.
func (s *State) Expire(timeout Timeout) {
	if s.running(timeout.Step, timeout.Attempt) != nil && len(s.Late) == 0 {
		s.Evidence.Events = timeout.Events
	}
}

func (s *State) running(id string, attempt int) *Step {
	return s.find(func(step Step) bool {
		return step.ID == id && step.Attempts == attempt && (step.State == release.StepRunning || step.State == release.StepRetrying)
	})
}

// Conclude takes in the outcome of a step. No verdict leads to a rollback: the worst one holds the run.
func (s *State) Conclude(id string, outcome Outcome, now time.Time) {
	step := s.Step(id)
	step.Detail = cmp.Or(outcome.Detail, step.Detail)
	s.Phase, s.DeletePods = release.Running, nil
	s.Warn(outcome.Warnings...)
	if outcome.Verdict == TimedOut {
		outcome.Evidence.Events = s.Evidence.Events // they came with the timeout signal
	}
	switch verdict := outcome.Verdict; {
	case verdict == Done:
		s.complete(step, outcome)
	case verdict == Stopped:
		step.State = release.StepPending
		return
	case verdict == Rejected && s.RecordUID == "":
		s.Evidence = outcome.Evidence
		s.end(release.Refused)
	case verdict == Overtaken:
		s.Evidence = outcome.Evidence
		s.end(release.Superseded)
	case (verdict == Failing || verdict == TimedOut) && step.Kind == KindWait:
		s.fallBehind(step, outcome)
	default:
		s.Evidence, s.Late = outcome.Evidence, append(s.Late, outcome.Late...)
		s.hold(step, release.Paused, now)
	}
	if s.Phase == release.Running {
		s.afterWaves(now)
	}
}

func (s *State) complete(step *Step, outcome Outcome) {
	step.State, step.Detail = release.StepDone, outcome.Detail
	if len(s.Late) == 0 {
		s.Evidence = Evidence{}
	}
	switch step.Kind {
	case KindClaim:
		before := s.Decisions // made while the claim itself was held
		*s = outcome.Claimed.Snapshot()
		s.Steps[0].State, s.Steps[0].Attempts, s.Decisions = release.StepDone, s.Steps[0].Attempts+1, append(s.Decisions, before...)
		if s.Phase == release.Retrying {
			s.Phase = release.Running
		}
	case KindPrepare:
		s.Input = cmp.Or(outcome.Input, s.Input)
		s.adopt(*outcome.Plan, "")
		for i := range s.Steps {
			s.Steps[i].Try = 0
		}
	case KindRecord:
		s.RecordUID = outcome.RecordUID
	case KindFinish:
		s.Phase = release.Succeeded
	}
}

// fallBehind notes late objects without holding yet, so that later waves can apply what does not depend on them.
func (s *State) fallBehind(step *Step, outcome Outcome) {
	if len(s.Late) == 0 {
		s.Evidence = outcome.Evidence
	} else {
		s.Evidence.Causes = slices.Concat(s.Evidence.Causes, outcome.Evidence.Causes)
	}
	s.Late = slices.Concat(s.Late, outcome.Late)
	step.State = release.StepHeld
	if outcome.Verdict == TimedOut && s.Options.ContinueOnTimeout {
		step.State = release.StepSkipped
	}
}

// afterWaves acts on late objects once the last wave is over.
func (s *State) afterWaves(now time.Time) {
	if next := s.Current(); len(s.Late) == 0 || next == nil || next.inWaves() {
		return
	}
	if held := s.find(func(step Step) bool { return step.State == release.StepHeld }); held != nil {
		s.hold(held, release.Paused, now)
	} else if prune := s.Step("prune"); prune != nil {
		prune.State, prune.Detail = release.StepSkipped, "old objects stay while new ones are late"
	}
}

// Interrupt holds a run that has no step in flight, because its execution is going away.
func (s *State) Interrupt(why string, now time.Time) {
	if step := s.Current(); step != nil && s.Hold == nil && !s.Phase.Ended() {
		s.pause(step, release.Cause{Reason: ReasonInterrupted, Message: why}, now)
	}
}

// pause holds the run for a cause from outside, and keeps what was known of any trouble.
func (s *State) pause(step *Step, cause release.Cause, now time.Time) {
	s.Evidence.Causes = slices.Concat([]release.Cause{cause}, s.Evidence.Causes)
	s.hold(step, release.Paused, now)
}

// Overtake ends a run whose release has moved on without it.
func (s *State) Overtake(why string) {
	s.Evidence = Because(ReasonOvertaken, why)
	s.end(release.Superseded)
}

func (s *State) hold(step *Step, phase release.Phase, now time.Time) {
	s.Holds++
	step.State, s.Phase = release.StepHeld, phase
	s.Hold = &release.Hold{ID: fmt.Sprintf("%.8s-%d", s.ID, s.Holds), Step: step.ID, Since: now, Choices: s.choices(*step)}
}

func (s *State) choices(step Step) []release.Action {
	var choices []release.Action
	offer := func(action release.Action, when bool) {
		if when {
			choices = append(choices, action)
		}
	}
	gate := s.Phase == release.AwaitingApproval
	rendered := s.Operation == release.Install || s.Operation == release.Upgrade
	essential := slices.Contains([]Kind{KindClaim, KindPrepare, KindApproval, KindRecord, KindFinish}, step.Kind)
	offer(release.ActionApprove, gate)
	offer(release.ActionRetry, !gate)
	offer(release.ActionSkip, !essential)
	offer(release.ActionFix, rendered && step.Kind != KindClaim && step.Kind != KindFinish)
	offer(release.ActionRollback, s.LastGood > 0 && s.RecordUID != "")
	offer(release.ActionAbort, true)
	return choices
}

func (s *State) end(phase release.Phase) {
	s.Phase, s.Hold = phase, nil
	for i, step := range s.Steps {
		if step.State == release.StepRunning || step.State == release.StepRetrying {
			s.Steps[i].State = release.StepPending
		}
	}
}
