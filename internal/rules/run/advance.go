package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Begin starts the current step and returns it. It returns false if the step is a gate that now holds the run, or that is already passed.
func (s *State) Begin(now time.Time) (Step, bool) {
	s.Moves++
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
	defer func() { s.Moves++ }() // last, since a claim brings the journal's count
	step := s.Step(id)
	step.Detail = cmp.Or(outcome.Detail, step.Detail)
	step.Kept = step.Kept || outcome.HookKept
	s.Settled = s.Settled || outcome.Settled
	s.Phase = release.Running
	s.DeletePods = slices.DeleteFunc(slices.Clone(s.DeletePods), func(pod string) bool { return slices.Contains(outcome.PodsHandled, pod) })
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
	case verdict == Declined:
		step.State = release.StepPending
		step.Attempts--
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
		s.Evidence, s.Late = outcome.Evidence, slices.Concat(s.Late, outcome.Late)
		s.Failed = slices.Concat(outcome.Late, outcome.Refused)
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
		s.takeOver(*outcome.Claimed)
	case KindPrepare:
		s.Input = cmp.Or(outcome.Input, s.Input)
		s.Plan, s.Steps = *outcome.Plan, s.stepsFor(*outcome.Plan)
		for i := range s.Steps {
			s.Steps[i].Try = 0
		}
	case KindRecord:
		s.RecordUID = outcome.RecordUID
	case KindApply:
		step.Withheld = outcome.Withheld
	case KindWait:
		if step.Partial {
			step.State = release.StepSkipped
			step.Detail = text.List(object.Labels(s.Accepted, s.Namespace), 3) + "; otherwise " + outcome.Detail
		}
	case KindFinish:
		s.Phase = release.Succeeded
	}
}

// takeOver goes on from the journal's state, under the execution's own rules.
func (s *State) takeOver(journaled State) {
	decided, rules := s.Decisions, s.Claim.Rules // the claim itself may have been held
	*s = journaled.Snapshot()
	s.Decisions, s.Claim.Rules = append(s.Decisions, decided...), rules
	s.Steps[0].State = release.StepDone
	s.Steps[0].Attempts++
	if s.Phase == release.Retrying {
		s.Phase = release.Running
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
		s.Moves++
		s.pause(step, Because(ReasonInterrupted, why), now)
	}
}

// pause holds the run for a cause from outside, and keeps what was known of any trouble.
func (s *State) pause(step *Step, why Evidence, now time.Time) {
	s.Evidence.Causes = slices.Concat(why.Causes, s.Evidence.Causes)
	s.Evidence.Fault, s.Evidence.InInput = why.Fault, false
	s.hold(step, release.Paused, now)
}

// Overtake ends a run whose release has moved on without it.
func (s *State) Overtake(why string) {
	s.Moves++
	s.Evidence = Because(ReasonOvertaken, why)
	s.end(release.Superseded)
}

func (s *State) hold(step *Step, phase release.Phase, now time.Time) {
	s.Holds++
	step.State, s.Phase = release.StepHeld, phase
	s.Hold = &release.Hold{ID: fmt.Sprintf("%.8s-%d", s.ID, s.Holds), Step: step.ID, Since: now, Choices: s.choices(*step)}
	if s.Evidence.InInput && slices.Contains(s.Hold.Choices, release.ActionFix) {
		s.Hold.Suggested = release.ActionFix
	}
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
	offer(release.ActionApprove, gate)
	offer(release.ActionRetry, !gate)
	offer(release.ActionSkip, s.canSkip(step))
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
