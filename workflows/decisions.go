package workflows

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// decision is an admitted command, and in time the answer to it.
type decision struct {
	run.Command
	done    bool
	refusal error
}

var errLost = errors.New("another execution has taken the run over")

// signalled lists the decisions that are also signals.
func signalled() []release.Action {
	return []release.Action{
		release.ActionRetry, release.ActionSkip, release.ActionFix, release.ActionApprove, release.ActionPause, release.ActionAbort, release.ActionRollback,
	}
}

// listenToPeople sets up both ways in: an update for the SDK, which wants an answer, and signals for the web UI.
func (e *execution) listenToPeople(ctx workflow.Context) error {
	signals := workflow.NewSelector(ctx)
	for _, action := range signalled() {
		signals.AddReceive(workflow.GetSignalChannel(ctx, string(action)), func(channel workflow.ReceiveChannel, _ bool) {
			command := run.Command{Action: action}
			if err := receiveJSON(ctx, channel, &command.Answer); err != nil {
				command.Answer, command.Malformed = release.Answer{}, err.Error()
			}
			e.receiveSignal(ctx, command)
		})
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for {
			signals.Select(ctx)
		}
	})
	return workflow.SetUpdateHandler(ctx, run.UpdateDecide, func(handlerCtx workflow.Context, command run.Command) error {
		handlerCtx, _ = workflow.NewDisconnectedContext(handlerCtx)
		e.deciding++
		switch refusal := e.decide(handlerCtx, command); {
		case errors.Is(refusal, errLost):
			return temporal.NewNonRetryableApplicationError(refusal.Error(), run.ErrorLost, nil)
		case refusal != nil:
			return temporal.NewNonRetryableApplicationError(refusal.Error(), run.ErrorRefused, nil)
		}
		return nil
	})
}

// receiveJSON decodes a signal itself, because Temporal drops one that does not decode, and a refusal must be recorded.
// A signal with no payload is valid.
func receiveJSON[T any](ctx workflow.Context, channel workflow.ReceiveChannel, into *T) error {
	var raw converter.RawValue
	channel.Receive(ctx, &raw)
	if data := bytes.TrimSpace(raw.Payload().GetData()); len(data) > 0 && string(data) != `""` {
		return decodeStrictly(data, into)
	}
	return nil
}

func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// receiveSignal handles a person's signal. Once the execution is bound to continue as new, that is left to its successor.
func (e *execution) receiveSignal(ctx workflow.Context, command run.Command) {
	e.signals++
	if e.outgrowsRules(ctx) {
		e.handOver()
	}
	if e.successor == nil {
		e.receive(ctx, command)
		return
	}
	switch {
	case command.Hold != "":
	case e.state.Hold != nil:
		command.Hold = e.state.Hold.ID
	default:
		command.Early = true
	}
	e.successor.Start.Signals = append(e.successor.Start.Signals, command)
}

// receiveAll handles the requests that a write to the journal has brought back.
func (e *execution) receiveAll(ctx workflow.Context, requests []run.Command) {
	for _, request := range requests {
		e.receive(ctx, request)
	}
}

// receive handles a command whose sender waits for no answer.
func (e *execution) receive(ctx workflow.Context, command run.Command) {
	e.deciding++
	if e.claimed && e.decision == nil && e.admit(command) == nil { // no further step may start before it
		e.accept(command)
		e.deciding--
		return
	}
	workflow.Go(ctx, func(ctx workflow.Context) { _ = e.decide(ctx, command) }) // a refusal is in the record
}

// decide is the one handler of every decision. It returns once the decision is carried out or refused, and journaled.
func (e *execution) decide(ctx workflow.Context, command run.Command) error {
	defer func() { e.deciding-- }()
	_ = workflow.Await(ctx, func() bool { return e.claimed }) // ctx is never cancelled
	switch refusal := e.admit(command); {
	case errors.Is(refusal, errRepeated):
		return e.earlierAnswer(ctx, command.ID)
	case refusal != nil:
		e.refuse(ctx, command, refusal)
		return refusal
	}
	d := e.accept(command)
	_ = workflow.Await(ctx, func() bool { return d.done })
	return d.refusal
}

// earlierAnswer is the answer to a command's first delivery.
func (e *execution) earlierAnswer(ctx workflow.Context, id string) error {
	if first := e.decision; first != nil && first.ID == id {
		_ = workflow.Await(ctx, func() bool { return first.done }) // ctx is never cancelled
		return first.refusal
	}
	if answer, _ := e.state.AnswerTo(id); answer.Refused != "" {
		return errors.New(answer.Refused)
	}
	return nil
}

var errRepeated = errors.New("the same command was delivered before")

func (e *execution) admit(command run.Command) error {
	_, answered := e.state.AnswerTo(command.ID)
	switch {
	case command.ID != "" && (answered || e.decision != nil && e.decision.ID == command.ID):
		return errRepeated
	case e.hasLost(), e.cancelled, e.successor != nil:
		return errLost
	case e.decision != nil:
		return errors.New("another decision, " + string(e.decision.Action) + ", came first")
	case command.Hold == "" && !command.Stops() && !command.Early && e.state.Hold != nil && !e.showsHold():
		return errors.New("nothing was held when it arrived") // its sender cannot have seen this hold
	}
	return e.state.Admit(command)
}

// showsHold reports whether the run is held, and people can know of that very hold.
func (e *execution) showsHold() bool {
	return e.state.Hold != nil && e.shown.Hold != nil && e.shown.Hold.ID == e.state.Hold.ID
}

func (e *execution) accept(command run.Command) *decision {
	e.decision = &decision{Command: command}
	e.stopStep()
	return e.decision
}

func (e *execution) refuse(ctx workflow.Context, command run.Command, refusal error) {
	if !e.hasLost() && e.successor == nil {
		e.state.Record(command, refusal, now(ctx))
		e.publish(ctx)
	}
}

// carryOut acts on the admitted decision. No step is in flight.
func (e *execution) carryOut(ctx workflow.Context) {
	d := e.decision
	switch {
	case !e.goesOn(): // the run got there first
		d.refusal = e.admitLate(d.Command)
	case d.Action == release.ActionFix:
		d.refusal = e.fix(ctx, d.Command)
	default:
		e.state.Decide(d.Command, now(ctx))
	}
	e.decision = nil
	defer func() { d.done = true }()
	if d.refusal != nil {
		e.refuse(ctx, d.Command, d.refusal)
		return
	}
	e.publish(ctx)
	switch {
	case e.hasLost():
		d.refusal = errLost
	case d.Action == release.ActionRollback && !d.Handoff && e.state.Phase == release.Aborted:
		e.successor = e.follower(release.Spec{Operation: release.Rollback, Revision: e.state.LastGood})
		e.successor.Start.By = d.By
	}
}

func (e *execution) admitLate(command run.Command) error {
	if e.state.Phase.Ended() {
		return e.state.Admit(command)
	}
	return errLost
}

// fix prepares the fix beside the run, and adopts it only if all is well. Otherwise the hold is as it was.
func (e *execution) fix(ctx workflow.Context, command run.Command) error {
	prepared := e.execute(ctx, run.ActivityFix, run.Task{State: e.state.ForFix(command), Step: "prepare", Fix: &command})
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
