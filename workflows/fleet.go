package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// longestHistory is the number of events after which a fleet continues as new.
const longestHistory = 4000

const fleetWasReset = "this execution was reset to an earlier point, and the fleet has gone past that, so no member was changed; " +
	"belay fleet apply goes on from where the members stand"

// fleetWorkflow rolls one file out. It starts ordinary runs and does not own them: they report to it, and outlive it.
// While all its members rest, it waits for a signal and does nothing else.
func fleetWorkflow(ctx workflow.Context, packed []byte) (release.Phase, error) {
	r, err := newRollout(ctx, packed)
	if err != nil {
		return "", temporal.NewNonRetryableApplicationError(err.Error(), run.ReasonBadInput, nil)
	}
	r.surveyAll(ctx)
	for ctx.Err() == nil {
		if wasReset(ctx) {
			return "", temporal.NewNonRetryableApplicationError(fleetWasReset, run.ErrorLost, nil)
		}
		r.drain(ctx)
		crowded := workflow.GetInfo(ctx).GetContinueAsNewSuggested() || workflow.GetInfo(ctx).GetCurrentHistoryLength() > longestHistory
		if !crowded && !r.state.Dormant {
			r.dispatch(ctx)
		}
		phase, _ := r.state.Phase(now(ctx))
		switch {
		case r.errands > 0:
		case phase.Ended(), r.state.Dormant && r.decisions > 0:
			r.show(ctx)
			return phase, nil
		case crowded:
			return "", r.continueAsNew(ctx)
		}
		r.show(ctx)
		r.inbox.Select(ctx)
	}
	return "", ctx.Err()
}

// rollout is the fleet workflow's memory.
type rollout struct {
	state *fleet.State
	// inbox has all that can wake the workflow: signals, the results of activities, and timers.
	inbox workflow.Selector
	// errands counts the visits and surveys in flight. Waits for offline members are not among them, and can be dropped.
	errands int
	// looking holds the members that a survey is on, and heard says when each moving one was last known to be alive.
	looking map[int]bool
	heard   map[int]time.Time
	// watches counts the waits for offline members.
	watches int
	// alarm is when the earliest timer fires, and shown is when the page was last written.
	alarm, shown time.Time
	// decisions counts those that have come.
	decisions int
}

func newRollout(ctx workflow.Context, packed []byte) (*rollout, error) {
	state, err := fleet.Unpack(packed)
	if err != nil {
		return nil, err
	}
	rulesVersion(ctx) // every version has the same rules for fleets, but the history must say which it has
	r := &rollout{state: state, inbox: workflow.NewSelector(ctx), looking: map[int]bool{}, heard: map[int]time.Time{}}
	r.inbox.AddFuture(mustEnd(ctx), func(workflow.Future) {})
	if err := workflow.SetQueryHandler(ctx, fleet.QueryState, state.Pack); err != nil {
		return nil, err
	}
	return r, workflow.SetQueryHandler(ctx, run.QueryStatus, func() (release.FleetStatus, error) { return state.Status(now(ctx)), nil })
}

// mustEnd is ready once the execution is cancelled or was reset.
func mustEnd(ctx workflow.Context) workflow.Future {
	future, settle := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		_ = workflow.Await(ctx, func() bool { return wasReset(ctx) }) // its error is the cancellation
		settle.Set(nil, nil)
	})
	return future
}

// listen opens the ways in. Decisions wait in their channels until the survey has said what they are about.
func (r *rollout) listen(ctx workflow.Context) {
	on := func(signal string, handle func(workflow.ReceiveChannel)) {
		r.inbox.AddReceive(workflow.GetSignalChannel(ctx, signal), func(channel workflow.ReceiveChannel, _ bool) { handle(channel) })
	}
	on(run.SignalMember, func(channel workflow.ReceiveChannel) {
		var report run.Report
		if receiveJSON(ctx, channel, &report) == nil {
			r.state.Hear(report)
		}
	})
	on(fleet.SignalDecide, func(channel workflow.ReceiveChannel) {
		var command fleet.Command
		err := receiveJSON(ctx, channel, &command)
		r.decide(ctx, command, err)
	})
	for _, action := range signalled() {
		on(string(action), func(channel workflow.ReceiveChannel) {
			command := fleet.Command{Action: action}
			err := receiveJSON(ctx, channel, &command.FleetAnswer)
			r.decide(ctx, command, err)
		})
	}
}

func (r *rollout) decide(ctx workflow.Context, command fleet.Command, malformed error) {
	if malformed != nil {
		command.Malformed = malformed.Error()
	}
	if r.decisions++; command.ID == "" {
		command.ID = fmt.Sprintf("%s-%d", workflow.GetInfo(ctx).WorkflowExecution.RunID, r.decisions)
	}
	r.state.Renew(command.Access)
	r.state.Decide(command, now(ctx))
}

// drain takes in all that has come, so that nothing starts behind a hold or a pause that is already known.
func (r *rollout) drain(ctx workflow.Context) {
	for r.inbox.HasPending() {
		r.inbox.Select(ctx)
	}
}

func (r *rollout) continueAsNew(ctx workflow.Context) error {
	packed, err := r.state.Pack()
	if err != nil {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, fleet.Workflow, packed)
}

// show writes the fleet's page in the web UI. While the fleet is busy, once a second is enough.
func (r *rollout) show(ctx workflow.Context) {
	if r.errands == 0 || now(ctx).Sub(r.shown) > time.Second {
		r.shown = now(ctx)
		workflow.SetCurrentDetails(ctx, fleetDetails(r.state.Status(r.shown)))
	}
}
