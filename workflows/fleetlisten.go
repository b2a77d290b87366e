package workflows

import (
	"cmp"
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// callers is what a fleet knows of those who decide on it and apply files to it.
type callers struct {
	// wake tells the main loop of an update.
	wake workflow.Channel
	// decisions counts those that have been made, and commands those that have come.
	decisions, commands int
	// applied is the state of a new file, which takes over once nothing is in flight.
	applied       *fleet.State
	hasHandedOver bool
	// isEnding lets the updates go that still wait.
	isEnding bool
}

// answerCallers sets up the queries and the updates.
func (f *fleetExecution) answerCallers(ctx workflow.Context) error {
	f.wake = workflow.NewBufferedChannel(ctx, 1)
	f.inbox.AddReceive(f.wake, func(wake workflow.ReceiveChannel, _ bool) { wake.Receive(ctx, nil) })
	status := func() (release.FleetStatus, error) { return f.state.Status(now(ctx)), nil }
	state := func(newestFormat int) ([]byte, error) {
		shown := *f.state
		if newestFormat < fleet.Format {
			return shown.PackForFirstFormat()
		}
		shown.Unsettled = !f.isSettled(ctx)
		return shown.Pack()
	}
	return errors.Join(
		workflow.SetQueryHandler(ctx, fleet.QueryState, state),
		workflow.SetQueryHandler(ctx, run.QueryStatus, status),
		workflow.SetUpdateHandler(ctx, fleet.UpdateDecide, f.handleDecision),
		workflow.SetUpdateHandler(ctx, fleet.UpdateApply, f.handleApply),
	)
}

// handleDecision returns once the command is carried out or refused, and journaled.
func (f *fleetExecution) handleDecision(ctx workflow.Context, command fleet.Command) error {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	command.ID = f.idFor(ctx, command)
	f.state.Queue(command)
	f.state.RenewAccess(command.Access)
	// Those credentials may reach a home that was away. A pipeline that is going has no time to find out.
	f.journal.isDue = f.journal.isDue || f.state.Claim.Trouble != "" && !command.Interrupted
	f.wake.SendAsync(nil)
	isAnswered := func() bool {
		return f.state.DecisionOn(command.ID) != nil && f.journal.course == f.state.Course() && !f.hasLeftJournal()
	}
	until(ctx, func() bool { return isAnswered() || f.isEnding })
	if !isAnswered() {
		return sendAgain()
	}
	if refusal := f.state.DecisionOn(command.ID).Refused; refusal != "" {
		return temporal.NewNonRetryableApplicationError(refusal, run.ErrorRefused, nil)
	}
	return nil
}

// handleApply returns once the new file has taken over, with the ID of its rollout.
func (f *fleetExecution) handleApply(ctx workflow.Context, packed []byte) (string, error) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	applied, err := fleet.Unpack(packed)
	if err != nil {
		return "", temporal.NewNonRetryableApplicationError(err.Error(), run.ErrorRefused, nil)
	}
	until(ctx, func() bool { return f.applied == nil || f.isEnding }) // a second one goes to the first's execution
	if f.isEnding {
		return "", sendAgain()
	}
	f.applied = applied
	f.wake.SendAsync(nil)
	until(ctx, func() bool { return f.isEnding })
	if !f.hasHandedOver {
		return "", sendAgain()
	}
	return applied.Rollout.ID, nil
}

func sendAgain() error {
	return temporal.NewNonRetryableApplicationError("this execution no longer speaks for the fleet", run.ErrorLost, nil)
}

func (f *fleetExecution) releaseCallers(ctx workflow.Context) {
	f.isEnding = true
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	until(ctx, func() bool { return workflow.AllHandlersFinished(ctx) })
}

// listen opens the other ways in: the members' reports, and a signal for each decision.
func (f *fleetExecution) listen(ctx workflow.Context) {
	on := func(signal string, handle func(workflow.ReceiveChannel)) {
		channel := workflow.GetSignalChannel(ctx, signal)
		f.inbox.AddReceive(channel, func(workflow.ReceiveChannel, bool) { handle(channel) })
	}
	on(run.SignalMember, func(channel workflow.ReceiveChannel) {
		var report run.Report
		if err := receiveJSON(ctx, channel, &report); err != nil {
			logDropped(f.logger(ctx), "reading a member's report", err)
			return
		}
		f.state.TakeReport(report)
	})
	on(fleet.SignalDecide, func(channel workflow.ReceiveChannel) {
		var command fleet.Command
		err := receiveJSON(ctx, channel, &command)
		f.takeSignal(ctx, command, err)
	})
	for _, action := range signalledActions() {
		on(string(action), func(channel workflow.ReceiveChannel) {
			command := fleet.Command{Action: action}
			err := receiveJSON(ctx, channel, &command.FleetAnswer)
			f.takeSignal(ctx, command, err)
		})
	}
}

// takeSignal queues a decision for whatever is held as it arrives.
func (f *fleetExecution) takeSignal(ctx workflow.Context, command fleet.Command, malformed error) {
	if malformed != nil {
		command.Malformed = malformed.Error()
	}
	command.ID = f.idFor(ctx, command)
	if f.state.HasFirstFormat() {
		f.decide(ctx, command)
		return
	}
	f.state.Queue(f.state.Bind(command, now(ctx)))
}

func (f *fleetExecution) idFor(ctx workflow.Context, command fleet.Command) string {
	f.commands++
	return cmp.Or(command.ID, fmt.Sprintf("%s-%d", workflow.GetInfo(ctx).WorkflowExecution.RunID, f.commands))
}

// decideRequests first moves on through the waves that are over, since the journal may not have had that.
func (f *fleetExecution) decideRequests(ctx workflow.Context) {
	requests := f.state.Requests
	f.state.Requests = nil
	for _, command := range requests {
		f.state.EndWaves(now(ctx))
		f.decide(ctx, command)
		f.journal.unsaved = append(f.journal.unsaved, command)
	}
}

func (f *fleetExecution) decide(ctx workflow.Context, command fleet.Command) {
	f.decisions++
	f.state.Decide(command, now(ctx))
	logDecision(f.logger(ctx), *f.state.DecisionOn(command.ID))
}
