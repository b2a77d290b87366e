package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
)

// How long a write to the journal may take: for a step's report, and for a decision, a hold or an ending.
const (
	briefSave   = 3 * time.Second
	patientSave = 15 * time.Second
)

// save is a write to the journal that is under way.
type save struct {
	future  workflow.Future
	timeout time.Duration
	// moves is the count of the state that it writes.
	moves int
}

func (e *execution) maySave() bool { return e.state.Lease.Epoch > 0 && !e.exit.isLost() }

// startSave uses a local activity, which adds one event to history and no round trip to Temporal.
func (e *execution) startSave(ctx workflow.Context, timeout time.Duration) save {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary:                "journal",
		ScheduleToCloseTimeout: timeout,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumAttempts: 3},
	})
	future := workflow.ExecuteLocalActivity(ctx, run.ActivitySave, e.task(""))
	return save{future: future, timeout: timeout, moves: e.state.Moves}
}

// finishSave waits for the write. If that has ended the run, it writes the ending too.
func (e *execution) finishSave(ctx workflow.Context, saving save) error {
	var outcome run.Outcome
	if err := saving.future.Get(ctx, &outcome); err != nil {
		flow.LogDropped(e.logger(ctx), "writing the journal", err)
		return err
	}
	if ended := e.takeSaveOutcome(saving, outcome); !ended || !e.maySave() {
		return nil
	}
	e.state.Touch(flow.Now(ctx))
	return e.finishSave(ctx, e.startSave(ctx, saving.timeout))
}

// takeSaveOutcome takes in what a write has found out, and reports whether that has ended the run.
func (e *execution) takeSaveOutcome(saving save, outcome run.Outcome) (ended bool) {
	e.inbox.addJournaled(outcome.Inbox...)
	e.state.Warn(outcome.Warnings...)
	switch {
	case outcome.Result == run.Lost:
		e.lose(outcome.Detail)
	// Ignore the conflict if a later save of this execution has caused it.
	case outcome.Result == run.Behind && saving.moves == e.state.Moves:
		e.lose(outcome.Detail)
	// A step in flight finds out for itself, and must not come back to a run that has ended.
	case outcome.Result == run.Overtaken && e.state.Phase.Held():
		e.state.Overtake(outcome.Evidence.Cause().Message)
		return true
	}
	return false
}

// lateSave is a write that continues until the cluster is back.
type lateSave struct {
	save
	cancel workflow.CancelFunc
}

// saveLate uses an ordinary activity, whose retries add nothing to history however long the cluster is away.
func (e *execution) saveLate(ctx workflow.Context) {
	saveCtx, cancel := workflow.WithCancel(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:                "journal, once the cluster is back",
		StartToCloseTimeout:    time.Minute,
		ScheduleToCloseTimeout: 30 * 24 * time.Hour,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 10 * time.Second},
	}))
	future := workflow.ExecuteActivity(saveCtx, run.ActivitySave, e.task(""))
	mine := &lateSave{save: save{future: future, moves: e.state.Moves}, cancel: cancel}
	e.published.lateSave = mine
	workflow.Go(ctx, func(ctx workflow.Context) {
		var outcome run.Outcome
		err := future.Get(ctx, &outcome)
		if e.published.lateSave != mine { // a later write has replaced it
			return
		}
		e.published.lateSave = nil
		flow.LogDropped(e.logger(ctx), "writing the journal late", err)
		if ended := e.takeSaveOutcome(mine.save, outcome); ended {
			flow.Until(ctx, e.publish(ctx).IsReady)
		}
		e.show(ctx)
	})
}

func (e *execution) cancelLateSave() {
	if late := e.published.lateSave; late != nil {
		late.cancel()
		e.published.lateSave = nil
	}
}
