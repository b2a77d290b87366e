// Package workflows holds Belay's Temporal workflows. They are deterministic: they order, hold and decide, and do no I/O.
//
// It is exported only because Temporal code is customarily laid out so. Use package worker to run it.
package workflows

import (
	"cmp"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// registry is a worker, a replayer or a test environment.
type registry interface {
	RegisterWorkflowWithOptions(w any, options workflow.RegisterOptions)
}

// Register adds the workflows to a worker.
func Register(registry registry) {
	registry.RegisterWorkflowWithOptions(releaseWorkflow, workflow.RegisterOptions{Name: run.Workflow})
	registry.RegisterWorkflowWithOptions(fleetWorkflow, workflow.RegisterOptions{Name: fleet.Workflow})
}

// releaseWorkflow is one execution of a run: an install, an upgrade, a rollback or an uninstall. It walks the plan,
//
//	claim → prepare → [approval] → record → crds → pre hooks → (apply → wait)… → prune → post hooks → finish
//
// and where a step cannot go on, it holds until a person decides. Nothing here starts a rollback but a person's decision.
func releaseWorkflow(ctx workflow.Context, input json.RawMessage) (release.Status, error) {
	e, ctx, err := newExecution(ctx, input)
	if err != nil {
		return release.Status{}, err
	}
	for e.goesOn() {
		switch {
		case e.decision != nil:
			e.carryOut(ctx)
		case e.state.Hold != nil:
			e.waitForPerson(ctx)
		default:
			e.performNextStep(ctx)
		}
	}
	return e.close(ctx)
}

// execution is the workflow's memory. All of it that matters is state, which the journal also has.
type execution struct {
	request run.Request
	state   run.State
	// shown is what people may see. A hold or an ending gets there only once it is journaled.
	shown release.Status
	// claimed is set once the claim has an outcome, and decisions can be judged.
	claimed bool

	// decision is the one that was admitted and is not yet carried out.
	decision *decision
	// deciding counts the handlers of decisions that have not returned.
	deciding int
	// stopStep asks the step in flight to end at its next safe point.
	stopStep workflow.CancelFunc
	// lateSave is the write to the journal that goes on while the cluster cannot be reached.
	lateSave *lateSave
	// publishes counts the calls of publish, which can overlap.
	publishes int
	reported  run.Report

	// signals counts those that have come from people.
	signals int

	// An execution ends before its run when it has lost, is cancelled, or hands over to a successor.
	whyLost   string
	cancelled bool
	successor *run.Request
}

func newExecution(outer workflow.Context, input json.RawMessage) (*execution, workflow.Context, error) {
	// A cancellation must pause the run, which takes activities, so nothing runs under the context that it cancels.
	ctx, _ := workflow.NewDisconnectedContext(outer)
	e := &execution{stopStep: func() {}}
	if err := workflow.SetQueryHandler(ctx, run.QueryStatus, func() (release.Status, error) { return e.shown, nil }); err != nil {
		return nil, nil, err
	}
	err := decodeStrictly(input, &e.request)
	if err == nil && e.request.Start.JournalUID == "" {
		err = e.request.Validate()
	}
	if err != nil {
		return nil, nil, temporal.NewNonRetryableApplicationError("the input is not valid: "+err.Error(), run.ReasonBadInput, nil)
	}
	ticket, self := e.request.Start, originalRunID(ctx)
	e.state = run.New(self, e.request.Spec, cmp.Or(ticket.By, "someone in Temporal"), now(ctx))
	e.state.Revision, e.state.Fleet = ticket.Revision, ticket.Fleet
	e.state.Claim = run.Claim{
		JournalUID: ticket.JournalUID, WorkflowID: workflow.GetInfo(ctx).WorkflowExecution.ID, Execution: self, Rules: rulesVersion(ctx),
		Credentials: ticket.Credentials, BySignal: ticket.BySignal,
	}
	e.show(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		outer.Done().Receive(ctx, nil)
		e.cancelled = true
		e.stopStep()
	})
	e.listenToSteps(ctx)
	for _, command := range ticket.Signals {
		e.receive(ctx, command)
	}
	return e, ctx, e.listenToPeople(ctx)
}

func now(ctx workflow.Context) time.Time { return workflow.Now(ctx).UTC() }

func (e *execution) goesOn() bool {
	return !e.state.Phase.Ended() && !e.hasLost() && !e.cancelled && e.successor == nil
}

func (e *execution) waitForPerson(ctx workflow.Context) {
	crowded := func() bool {
		return workflow.GetInfo(ctx).GetContinueAsNewSuggested() && e.isJournaled() && e.deciding == 0
	}
	_ = workflow.Await(ctx, func() bool { return e.decision != nil || !e.goesOn() || crowded() || wasReset(ctx) }) // ctx is never cancelled
	switch {
	case wasReset(ctx):
		e.lose(run.WasReset)
	case e.decision == nil && e.goesOn():
		e.handOver()
	}
}

func (e *execution) hasLost() bool { return e.whyLost != "" }

// lose ends the execution, which no longer speaks for its run.
func (e *execution) lose(why string) {
	if !e.hasLost() {
		e.whyLost = cmp.Or(why, errLost.Error())
	}
	e.stopStep()
}

// handOver lets a new execution go on with the held run.
func (e *execution) handOver() {
	e.successor = e.follower(release.Spec{Operation: e.state.Operation})
	e.successor.Start.JournalUID, e.successor.Start.Revision = e.state.Claim.JournalUID, e.state.Revision
}

// follower is the request for the next execution of this workflow.
func (e *execution) follower(spec release.Spec) *run.Request {
	spec.Release, spec.Namespace = e.state.Release, e.state.Namespace
	claim := e.state.Claim
	return &run.Request{Spec: spec, Start: run.StartOptions{Cluster: e.request.Start.Cluster, Credentials: claim.Credentials, BySignal: claim.BySignal}}
}

func (e *execution) close(ctx workflow.Context) (release.Status, error) {
	if e.cancelled && !e.hasLost() && e.state.Hold == nil && !e.state.Phase.Ended() {
		e.state.Interrupt("its workflow was cancelled in Temporal", now(ctx))
		e.publish(ctx)
	}
	e.claimed = true
	if e.decision != nil {
		e.carryOut(ctx) // it is refused
	}
	e.finishDeciding(ctx)
	if wasReset(ctx) {
		e.lose(run.WasReset)
	}
	switch {
	case e.hasLost():
		return release.Status{}, temporal.NewNonRetryableApplicationError(e.whyLost, run.ErrorLost, nil)
	case e.successor != nil:
		return release.Status{}, workflow.NewContinueAsNewError(ctx, run.Workflow, e.successor)
	case !e.state.Phase.Ended():
		return release.Status{}, temporal.NewCanceledError("the run is paused, and any decision resumes it")
	}
	return e.shown, nil
}

// finishDeciding returns once every signal and update that has come is answered, or is in the successor's input.
func (e *execution) finishDeciding(ctx workflow.Context) {
	quiet := func() bool {
		return e.deciding == 0 && workflow.AllHandlersFinished(ctx) && (e.lateSave == nil || e.hasLost())
	}
	for {
		_ = workflow.Await(ctx, quiet) // ctx is never cancelled
		if e.state.Claim.Rules == run.FirstRules && e.successor == nil {
			return
		}
		yield(ctx) // a signal may have come with this very workflow task, and not have been received yet
		if quiet() {
			return
		}
	}
}

// yield lets every other goroutine of the workflow run until it blocks.
func yield(ctx workflow.Context) {
	last, settle := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(workflow.Context) { settle.Set(nil, nil) })
	_ = last.Get(ctx, nil) // it has no error
}
