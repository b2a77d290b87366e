package fleetflow

import (
	"cmp"
	"maps"

	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/release"
)

// listen opens the ways in: a wake, the members' reports, and a signal for each decision.
func (e *execution) listen(ctx workflow.Context) {
	on := func(signal string, handle func(workflow.ReceiveChannel) error) {
		e.inbox.AddReceive(workflow.GetSignalChannel(ctx, signal), func(channel workflow.ReceiveChannel, _ bool) {
			flow.LogDropped(e.logger(ctx), "reading the signal "+signal, handle(channel))
		})
	}
	on(fleet.SignalWake, func(channel workflow.ReceiveChannel) error {
		var wake fleet.Wake
		err := flow.ReceiveJSON(ctx, channel, &wake)
		if err == nil {
			e.takeWake(wake)
		}
		return err
	})
	on(run.SignalMember, func(channel workflow.ReceiveChannel) error {
		var report run.Report
		err := flow.ReceiveJSON(ctx, channel, &report)
		if err == nil {
			e.events = append(e.events, fleet.Reported(report))
		}
		return err
	})
	for _, action := range flow.SignalledActions() {
		on(string(action), func(channel workflow.ReceiveChannel) error {
			e.signals++
			command := fleet.Command{ID: flow.SignalID(ctx, e.signals)[:13], Action: action}
			if err := flow.ReceiveJSON(ctx, channel, &command.FleetAnswer); err != nil {
				command.FleetAnswer = release.FleetAnswer{}
				command.Malformed = err.Error()
			}
			e.events = append(e.events, command)
			e.bindDecisions(ctx)
			if e.standing == idle {
				e.standing = behind
			}
			return nil
		})
	}
}

// takeWake ignores the credentials of an earlier apply, and keeps those that a later wake for the same one lacks.
func (e *execution) takeWake(wake fleet.Wake) {
	if wake.Stop != nil {
		e.events = append(e.events, *wake.Stop)
		wake.Stop = nil
	}
	e.standing = behind
	e.tasks.stopWhere(func(task fleet.Task) bool { return task.Kind == fleet.AwaitHome })
	if wake.Apply < e.wake.Apply {
		return
	}
	if wake.Apply == e.wake.Apply {
		renewed := map[string]string{}
		maps.Copy(renewed, e.wake.Credentials)
		maps.Copy(renewed, wake.Credentials)
		wake.Credentials = renewed
		wake.HomeCredentials = cmp.Or(wake.HomeCredentials, e.wake.HomeCredentials)
	}
	if !maps.Equal(wake.Credentials, e.wake.Credentials) {
		e.tasks.stopWaiting() // they start again with the new ones
	}
	e.wake = wake
	e.mayTake = true
}

// bindDecisions ties each decision that is not bound yet to the fleet as the execution shows it.
func (e *execution) bindDecisions(ctx workflow.Context) {
	for n, event := range e.events {
		if command, isDecision := event.(fleet.Command); isDecision && e.state() != nil {
			e.events[n] = e.state().Bind(command, flow.Now(ctx))
		}
	}
}

func (e *execution) logDecisions(ctx workflow.Context) {
	for _, event := range e.events {
		if command, isDecision := event.(fleet.Command); isDecision && e.state().DecisionOn(command.ID) != nil {
			flow.LogDecision(e.logger(ctx), *e.state().DecisionOn(command.ID))
		}
	}
}
