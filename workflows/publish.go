package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
)

const (
	briefSave   = 3 * time.Second
	patientSave = 15 * time.Second

	unjournaled = "the cluster cannot be written to, so this is known only to Temporal; it is journaled as soon as it can be"
)

type lateSave struct{ cancel workflow.CancelFunc }

func (e *execution) isJournaled() bool { return e.state.Claim.Epoch > 0 && e.lateSave == nil }

// publish journals the state and then shows it. If the cluster cannot be reached, it shows the state with a warning,
// and the write goes on behind.
func (e *execution) publish(ctx workflow.Context) {
	e.state.Touch(now(ctx))
	e.publishes++
	turn := e.publishes
	err := e.saveNow(ctx, patientSave)
	if turn != e.publishes {
		return // a later publish is under way, and shows what it has journaled
	}
	if e.lateSave != nil {
		e.lateSave.cancel()
		e.lateSave = nil
	}
	if err != nil && !e.state.Phase.Moving() {
		e.saveLate(ctx)
	}
	e.show(ctx)
	e.tellFleet(ctx)
}

// saveNow uses a local activity, which adds one event to history and no round trip to Temporal.
func (e *execution) saveNow(ctx workflow.Context, patience time.Duration) error {
	var outcome run.Outcome
	if e.state.Claim.Epoch == 0 || e.hasLost() {
		return nil
	}
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary: "journal", ScheduleToCloseTimeout: patience,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumAttempts: 3},
	})
	saved := e.state.Snapshot()
	err := workflow.ExecuteLocalActivity(ctx, run.ActivitySave, saved).Get(ctx, &outcome)
	if e.heed(ctx, saved, outcome) {
		e.state.Touch(now(ctx))
		return e.saveNow(ctx, patience)
	}
	return err
}

// heed takes in what the write of a state has found out, and reports whether that ended the run.
func (e *execution) heed(ctx workflow.Context, saved run.State, outcome run.Outcome) (ended bool) {
	// A save that the execution's own later moves have overtaken means nothing.
	if outcome.Verdict == run.Lost || outcome.Verdict == run.Behind && saved.Moves == e.state.Moves {
		e.lose(outcome.Detail)
	}
	e.receiveAll(ctx, outcome.Requests)
	// A step in flight finds out for itself, and must not come back to a run that has ended.
	ended = outcome.Verdict == run.Overtaken && e.state.Phase.Held()
	if ended {
		e.state.Overtake(outcome.Evidence.Cause().Message)
	}
	return ended
}

// saveLate uses an ordinary activity, whose retries add nothing to history however long the cluster is away.
func (e *execution) saveLate(ctx workflow.Context) {
	saveCtx, cancel := workflow.WithCancel(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: "journal, once the cluster is back", StartToCloseTimeout: time.Minute, ScheduleToCloseTimeout: 30 * 24 * time.Hour,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 10 * time.Second},
	}))
	mine := &lateSave{cancel}
	e.lateSave = mine
	saved := e.state.Snapshot()
	saving := workflow.ExecuteActivity(saveCtx, run.ActivitySave, saved)
	workflow.Go(ctx, func(ctx workflow.Context) {
		var outcome run.Outcome
		err := saving.Get(ctx, &outcome)
		if e.lateSave != mine {
			return
		}
		e.lateSave = nil
		if err == nil && e.heed(ctx, saved, outcome) {
			e.publish(ctx)
		}
		e.show(ctx)
	})
}

// show updates the status query, and the run's page in the web UI.
func (e *execution) show(ctx workflow.Context) {
	e.shown = e.state.Status()
	if e.lateSave != nil {
		e.shown.Warnings = append(slices.Clone(e.shown.Warnings), unjournaled)
	}
	workflow.SetCurrentDetails(ctx, details(e.shown))
	var updates []temporal.SearchAttributeUpdate
	present := workflow.GetTypedSearchAttributes(ctx)
	for i, value := range []string{e.state.Release, e.state.Namespace, e.request.Start.Cluster, string(e.state.Phase)} {
		key := temporal.NewSearchAttributeKeyKeyword(run.Attributes()[i])
		if known, _ := present.GetKeyword(key); known != value && value != "" {
			updates = append(updates, key.ValueSet(value))
		}
	}
	if len(updates) > 0 {
		_ = workflow.UpsertTypedSearchAttributes(ctx, updates...) // it fails only for a value of the wrong type
	}
}

// tellFleet reports a change of phase, so that a fleet never polls its members.
func (e *execution) tellFleet(ctx workflow.Context) {
	report := e.state.Report()
	gist := func(r run.Report) string { return fmt.Sprint(r.Phase, r.Hold, r.File, r.Fixes) }
	if e.state.Fleet != nil && e.state.Fleet.Watcher != "" && !e.hasLost() && gist(report) != gist(e.reported) {
		e.reported = report
		_ = workflow.SignalExternalWorkflow(ctx, e.state.Fleet.Watcher, "", run.SignalMember, report).Get(ctx, nil) // the fleet may have ended
	}
}
