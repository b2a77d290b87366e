package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/release"
)

const unjournaled = "the cluster cannot be written to, so only Temporal knows this; it will be stored in the cluster " +
	"as soon as possible"

// publication is what the world has been told of the run.
type publication struct {
	// status is what people may see. A hold or an ending gets there only once it is journaled.
	status release.Status
	// report is the last one that the run's fleet was sent.
	report run.Report
	// count tells the latest call of publish from earlier ones, which can still be under way.
	count int
	// lateSave is the write to the journal that continues while the cluster cannot be reached, or nil.
	lateSave *lateSave
}

func (e *execution) isJournaled() bool { return e.state.Lease.Epoch > 0 && e.published.lateSave == nil }

// publish journals the state, then shows it, and then tells the run's fleet. The future is ready after that.
// If the cluster cannot be reached, the state is shown with a warning, and the write continues behind.
func (e *execution) publish(ctx workflow.Context) workflow.Future {
	e.state.Touch(flow.Now(ctx))
	e.published.count++
	mine := e.published.count
	if !e.maySave() {
		e.show(ctx)
		return e.tellFleet(ctx)
	}
	saving := e.startSave(ctx, patientSave)
	published, settable := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := e.finishSave(ctx, saving)
		if mine != e.published.count { // a later publish is under way, and shows what it has journaled
			settable.Set(nil, nil)
			return
		}
		e.cancelLateSave()
		if err != nil && !e.state.Phase.Moving() {
			e.saveLate(ctx)
		}
		e.show(ctx)
		settable.Chain(e.tellFleet(ctx))
	})
	return published
}

// publishProgress shows a step's report at once, and journals it beside the step.
// The next step or report writes the state again, so a write that fails here is not repeated.
func (e *execution) publishProgress(ctx workflow.Context) {
	e.state.Touch(flow.Now(ctx))
	e.show(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		if e.maySave() {
			_ = e.finishSave(ctx, e.startSave(ctx, briefSave)) // it logs its error
		}
	})
}

// show updates the status query, and the run's page and search attributes in the web UI.
func (e *execution) show(ctx workflow.Context) {
	status := e.state.Status()
	if e.published.lateSave != nil {
		status.Warnings = append(status.Warnings, unjournaled)
	}
	e.published.status = status
	e.showPage(ctx, isOpen)
	flow.SetAttributes(ctx, e.logger(ctx), [][2]string{
		{run.AttributeRelease, status.Release},
		{run.AttributeNamespace, status.Namespace},
		{run.AttributeCluster, e.request.Start.Cluster},
		{run.AttributePhase, string(status.Phase)},
	})
}

func (e *execution) showPage(ctx workflow.Context, workflowIs openness) {
	status := e.published.status
	status.Changed = e.state.Evidence.Changed
	workflow.SetCurrentDetails(ctx, runPage(status, workflowIs))
}

// tellFleet reports a change of phase, hold or input, so that a fleet never polls its members.
func (e *execution) tellFleet(ctx workflow.Context) workflow.Future {
	if e.state.Membership == nil || e.state.Membership.Watcher == "" || e.exit.isLost() {
		return alreadyDone(ctx)
	}
	report := e.state.Report()
	last := e.published.report
	sameInput := report.File == last.File && slices.Equal(report.Fixes, last.Fixes)
	if sameInput && report.Phase == last.Phase && report.Hold == last.Hold {
		return alreadyDone(ctx)
	}
	e.published.report = report
	sent := workflow.SignalExternalWorkflow(ctx, e.state.Membership.Watcher, "", run.SignalMember, report)
	workflow.Go(ctx, func(ctx workflow.Context) {
		flow.LogDropped(e.logger(ctx), "reporting to the fleet, which may have ended", sent.Get(ctx, nil))
	})
	return sent
}

// alreadyDone is the future of work that need not be done.
func alreadyDone(ctx workflow.Context) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	settable.Set(nil, nil)
	return future
}
