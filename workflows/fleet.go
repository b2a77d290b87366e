package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// longestHistory is the number of events after which a fleet continues as new.
const longestHistory = 4000

const fleetWasReset = "this execution was reset to an earlier point, and the fleet has gone past that, " +
	"so no member was changed; belay fleet apply goes on from where the members stand"

// fleetWorkflow rolls one file out. It starts ordinary runs and does not own them: they report to it, and outlive it.
// While all its members rest, it waits for a signal and does nothing else.
func fleetWorkflow(ctx workflow.Context, packed []byte) (release.Phase, error) {
	f, err := newFleetExecution(ctx, packed)
	if err != nil {
		return "", temporal.NewNonRetryableApplicationError(err.Error(), run.ReasonBadInput, nil)
	}
	f.observeAll(ctx)
	f.listen(ctx) // decisions have waited in their channels until it is known what they are about
	for ctx.Err() == nil {
		if wasReset(ctx) {
			return "", temporal.NewNonRetryableApplicationError(fleetWasReset, run.ErrorLost, nil)
		}
		// Nothing may start behind a hold or a pause that is already known.
		for f.inbox.HasPending() {
			f.inbox.Select(ctx)
		}
		historyIsLong := isHistoryLong(ctx)
		if !historyIsLong && !f.state.OnlyToDecide {
			f.dispatch(ctx)
		}
		phase, _ := f.state.Phase(now(ctx))
		decisionWasRefused := f.state.OnlyToDecide && f.decisions > 0
		switch {
		case f.inFlight > 0:
		case phase.Ended(), decisionWasRefused:
			f.show(ctx)
			return phase, nil
		case historyIsLong:
			return "", f.continueAsNew(ctx)
		}
		f.show(ctx)
		f.inbox.Select(ctx)
	}
	return "", ctx.Err()
}

// fleetExecution is the fleet workflow's memory.
type fleetExecution struct {
	state *fleet.State
	// inbox has all that can wake the workflow: signals, the results of activities, and timers.
	inbox workflow.Selector
	// inFlight counts the activities that must end before the execution does. offlineWaits counts those that wait for
	// a cluster to come back, and can be dropped.
	inFlight, offlineWaits int
	// beingObserved holds the members that an activity is looking at, and lastHeard says when one last did.
	beingObserved map[int]bool
	lastHeard     map[int]time.Time
	watching      watching
	// nextTimer is when the earliest timer fires, and lastShown is when the page was last written.
	nextTimer, lastShown time.Time
	// decisions counts those that have come.
	decisions int
}

func newFleetExecution(ctx workflow.Context, packed []byte) (*fleetExecution, error) {
	state, err := fleet.Unpack(packed)
	if err != nil {
		return nil, err
	}
	rulesVersion(ctx) // every version has the same rules for fleets, but the history must say which it has
	f := &fleetExecution{
		state:         state,
		inbox:         workflow.NewSelector(ctx),
		beingObserved: map[int]bool{},
		lastHeard:     map[int]time.Time{},
	}
	cancelledOrReset := inBackground(ctx, func(ctx workflow.Context) {
		until(ctx, func() bool { return wasReset(ctx) })
	})
	f.inbox.AddFuture(cancelledOrReset, func(workflow.Future) {})
	if err := workflow.SetQueryHandler(ctx, fleet.QueryState, state.Pack); err != nil {
		return nil, err
	}
	status := func() (release.FleetStatus, error) { return state.Status(now(ctx)), nil }
	return f, workflow.SetQueryHandler(ctx, run.QueryStatus, status)
}

// listen opens the ways in: the members' reports, the SDK's commands, and a signal for each decision.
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
		f.decide(ctx, command, err)
	})
	for _, action := range signalledActions() {
		on(string(action), func(channel workflow.ReceiveChannel) {
			command := fleet.Command{Action: action}
			err := receiveJSON(ctx, channel, &command.FleetAnswer)
			f.decide(ctx, command, err)
		})
	}
}

func (f *fleetExecution) decide(ctx workflow.Context, command fleet.Command, malformed error) {
	if malformed != nil {
		command.Malformed = malformed.Error()
	}
	f.decisions++
	if command.ID == "" {
		command.ID = fmt.Sprintf("%s-%d", workflow.GetInfo(ctx).WorkflowExecution.RunID, f.decisions)
	}
	f.state.RenewAccess(command.Access)
	f.state.Decide(command, now(ctx))
	logDecision(f.logger(ctx), f.state.DecisionOn(command.ID).Decision)
}

func isHistoryLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > longestHistory
}

func (f *fleetExecution) continueAsNew(ctx workflow.Context) error {
	packed, err := f.state.Pack()
	if err != nil {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, fleet.Workflow, packed)
}

// show writes the fleet's page in the web UI. While the fleet is busy, once a second is enough.
func (f *fleetExecution) show(ctx workflow.Context) {
	if f.inFlight == 0 || now(ctx).Sub(f.lastShown) > time.Second {
		f.lastShown = now(ctx)
		workflow.SetCurrentDetails(ctx, fleetPage(f.state.Status(f.lastShown)))
	}
}

func (f *fleetExecution) logger(ctx workflow.Context) log.Logger {
	return log.With(workflow.GetLogger(ctx), "fleet", f.state.Name, "release", f.state.Release)
}
