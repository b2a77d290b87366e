package workflows

import (
	"errors"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// hasCommandToJudge is false until the first claim has an outcome, since nothing is known of the run before that.
func (e *execution) hasCommandToJudge() bool {
	knowsRun := e.state.Claim.Epoch > 0 || e.state.Holds > 0
	claimIsOver := knowsRun || e.state.Phase.Ended() || e.exit.isLost()
	return claimIsOver && e.queue.has(arrived)
}

// judgeArrivals admits or refuses each command that has arrived, and waits for nothing.
func (e *execution) judgeArrivals(ctx workflow.Context) {
	for e.hasCommandToJudge() {
		entry := e.queue.first(arrived)
		if earlier, isRepeat := e.state.AnswerTo(entry.ID); isRepeat {
			e.queue.answer(entry, refusalIn(earlier))
			continue
		}
		if refusal := e.admit(entry.Command); refusal != nil {
			e.refuse(ctx, entry, refusal)
			continue
		}
		entry.stage = admitted
	}
}

// takeRequests queues the commands that a step has found in the journal. One that can be carried out is admitted at
// once, so that no further step starts before it. The others are judged when the loop next waits.
func (e *execution) takeRequests(requests []run.Command) {
	for _, request := range requests {
		entry := e.queue.add(request)
		_, isRepeat := e.state.AnswerTo(entry.ID)
		if entry.stage == arrived && !isRepeat && e.admit(entry.Command) == nil {
			entry.stage = admitted
		}
	}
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
	if earlier := e.queue.first(admitted, inProgress); earlier != nil {
		return errors.New("another decision, " + string(earlier.Action) + ", came first")
	}
	answersAnyHold := command.Hold == "" && !command.Stops() && !command.Early
	if answersAnyHold && e.state.Hold != nil && !e.showsHold() { // its sender cannot have seen this hold
		return errors.New("nothing was held when it arrived")
	}
	return e.state.Admit(command)
}

// refuse records the refusal, and answers the command once that is journaled. It does not wait for that.
func (e *execution) refuse(ctx workflow.Context, entry *entry, refusal error) {
	logDecision(e.logger(ctx), entry.Decision(refusal, now(ctx)))
	if e.exit.isLost() || e.exit.successor != nil { // the journal is no longer this execution's to write
		e.queue.answer(entry, refusal)
		return
	}
	entry.stage = journaling
	e.state.Record(entry.Command, refusal, now(ctx))
	published := e.publish(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		until(ctx, published.IsReady)
		e.queue.answer(entry, refusal)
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
	logDecision(logger, entry.Decision(nil, now(ctx)))
	entry.stage = journaling
	e.await(ctx, e.publish(ctx).IsReady)
	if e.exit.isLost() {
		e.queue.answer(entry, errLost)
		return
	}
	if entry.Action == release.ActionRollback && !entry.Handoff && e.state.Phase == release.Aborted {
		e.continueAsRollback(entry.By)
	}
	e.queue.answer(entry, nil)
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
		e.state.Decide(command, now(ctx))
		return nil
	}
}

// fix prepares the fix beside the run, and adopts it only if all is well. Otherwise the hold is as it was.
func (e *execution) fix(ctx workflow.Context, command run.Command) error {
	task := run.Task{State: e.state.ForFix(command), Step: "prepare", Fix: &command}
	prepared := e.runActivity(ctx, run.ActivityFix, task)
	if e.state.Hold == nil { // a save has found meanwhile that Helm has overtaken the run
		return e.state.Admit(command)
	}
	switch prepared.Verdict {
	case run.Done:
		return e.state.Fix(command, prepared, now(ctx))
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
