package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
)

const (
	firstBackOff   = 200 * time.Millisecond
	longestBackOff = 3 * time.Second
	mostCauses     = 30
	// leastTime is what a step has left of its timeout when another worker takes it up, so that it can see how things stand.
	leastTime = 5 * time.Second
)

// step does one step to its verdict. It returns an error only when the worker cannot go on, for Temporal to retry elsewhere or later.
func (a *activities) step(ctx context.Context, task run.Task, do work) (run.Outcome, error) {
	if outcome, final := endOf(checkExecution(ctx, task.State.Claim.Execution)); final {
		return outcome, nil
	}
	s, err := a.open(task)
	if err != nil {
		return s.stuck(run.Stuck, trouble.All(err)), nil
	}
	s.began = timeoutStart(activity.GetInfo(ctx), s.state.Limits.Timeout, time.Now())
	ctx, stop := context.WithCancelCause(ctx)
	defer a.takeTurn(ctx, stop)()
	s.reports = newReporter(ctx, s)
	go s.reports.run(ctx)
	go a.heartbeat(ctx, stop)
	go s.keepAlive(ctx, stop)

	result, err := s.persist(kube.OnThrottle(ctx, s.reports.throttled), do)
	if err == nil {
		err = s.deliver(ctx, result)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if outcome, final := endOf(err); final {
		return outcome, nil
	}
	if temporal.IsCanceledError(err) {
		return run.Outcome{Verdict: run.Stopped}, nil
	} else if isClosed(err) {
		s.holdIfTerminated(context.WithoutCancel(ctx))
	}
	return result.Outcome, err
}

// timeoutStart is when the step began, on this machine's clock. Temporal's two times are both on its own.
func timeoutStart(info activity.Info, timeout time.Duration, now time.Time) time.Time {
	if info.Attempt == 1 {
		return now
	}
	spent := min(info.StartedTime.Sub(info.ScheduledTime), timeout-leastTime)
	return now.Add(-max(spent, 0))
}

// endOf recognises the errors after which an execution must do nothing more.
func endOf(err error) (run.Outcome, bool) {
	_, moved := errors.AsType[overtaken](err)
	switch {
	case errors.Is(err, journal.ErrLost), errors.Is(err, journal.ErrBehind), errors.Is(err, errReset):
		return run.Outcome{Verdict: run.Lost, Detail: err.Error()}, true
	case moved, errors.Is(err, journal.ErrGone), errors.Is(err, record.ErrReplaced):
		return run.Outcome{Verdict: run.Overtaken, Evidence: run.Because(run.ReasonOvertaken, err.Error())}, true
	}
	return run.Outcome{}, false
}

// takeTurn stops an earlier attempt that Temporal has given up on and that is still running here, and waits for it.
func (a *activities) takeTurn(ctx context.Context, stop context.CancelCauseFunc) (done func()) {
	type attempt struct {
		stop context.CancelCauseFunc
		over chan struct{}
	}
	execution, mine := activity.GetInfo(ctx).WorkflowExecution.RunID, &attempt{stop, make(chan struct{})}
	if earlier, found := a.attempts.Swap(execution, mine); found {
		if earlier, ok := earlier.(*attempt); ok {
			earlier.stop(errors.New("a later attempt has begun"))
			<-earlier.over
		}
	}
	return func() {
		stop(nil)
		a.attempts.CompareAndDelete(execution, mine)
		close(mine.over)
	}
}

// persist tries the work until it succeeds, or the reaction to its trouble is to stop.
func (s *session) persist(ctx context.Context, do work) (wait.Result, error) {
	backOff := firstBackOff
	for attempts := 1; ; attempts++ {
		result, err := s.try(ctx, do)
		if _, final := endOf(err); err == nil || final || ctx.Err() != nil || activity.GetInfo(ctx).IsLocalActivity {
			return result, err
		}
		troubles := trouble.All(err)
		for i := range troubles {
			troubles[i].Attempts = attempts
		}
		situation := trouble.Situation{Troubles: troubles, Elapsed: time.Since(s.began), Troubled: time.Since(s.began)}
		reaction := trouble.React(situation, s.state.Limits)
		if reaction == trouble.Refuse {
			return wait.Result{Outcome: s.stuck(run.Rejected, troubles)}, nil
		} else if reaction != trouble.Retry || s.task.Fix != nil && attempts == 3 { // a person is waiting for a fix's answer
			return wait.Result{Outcome: s.stuck(run.Stuck, troubles)}, nil
		}
		s.reports.set(true, "", s.stuck(run.Stuck, troubles).Evidence)
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(min(backOff, s.state.Limits.Timeout-time.Since(s.began))):
		}
		backOff = min(2*backOff, longestBackOff)
	}
}

func (s *session) stuck(verdict run.Verdict, troubles []trouble.Trouble) run.Outcome {
	most := 5
	if verdict == run.Rejected {
		most = mostCauses // all that is wrong with the input is reported together
	}
	return run.Outcome{Verdict: verdict, Evidence: trouble.Explain(troubles, s.mask(), most), Refused: trouble.Refused(troubles)}
}

// deliver sends the parts of a result that do not travel with the outcome: logs to the journal, and a timeout as a signal.
func (s *session) deliver(ctx context.Context, result wait.Result) error {
	gaveWay := result.Verdict == run.Stopped || result.Verdict == run.Declined
	explains := result.Verdict != run.Done && !gaveWay && s.task.Fix == nil && len(s.state.Late) == 0
	if explains && s.journal != nil && len(result.Logs)+len(s.journal.Logs) > 0 && !s.repeatsHook(result) {
		// If the cluster cannot take the logs, the hold is still worth more than they are.
		if err := s.update(ctx, func(j *journal.Journal) { j.Logs = result.Logs }); errors.Is(err, journal.ErrLost) {
			return err
		}
	}
	if result.Verdict != run.TimedOut {
		return nil
	}
	step := s.step()
	return s.reports.signal(ctx, run.SignalTimeout, run.Timeout{
		Step: step.ID, Attempt: step.Attempts, Objects: object.Labels(result.Late, s.state.Namespace), Events: result.Evidence.Events,
	})
}

// repeatsHook reports whether the result is a hook's failure as read back from the journal, which has its logs already.
func (s *session) repeatsHook(result wait.Result) bool {
	return len(result.Logs) == 0 && s.journal.Hooks[s.step().HookKey()].Result == run.HookFailed
}

// keepAlive shows the journal that its owner lives, and brings back what others have left for it.
func (s *session) keepAlive(ctx context.Context, stop context.CancelCauseFunc) {
	owner, store := s.task.State, s.reports.store
	if owner.Claim.Epoch == 0 {
		return
	}
	every(ctx, journal.RenewEvery, func() {
		j, err := store.Update(ctx, owner, func(*journal.Journal) {})
		if _, final := endOf(err); final {
			stop(err)
		} else if err == nil {
			s.reports.forward(ctx, j.Waiting())
		}
	})
}

// holdIfTerminated pauses a run whose workflow was terminated, since no workflow code is left to do it and Helm must not stay locked out.
func (s *session) holdIfTerminated(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, journal.Silence)
	defer cancel()
	execution := s.reports.execution
	described, err := s.temporal.DescribeWorkflowExecution(ctx, execution.ID, execution.RunID)
	if err != nil || described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING || s.state.Claim.Epoch == 0 {
		return
	}
	if j, err := s.store.Read(ctx); err == nil && j.State.Claim.Epoch == s.state.Claim.Epoch {
		j.State.Interrupt("its workflow was terminated in Temporal", time.Now().UTC())
		j.State.Touch(time.Now().UTC())
		_, _ = s.save(ctx, j.State) // failing that, the run shows as "owner lost"
	}
}
