package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/internal/util/text"
)

const (
	// heartbeatTimeout is what a dead worker costs. A network can stall and a fleet's worker is busy, and neither must
	// pass for death.
	heartbeatTimeout       = 3 * time.Second
	remoteHeartbeatTimeout = 8 * time.Second
	fleetHeartbeatTimeout  = 20 * time.Second
	// unlimited stands in for no limit: a step keeps to --timeout by itself, and ends with a result.
	unlimited = 365 * 24 * time.Hour
	// mostDeaths is how many workers may die on one step before it pauses the run.
	mostDeaths      = 50
	localTryTimeout = 3 * time.Second
)

// performNextStep does one step, and publishes the hold or the ending that it leads to.
func (e *execution) performNextStep(ctx workflow.Context) {
	if step, started := e.state.Begin(flow.Now(ctx)); started {
		outcome := e.runStep(ctx, step)
		if outcome.Result == run.Lost {
			e.lose(outcome.Detail)
		}
		if e.exit.isLost() {
			return
		}
		e.state.Conclude(step.ID, outcome, flow.Now(ctx))
		if step.Kind == run.KindClaim {
			e.afterClaim(ctx)
		}
		e.inbox.addJournaled(outcome.Inbox...)
	}
	if !e.state.Phase.Moving() {
		e.await(ctx, e.publish(ctx).IsReady)
	}
}

// afterClaim follows the step that has read the journal.
func (e *execution) afterClaim(ctx workflow.Context) {
	if e.state.Lease.Epoch > 0 && e.state.Hold != nil {
		e.show(ctx) // other machines have seen this hold in the journal
	}
	if replaced := e.request.Start.Replaces; replaced != nil && replaced.HadStopped {
		e.state.Interrupt(
			"it had stopped when Belay was upgraded, and an outage had kept that from being stored",
			flow.Now(ctx),
		)
	}
	e.bindEarlyArrivals()
}

func (e *execution) task(step string) run.Task {
	return run.Task{Version: run.Version, State: e.state.Snapshot(), Step: step}
}

func (e *execution) runStep(ctx workflow.Context, step run.Step) run.Outcome {
	e.state.Touch(flow.Now(ctx))
	e.show(ctx)
	task := e.task(step.ID)
	if step.Kind == run.KindClaim {
		task.Request = &e.request
	}
	if e.mayTryLocally(step) {
		if outcome, err := e.runLocally(ctx, step, task); err == nil {
			return outcome
		}
		// The ordinary activity meets the same trouble, and reports it.
	}
	return e.runActivity(ctx, step.Kind, task)
}

// mayTryLocally picks the steps that are a request or two. They get one try as a local activity, which costs a fraction
// of an ordinary one.
func (e *execution) mayTryLocally(step run.Step) bool {
	// A workflow task that is done again repeats its local activities, and the save of a decision would then be behind
	// this step's write.
	if len(e.state.Decisions) > 0 {
		return false
	}
	return step.Kind == run.KindRecord || step.Kind == run.KindClaim && e.request.Start.New
}

// onceLocally gives a local activity one short try.
func onceLocally(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary:                summary,
		ScheduleToCloseTimeout: localTryTimeout,
		RetryPolicy:            &temporal.RetryPolicy{MaximumAttempts: 1},
	})
}

func (e *execution) runLocally(ctx workflow.Context, step run.Step, task run.Task) (run.Outcome, error) {
	future := workflow.ExecuteLocalActivity(onceLocally(ctx, step.ID), string(step.Kind), task)
	e.await(ctx, future.IsReady)
	var outcome run.Outcome
	err := future.Get(ctx, &outcome)
	return outcome, err
}

// runActivity runs a step's activity, and asks it to stop at its next safe point if a decision or the execution's end
// calls for that. Trouble in the cluster comes back as a result; the retry policy is for workers that die.
func (e *execution) runActivity(ctx workflow.Context, kind run.Kind, task run.Task) run.Outcome {
	stepCtx, stop := workflow.WithCancel(workflow.WithActivityOptions(ctx, e.activityOptions(task)))
	future := workflow.ExecuteActivity(stepCtx, string(kind), task)
	mustStop := func() bool {
		return hasSafePoints(kind) && (e.inbox.has(admitted) || e.exit.isLost() || e.exit.cancelled)
	}
	e.await(ctx, func() bool { return future.IsReady() || mustStop() })
	if mustStop() {
		stop()
		e.submit(ctx)
		e.await(ctx, future.IsReady)
	}
	var outcome run.Outcome
	err := future.Get(ctx, &outcome)
	e.receiveTimeouts(ctx)
	switch {
	case err == nil:
		return outcome
	case stepCtx.Err() != nil:
		return run.Outcome{Result: run.Stopped}
	default:
		message := "the step kept failing inside Belay: " + text.Line(err.Error(), 500)
		return run.Outcome{Result: run.Stuck, Evidence: run.Because(run.ReasonInternal, message)}
	}
}

// hasSafePoints is false for the steps that would leave a record half written, or a lease half taken.
func hasSafePoints(kind run.Kind) bool {
	return kind != run.KindClaim && kind != run.KindRecord && kind != run.KindFinish
}

func (e *execution) activityOptions(task run.Task) workflow.ActivityOptions {
	options := workflow.ActivityOptions{
		Summary:             text.Markdown(task.Step),
		StartToCloseTimeout: unlimited,
		HeartbeatTimeout:    heartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 100 * time.Millisecond,
			MaximumInterval: 2 * time.Second,
			MaximumAttempts: mostDeaths,
		},
	}
	switch {
	case e.state.Membership != nil:
		options.HeartbeatTimeout = fleetHeartbeatTimeout
	case e.state.Lease.Remote:
		options.HeartbeatTimeout = remoteHeartbeatTimeout
	}
	return options
}
