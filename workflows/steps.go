package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
)

const (
	// heartbeatTimeout is what a dead worker costs. A network can stall and a fleet's worker is busy, and neither must pass for death.
	heartbeatTimeout       = 3 * time.Second
	remoteHeartbeatTimeout = 8 * time.Second
	fleetHeartbeatTimeout  = 20 * time.Second
	// unlimited stands in for no limit: a step keeps to --timeout by itself, and ends with a verdict.
	unlimited = 365 * 24 * time.Hour
	// mostDeaths is how many workers may die on one step before it pauses the run.
	mostDeaths = 50
)

func (e *execution) performNextStep(ctx workflow.Context) {
	step, started := e.state.Begin(now(ctx))
	if started {
		e.state.Touch(now(ctx))
		e.show(ctx)
		task := run.Task{State: e.state.Snapshot(), Step: step.ID}
		if step.Kind == run.KindClaim {
			task.Request = &e.request
		}
		outcome := e.tryLocally(ctx, step, task)
		if outcome.Verdict == "" {
			outcome = e.execute(ctx, step.Kind, task)
		}
		if outcome.Verdict == run.Lost {
			e.lose(outcome.Detail)
		}
		if e.hasLost() {
			return
		}
		e.state.Conclude(step.ID, outcome, now(ctx))
		e.claimed = true
		e.receiveAll(ctx, outcome.Requests)
	}
	if !e.state.Phase.Moving() {
		e.publish(ctx)
	}
}

// tryLocally gives the steps that are a request or two one try as a local activity, which costs a fraction of an ordinary one.
// With any trouble there is no verdict.
func (e *execution) tryLocally(ctx workflow.Context, step run.Step, task run.Task) (outcome run.Outcome) {
	if step.Kind != run.KindRecord && (step.Kind != run.KindClaim || !e.request.Start.New) {
		return outcome
	}
	// A workflow task that is done again repeats its local activities, and the save of a decision would then be behind this step's write.
	if len(e.state.Decisions) > 0 && e.state.Claim.Rules > run.FirstRules {
		return outcome
	}
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary: step.ID, ScheduleToCloseTimeout: briefSave, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	_ = workflow.ExecuteLocalActivity(ctx, string(step.Kind), task).Get(ctx, &outcome) // the ordinary activity reports what is wrong
	return outcome
}

// execute runs a step's activity. Trouble in the cluster comes back as a verdict; the retry policy is for workers that die.
func (e *execution) execute(ctx workflow.Context, kind run.Kind, task run.Task) run.Outcome {
	options := workflow.ActivityOptions{
		Summary: text.Markdown(task.Step), StartToCloseTimeout: unlimited, HeartbeatTimeout: heartbeatTimeout, WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumInterval: 2 * time.Second, MaximumAttempts: mostDeaths},
	}
	switch {
	case e.state.Fleet != nil:
		options.HeartbeatTimeout = fleetHeartbeatTimeout
	case e.state.Claim.Remote:
		options.HeartbeatTimeout = remoteHeartbeatTimeout
	}
	stepCtx := workflow.WithActivityOptions(ctx, options)
	// A record that is half written or a claim that is half made has no safe point.
	if kind != run.KindClaim && kind != run.KindRecord && kind != run.KindFinish {
		stepCtx, e.stopStep = workflow.WithCancel(stepCtx)
		defer func() { e.stopStep = func() {} }()
	}
	var outcome run.Outcome
	err := workflow.ExecuteActivity(stepCtx, string(kind), task).Get(ctx, &outcome)
	e.drainTimeouts(ctx)
	switch {
	case err == nil:
		return outcome
	case stepCtx.Err() != nil:
		return run.Outcome{Verdict: run.Stopped}
	}
	return run.Outcome{Verdict: run.Stuck, Evidence: run.Because(run.ReasonInternal, "the step kept failing inside Belay: "+text.Line(err.Error(), 500))}
}

// drainTimeouts takes in the timeout signal, which a step sends before it returns.
func (e *execution) drainTimeouts(ctx workflow.Context) {
	for channel := workflow.GetSignalChannel(ctx, run.SignalTimeout); ; {
		var raw converter.RawValue
		if !channel.ReceiveAsync(&raw) {
			return
		}
		var timeout run.Timeout
		if json.Unmarshal(raw.Payload().GetData(), &timeout) == nil {
			e.state.Expire(timeout)
		}
	}
}

// listenToSteps follows the running step's reports, and journals a change of phase or cause.
func (e *execution) listenToSteps(ctx workflow.Context) {
	workflow.Go(ctx, func(ctx workflow.Context) {
		for channel := workflow.GetSignalChannel(ctx, run.SignalProgress); ; {
			var raw converter.RawValue
			channel.Receive(ctx, &raw)
			var progress run.Progress
			switch {
			case json.Unmarshal(raw.Payload().GetData(), &progress) != nil:
			case progress.Request != nil:
				e.receive(ctx, *progress.Request)
			case e.state.Observe(progress):
				e.state.Touch(now(ctx))
				e.show(ctx)
				// The next step or report writes the state again, so a write that fails here is not repeated.
				workflow.Go(ctx, func(ctx workflow.Context) { _ = e.saveNow(ctx, briefSave) })
			}
		}
	})
}
