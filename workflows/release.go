package workflows

import (
	"cmp"
	"encoding/json"
	"errors"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/release"
)

// releaseWorkflow is one execution of a run: an install, an upgrade, a rollback or an uninstall. It walks the plan,
//
//	claim → prepare → [approval] → record → crds → pre hooks → (apply → wait)… → prune
//	      → post hooks → [tests] → [soak or recheck] → finish
//
// and where a step cannot continue, it holds until a person decides. Nothing here starts a rollback but a person's
// decision.
//
// Decisions arrive in one inbox, by whatever way they come. This loop alone judges them, whenever it waits for
// anything (see await), and carries them out between steps.
func releaseWorkflow(ctx workflow.Context, input json.RawMessage) (release.Status, error) {
	flow.RequireVersion(ctx)
	e, ctx, err := newExecution(ctx, input)
	if err != nil {
		return release.Status{}, err
	}
	for e.goesOn() {
		e.judgeArrivals(ctx)
		switch {
		case e.inbox.has(admitted):
			e.carryOut(ctx, e.inbox.first(admitted))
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
	request   run.Request
	state     run.State
	inbox     inbox
	published publication
	exit      exit
}

// exit says why an execution ends before its run. It is the zero value for as long as it does not.
type exit struct {
	// whyLost is set once the execution no longer speaks for the run.
	whyLost   string
	cancelled bool
	// next is the input of the execution that continues from here.
	next *run.Request
}

func (x exit) isLost() bool { return x.whyLost != "" }

var errLost = errors.New("another execution has taken the run over")

// newExecution also returns the context to run under. A cancellation must pause the run, which takes activities, so
// that context is never cancelled.
func newExecution(cancellable workflow.Context, input json.RawMessage) (*execution, workflow.Context, error) {
	ctx, _ := workflow.NewDisconnectedContext(cancellable)
	e := &execution{}
	status := func() (release.Status, error) { return e.published.status, nil }
	if err := workflow.SetQueryHandler(ctx, run.QueryStatus, status); err != nil {
		return nil, nil, err
	}
	request, err := decodeRequest(input)
	if err != nil {
		message := "the input is not valid: " + err.Error()
		return nil, nil, temporal.NewNonRetryableApplicationError(message, run.ReasonBadInput, nil)
	}
	e.request = request
	e.state = stateBeforeClaim(ctx, request)
	e.show(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		cancellable.Done().Receive(ctx, nil)
		e.exit.cancelled = true
	})
	workflow.Go(ctx, e.listenToSteps)
	for _, signal := range request.Start.Inbox {
		e.inbox.add(signal)
	}
	return e, ctx, e.listenToPeople(ctx)
}

func decodeRequest(input json.RawMessage) (run.Request, error) {
	var request run.Request
	err := json.Unmarshal(input, &request)
	if start := request.Start; start.JournalUID != "" || start.Successor != nil || start.Replaces != nil {
		// No person has typed it.
		return request, err
	}
	if err := flow.DecodeStrictly(input, &request); err != nil {
		return request, err
	}
	if request.Unattended != (release.Unattended{}) {
		return request, errors.New("lockTimeout, decisionTimeout, skipUnchanged and hold need the CLI or the SDK")
	}
	return request, request.Validate()
}

// stateBeforeClaim is all that an execution knows until its claim brings the journal's state.
func stateBeforeClaim(ctx workflow.Context, request run.Request) run.State {
	start := request.Start
	id := flow.OriginalRunID(ctx)
	if start.Replaces != nil { // a run that began as plain JSON has the ID of its first execution
		id = start.Replaces.Execution
	}
	state := run.New(id, request.Spec, cmp.Or(start.By, "someone in Temporal"), flow.Now(ctx))
	state.Revision = start.Revision
	state.Membership = start.Membership
	state.Lease = run.Lease{
		JournalUID:  start.JournalUID,
		WorkflowID:  workflow.GetInfo(ctx).WorkflowExecution.ID,
		Execution:   flow.OriginalRunID(ctx),
		Credentials: start.Credentials,
		Account:     start.Account,
		BySignal:    start.BySignal,
	}
	return state
}

func (e *execution) goesOn() bool { return !e.state.Phase.Ended() && e.exit == exit{} }

// await is how the main loop waits. Meanwhile it judges each command as it arrives, so that none waits for a later
// hold.
func (e *execution) await(ctx workflow.Context, done func() bool) {
	for {
		flow.Until(ctx, func() bool { return done() || e.hasCommandToJudge() })
		e.judgeArrivals(ctx)
		if done() {
			return
		}
	}
}

// waitForPerson returns when there is a decision to carry out, or when the execution is to end.
func (e *execution) waitForPerson(ctx workflow.Context) {
	historyIsLong := func() bool {
		return workflow.GetInfo(ctx).GetContinueAsNewSuggested() && e.isJournaled() && e.inbox.isEmpty()
	}
	e.await(ctx, func() bool { return e.inbox.has(admitted) || !e.goesOn() || historyIsLong() || flow.WasReset(ctx) })
	switch {
	case flow.WasReset(ctx):
		e.lose(run.WasReset)
	case !e.inbox.has(admitted) && e.goesOn():
		e.handOver()
	}
}

// lose ends the execution, which no longer speaks for its run. The first reason stands.
func (e *execution) lose(why string) { e.exit.whyLost = cmp.Or(e.exit.whyLost, why, errLost.Error()) }

// handOver lets a new execution continue with the held run.
func (e *execution) handOver() {
	next := e.nextRequest(e.state.Operation)
	next.Start.JournalUID = e.state.Lease.JournalUID
	next.Start.Revision = e.state.Revision
	e.exit.next = next
}

// continueAsRollback lets a new execution open the rollback that the journal now names.
func (e *execution) continueAsRollback() {
	next := e.nextRequest(release.Rollback)
	next.Start.Successor = e.state.Successor
	next.Start.By = e.state.Successor.By.Name
	next.Start.Membership = e.state.Successor.Membership
	e.exit.next = next
}

func (e *execution) nextRequest(operation release.Operation) *run.Request {
	return &run.Request{
		Spec: release.Spec{Operation: operation, Release: e.state.Release, Namespace: e.state.Namespace},
		Start: run.StartOptions{
			Cluster:     e.request.Start.Cluster,
			Credentials: e.state.Lease.Credentials,
			Account:     e.state.Lease.Account,
			BySignal:    e.state.Lease.BySignal,
		},
	}
}

// close answers all that is still in the inbox, and gives the workflow's result.
func (e *execution) close(ctx workflow.Context) (release.Status, error) {
	if e.exit.cancelled && !e.exit.isLost() && e.state.Phase.Moving() {
		e.state.Interrupt("its workflow was cancelled in Temporal", flow.Now(ctx))
		e.await(ctx, e.publish(ctx).IsReady)
	}
	if entry := e.inbox.first(admitted); entry != nil {
		e.carryOut(ctx, entry) // which refuses it
	}
	e.drainInbox(ctx)
	if flow.WasReset(ctx) {
		e.lose(run.WasReset)
	}
	e.showPage(ctx, isClosed)
	switch status := e.published.status; {
	case e.exit.isLost():
		return release.Status{}, temporal.NewNonRetryableApplicationError(e.exit.whyLost, run.ErrorLost, nil)
	case e.exit.next != nil:
		return release.Status{}, workflow.NewContinueAsNewError(ctx, run.Workflow, e.exit.next)
	case !e.state.Phase.Ended():
		return release.Status{}, temporal.NewCanceledError("the run is paused, and any decision resumes it")
	case status.Phase != release.Succeeded && !e.request.IsPlain(): // a plain start awaits the status as its result
		return release.Status{},
			temporal.NewNonRetryableApplicationError(words.Headline(status), string(status.Phase), nil, status)
	default:
		return status, nil
	}
}

// drainInbox returns once every signal and update that has come is answered, or is in the next execution's input.
func (e *execution) drainInbox(ctx workflow.Context) {
	isQuiet := func() bool {
		stillSaving := e.published.lateSave != nil && !e.exit.isLost()
		return e.inbox.isEmpty() && workflow.AllHandlersFinished(ctx) && !stillSaving
	}
	for {
		e.await(ctx, isQuiet)
		// A signal may have come with this very workflow task. Let every other goroutine run until it blocks.
		flow.Until(ctx, flow.InBackground(ctx, func(workflow.Context) {}).IsReady)
		if isQuiet() {
			return
		}
	}
}

func (e *execution) logger(ctx workflow.Context) log.Logger {
	var step string
	if e.state.Hold != nil {
		step = e.state.Hold.Step
	} else if current := e.state.Current(); current != nil {
		step = current.ID
	}
	return log.With(workflow.GetLogger(ctx),
		"release", e.state.Release, "namespace", e.state.Namespace, "revision", e.state.Revision, "step", step)
}
