package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Begin starts the current step and returns it. started is false if the step needs no activity: it has nothing to
// do, or is a gate that is already passed, or one that now holds the run.
func (s *State) Begin(now time.Time) (_ Step, started bool) {
	s.Moves++
	step := s.Current()
	step.noteStart(now)
	approved := s.Approved == s.Plan.Fingerprint
	dataDecided := approved || s.DeletionsAreApproved() || s.KeepData
	switch {
	case step.Kind == KindApproval && approved, step.Kind == KindFreeze:
		step.State = release.StepDone
		step.noteEnd(now)
	case s.hasNothingToDo(*step):
		step.State = release.StepDone
		step.Detail = NothingAwaited
		step.Attempts++
		step.noteEnd(now)
		s.Settled = true
	case step.Kind == KindApproval:
		s.Evidence = s.Plan.whyApproval()
		s.hold(step, release.AwaitingApproval, now)
	case step.Kind == KindPrune && len(s.Plan.Data) > 0 && !dataDecided:
		s.Evidence = Because(ReasonApproval, "deleting "+text.List(s.Plan.Data, 5)+" destroys data, and needs approval")
		s.Evidence.Causes[0].Hint = "approve deletes them; skip keeps them and deletes the rest"
		s.hold(step, release.AwaitingApproval, now)
	default:
		step.State = release.StepRunning
		step.Detail = ""
		step.Attempts++
		started = true
	}
	return *step, started
}

// Observe takes in a running step's report, and says whether it changed the state.
func (s *State) Observe(progress Progress) bool {
	step := s.running(progress.Step, progress.Attempt)
	if step == nil {
		return false
	}
	step.State = release.StepRunning
	s.Phase = release.Running
	if progress.Retrying {
		step.State = release.StepRetrying
		s.Phase = release.Retrying
	}
	step.Detail = progress.Detail
	if !s.Objects.anyLate() {
		s.Evidence = progress.Evidence
	}
	return true
}

// Expire takes in the timeout signal. An activity that is retried may send it twice.
func (s *State) Expire(timeout Timeout) {
	if s.running(timeout.Step, timeout.Attempt) != nil && !s.Objects.anyLate() {
		s.Evidence.Events = timeout.Events
	}
}

// running finds the step if that very attempt at it is in flight. A report can come after its step has ended.
func (s *State) running(id string, attempt int) *Step {
	return s.find(func(step Step) bool { return step.ID == id && step.Attempts == attempt && step.inFlight() })
}

// Conclude takes in the outcome of a step. No result leads to a rollback: the worst one holds the run.
func (s *State) Conclude(id string, outcome Outcome, now time.Time) {
	step := s.Step(id)
	s.Phase = release.Running
	s.noteFindings(step, outcome)
	if outcome.Result == TimedOut {
		outcome.Evidence.Events = s.Evidence.Events // they came with the timeout signal
	}
	if !outcome.Result.GaveWay() {
		step.noteEnd(now)
	}
	s.followResult(step, outcome, now)
	if s.Phase == release.Running && !outcome.Result.GaveWay() {
		s.afterWaves(now)
	}
	s.Moves++ // last, since a claim brings the journal's count
}

// noteFindings keeps what a step has found out, whatever its result.
func (s *State) noteFindings(step *Step, outcome Outcome) {
	step.Detail = cmp.Or(outcome.Detail, step.Detail)
	step.Kept = step.Kept || outcome.HookKept
	s.Settled = s.Settled || outcome.Settled
	handled := func(pod string) bool { return slices.Contains(outcome.PodsHandled, pod) }
	s.DeletePods = without(s.DeletePods, handled)
	s.Warn(outcome.Warnings...)
	s.Plan.Policy = cmp.Or(outcome.Policy, s.Plan.Policy)
	if step.judgesObjects() && !step.Recheck && !outcome.Result.GaveWay() {
		step.Unchecked = outcome.Unchecked
	}
}

func (s *State) followResult(step *Step, outcome Outcome, now time.Time) {
	switch result := outcome.Result; {
	case result == Done:
		s.complete(step, outcome)
		for _, id := range outcome.AlsoDone {
			s.Step(id).doneBeside(*step, now)
		}
	case result == Stopped:
		step.State = release.StepPending
	case result == Declined:
		step.State = release.StepPending
		step.Attempts--
	case result == Frozen:
		s.waitForFreeze(step, outcome.Evidence, now)
	case result == PlanAgain:
		step.State = release.StepPending
		s.Step("prepare").State = release.StepPending
	case result == CompareAgain, result == Compared:
		s.afterComparison(step, result)
	case result == Rejected && s.RecordUID == "":
		s.Evidence = outcome.Evidence
		s.end(release.Refused)
	case result == Overtaken:
		s.Evidence = outcome.Evidence
		s.end(release.Superseded)
	case (result == Failing || result == TimedOut) && step.Kind == KindWait:
		s.noteLate(step, outcome)
	case outcome.Evidence.ErrorCode == CodeLosesData:
		s.Evidence = outcome.Evidence
		s.Objects = s.Objects.With(NotWritten, step.ID, outcome.Refused)
		s.hold(step, release.AwaitingApproval, now)
	default:
		s.Evidence = outcome.Evidence
		s.Objects = s.Objects.With(NotWritten, step.ID, outcome.Refused).With(Failed, step.ID, outcome.Late)
		s.hold(step, release.Paused, now)
	}
}

func (s *State) complete(step *Step, outcome Outcome) {
	step.State = release.StepDone
	step.Detail = outcome.Detail
	if !s.Objects.anyLate() {
		s.Evidence = Evidence{}
	}
	switch step.Kind {
	case KindClaim:
		s.takeOver(*outcome.Claimed)
	case KindPrepare:
		s.Input = cmp.Or(outcome.Input, s.Input)
		s.Plan = *outcome.Plan
		s.Steps = s.stepsFor(s.Plan, s.Options)
		for i := range s.Steps {
			s.Steps[i].Retries = 0
		}
		s.takeEarlierApproval()
	case KindRecord:
		s.RecordUID = outcome.RecordUID
		s.Override = nil
	case KindApply:
		wasWithheldHere := func(o Object) bool { return o.Outcome == Withheld && o.Step == step.ID }
		s.Objects = without(s.Objects, wasWithheldHere).With(Withheld, step.ID, outcome.Withheld)
		step.Applied = len(s.Objects.At(step.ID).Having(Withheld, WriteSkipped)) == 0
	case KindWait:
		if step.Partial {
			step.State = release.StepSkipped
			skipped := object.Labels(s.Objects.Having(WaitSkipped), s.Namespace)
			step.Detail = text.List(skipped, 3) + "; otherwise " + outcome.Detail
		}
	case KindFinish:
		s.Phase = release.Succeeded
	}
}

// takeOver continues from the journal's state.
func (s *State) takeOver(journaled State) {
	beforeClaim := *s
	*s = journaled.Snapshot()
	s.Decisions = append(s.Decisions, beforeClaim.Decisions...) // the claim itself may have been held
	claim := &s.Steps[0]
	claim.State = release.StepDone
	claim.Attempts++
	if claim.StartedAt.IsZero() {
		claim.keepTimesOf(beforeClaim.Steps[0])
	}
	if s.Phase == release.Retrying {
		s.Phase = release.Running
	}
}

// noteLate notes late objects without holding yet, so that later waves can apply what does not depend on them.
func (s *State) noteLate(step *Step, outcome Outcome) {
	if !s.Objects.anyLate() {
		s.Evidence = outcome.Evidence
	} else {
		s.Evidence.Causes = slices.Concat(s.Evidence.Causes, outcome.Evidence.Causes)
	}
	s.Objects = s.Objects.With(NotReady, step.ID, outcome.Late)
	step.State = release.StepHeld
	if outcome.Result == TimedOut && s.Options.ContinueOnTimeout {
		step.State = release.StepSkipped
	}
}

// afterWaves acts on late objects once the last wave is over.
func (s *State) afterWaves(now time.Time) {
	next := s.Current()
	if !s.Objects.anyLate() || next == nil || next.inWaves() {
		return
	}
	if held := s.find(func(step Step) bool { return step.State == release.StepHeld }); held != nil {
		s.hold(held, release.Paused, now)
		return
	}
	if prune := s.Step("prune"); prune != nil { // the run goes on past a timeout
		prune.State = release.StepSkipped
		prune.Detail = "old objects are kept while new ones are not ready"
	}
}
