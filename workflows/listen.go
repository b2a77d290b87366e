package workflows

import (
	"encoding/json"
	"errors"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/release"
)

// The listeners only put commands in the inbox, and a step's reports in the state.

// listenToPeople sets up an update for the SDK, which wants an answer, and signals for the web UI.
func (e *execution) listenToPeople(ctx workflow.Context) error {
	signals := workflow.NewSelector(ctx)
	for _, action := range flow.SignalledActions() {
		channel := workflow.GetSignalChannel(ctx, string(action))
		signals.AddReceive(channel, func(workflow.ReceiveChannel, bool) { e.receiveSignal(ctx, action, channel) })
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for {
			signals.Select(ctx)
		}
	})
	return workflow.SetUpdateHandler(ctx, run.UpdateDecide, e.handleUpdate)
}

// handleUpdate returns once the command is carried out or refused, and journaled.
func (e *execution) handleUpdate(ctx workflow.Context, command run.Command) error {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	entry := e.inbox.add(e.bind(command))
	flow.Until(ctx, func() bool { return entry.stage == answered })
	switch {
	case errors.Is(entry.refusal, errLost):
		return temporal.NewNonRetryableApplicationError(entry.refusal.Error(), run.ErrorLost, nil)
	case entry.refusal != nil:
		return temporal.NewNonRetryableApplicationError(entry.refusal.Error(), run.ErrorRefused, nil)
	default:
		return nil
	}
}

// receiveSignal puts a person's signal in the inbox: this execution's or, once that is about to continue as new, the
// next one's.
func (e *execution) receiveSignal(ctx workflow.Context, action release.Action, channel workflow.ReceiveChannel) {
	e.inbox.signals++
	command := run.Command{ID: flow.SignalID(ctx, e.inbox.signals), Action: action, BySignal: true}
	if err := flow.ReceiveJSON(ctx, channel, &command.Answer); err != nil {
		command.Answer = release.Answer{}
		command.Malformed = err.Error()
	}
	if next := e.exit.next; next != nil {
		next.Start.Inbox = append(next.Start.Inbox, e.bind(command))
	} else {
		e.inbox.add(e.bind(command))
	}
}

// listenToSteps follows the running step's reports, for as long as the execution lives.
func (e *execution) listenToSteps(ctx workflow.Context) {
	channel := workflow.GetSignalChannel(ctx, run.SignalProgress)
	for {
		var raw converter.RawValue
		channel.Receive(ctx, &raw)
		var progress run.Progress
		if err := json.Unmarshal(raw.Payload().GetData(), &progress); err != nil {
			flow.LogDropped(e.logger(ctx), "reading a step's report", err)
			continue
		}
		if progress.Command != nil {
			e.inbox.addJournaled(*progress.Command)
			continue
		}
		if changed := e.state.Observe(progress); changed {
			e.publishProgress(ctx)
		}
	}
}

// receiveTimeouts takes in the timeout signal, which a step sends before it returns.
func (e *execution) receiveTimeouts(ctx workflow.Context) {
	channel := workflow.GetSignalChannel(ctx, run.SignalTimeout)
	var raw converter.RawValue
	for channel.ReceiveAsync(&raw) {
		var timeout run.Timeout
		if err := json.Unmarshal(raw.Payload().GetData(), &timeout); err != nil {
			flow.LogDropped(e.logger(ctx), "reading a timeout signal", err)
			continue
		}
		e.state.Expire(timeout)
	}
}
