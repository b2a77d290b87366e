package workflows

import (
	"errors"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/release"
)

// knowsRun is false until the first step has an outcome, since the execution has not read the journal before that.
func (e *execution) knowsRun() bool {
	return e.state.Lease.Epoch > 0 || e.state.Holds > 0 || e.state.Phase.Ended() || e.exit.isLost()
}

func (e *execution) hasCommandToJudge() bool {
	return e.knowsRun() && e.inbox.has(waiting) && !e.inbox.has(admitted, inProgress)
}

// bind ties a signal or an update to the run as people can see it now. Its sender is alive, so an answer to a hold
// is for this owner, even if the sender saw the hold under an earlier one.
func (e *execution) bind(command run.Command) run.Command {
	if !e.knowsRun() || e.state.Phase.Ended() {
		return command
	}
	command = e.state.Bind(command, e.published.status.Hold)
	if command.Hold != "" {
		command.Expects.Epoch = e.state.Lease.Epoch
	}
	return command
}

// bindEarlyArrivals is for the signals and updates that came before the execution knew its run.
func (e *execution) bindEarlyArrivals() {
	for _, entry := range e.inbox.entries {
		if !entry.isJournaled {
			entry.Command = e.bind(entry.Command)
		}
	}
}

// judgeArrivals refuses commands in their order until it can admit one. It waits for nothing.
func (e *execution) judgeArrivals(ctx workflow.Context) {
	for e.hasCommandToJudge() {
		entry := e.inbox.first(waiting)
		if earlier, isRepeat := e.state.AnswerTo(entry.ID); isRepeat {
			e.inbox.answer(entry, refusalIn(earlier))
			continue
		}
		if refusal := e.admit(entry.Command); refusal != nil {
			e.refuse(ctx, entry, refusal)
			continue
		}
		entry.stage = admitted
	}
}

// submit writes the admitted command to the journal's inbox while it waits for an activity, so that it does not depend
// on this Temporal's data.
func (e *execution) submit(ctx workflow.Context) {
	entry := e.inbox.first(admitted, inProgress)
	if entry == nil || entry.isJournaled || !e.maySave() {
		return
	}
	entry.isJournaled = true
	task := e.task("")
	task.Command = new(entry.Command)
	written := workflow.ExecuteLocalActivity(onceLocally(ctx, "inbox"), run.ActivitySubmit, task)
	workflow.Go(ctx, func(ctx workflow.Context) {
		flow.LogDropped(e.logger(ctx), "writing a decision to the inbox", written.Get(ctx, nil))
	})
}

func refusalIn(decision release.Decision) error {
	if decision.Refused == "" {
		return nil
	}
	return errors.New(decision.Refused)
}

// admit says why a command cannot be carried out now, or returns nil.
func (e *execution) admit(command run.Command) error {
	if e.exit != (exit{}) {
		return errLost
	}
	return e.state.Admit(command)
}

// refuse records the refusal, and answers the command once that is journaled. It does not wait for that.
func (e *execution) refuse(ctx workflow.Context, entry *entry, refusal error) {
	flow.LogDecision(e.logger(ctx), entry.Decision(refusal, flow.Now(ctx)))
	if e.exit.isLost() || e.exit.next != nil { // the journal is no longer this execution's to write
		e.inbox.answer(entry, refusal)
		return
	}
	entry.stage = journaling
	e.state.Record(entry.Command, refusal, flow.Now(ctx))
	published := e.publish(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		flow.Until(ctx, published.IsReady)
		e.inbox.answer(entry, refusal)
	})
}

// carryOut acts on the admitted command, and returns once that is answered. No step is in flight.
func (e *execution) carryOut(ctx workflow.Context, entry *entry) {
	entry.stage = inProgress
	logger := e.logger(ctx) // with the step that the decision is about
	if refusal := e.act(ctx, entry.Command); refusal != nil {
		e.refuse(ctx, entry, refusal)
		e.await(ctx, func() bool { return entry.stage == answered })
		return
	}
	flow.LogDecision(logger, entry.Decision(nil, flow.Now(ctx)))
	entry.stage = journaling
	e.await(ctx, e.publish(ctx).IsReady)
	if e.exit.isLost() {
		e.inbox.answer(entry, errLost)
		return
	}
	if e.state.Successor != nil {
		e.continueAsRollback()
	}
	e.inbox.answer(entry, nil)
}

// act changes the state as the command says, or returns why it cannot after all.
func (e *execution) act(ctx workflow.Context, command run.Command) error {
	switch {
	case e.state.Phase.Ended(): // the run got there first
		return e.state.Admit(command)
	case !e.goesOn():
		return errLost
	case command.Action == release.ActionFix:
		return e.fix(ctx, command)
	default:
		e.state.Decide(command, flow.Now(ctx))
		return nil
	}
}

// fix prepares the fix beside the run, and adopts it only if all is well. Otherwise the hold is as it was.
func (e *execution) fix(ctx workflow.Context, command run.Command) error {
	e.submit(ctx)
	if err := e.state.DropOffered(command); err != nil {
		return err
	}
	command = e.state.WithOffered(command)
	task := run.Task{Version: run.Version, State: e.state.ForFix(command), Step: "prepare", Command: &command}
	prepared := e.runActivity(ctx, run.ActivityFix, task)
	if e.state.Hold == nil { // a save has found meanwhile that Helm has overtaken the run
		return e.state.Admit(command)
	}
	switch prepared.Result {
	case run.Done:
		return e.state.Fix(command, prepared, flow.Now(ctx))
	case run.Lost:
		e.lose(prepared.Detail)
		return errLost
	case run.Overtaken:
		e.state.Overtake(prepared.Evidence.Cause().Message)
	}
	lines := []string{"the fix was not applied:"}
	for _, cause := range prepared.Evidence.Causes {
		lines = append(lines, cause.String())
	}
	return errors.New(strings.Join(lines, "\n  "))
}
