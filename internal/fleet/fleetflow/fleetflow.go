// Package fleetflow is the workflow that runs a fleet. It is one loop, which receives events, calls fleet.Next, saves
// the state in the fleet's journal, and runs the tasks. It keeps nothing that is not in the journal, so any execution
// can replace any other. It is deterministic, and does no I/O.
package fleetflow

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/release"
)

// longestHistory is the number of events after which an execution continues as new.
const longestHistory = 4000

const wasReset = "this workflow execution was reset and is out of date, so it changed no member; " +
	"belay fleet retry continues from the fleet's stored state"

// Register adds the workflows of fleets to a worker.
func Register(registry flow.Registry) {
	registry.RegisterWorkflowWithOptions(fleetWorkflow, workflow.RegisterOptions{Name: fleet.Workflow})
	registry.RegisterWorkflowWithOptions(errandWorkflow, workflow.RegisterOptions{Name: fleet.ErrandWorkflow})
}

// fleetWorkflow starts ordinary runs and does not own them: they report to it, and outlive it. While all its members
// rest, it waits for a signal and does nothing else.
func fleetWorkflow(ctx workflow.Context, input json.RawMessage) (release.Phase, error) {
	flow.RequireVersion(ctx)
	e, err := newExecution(ctx, input)
	if err != nil {
		return "", temporal.NewNonRetryableApplicationError(err.Error(), run.ReasonBadInput, nil)
	}
	for {
		flow.Until(ctx, func() bool { return e.inbox.HasPending() || e.hasWork() || flow.WasReset(ctx) })
		e.gather(ctx)
		switch {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case flow.WasReset(ctx):
			return "", temporal.NewNonRetryableApplicationError(wasReset, run.ErrorLost, nil)
		case !e.hasWork():
			continue
		}
		isOver := e.step(ctx)
		if e.inbox.HasPending() || e.hasWork() || e.standing == waiting || e.tasks.mustFinish() {
			continue
		}
		if isOver {
			return e.phase(), nil
		}
		if isHistoryLong(ctx) {
			return "", workflow.NewContinueAsNewError(ctx, fleet.Workflow, e.nextStart())
		}
	}
}

// execution is the workflow's memory.
type execution struct {
	start fleet.Start
	// wake is the latest one. Until the execution has saved a state after it, mayTake lets it replace another owner.
	wake    fleet.Wake
	mayTake bool
	// journal is as it was last read or written.
	journal  fleet.Reply
	standing standing
	// events have happened since. signals counts the decisions among them, and those before.
	events  []fleet.Event
	signals int
	inbox   workflow.Selector
	tasks   tasks
	shownAt time.Time
}

// standing says how an execution stands to the journal.
type standing int

const (
	// idle means that another execution moves the fleet, or that this one has not been woken yet.
	idle standing = iota
	// behind means that the journal must be read, and current that the execution has it as it is, as far as it knows.
	behind
	current
	// waiting means that the journal cannot be used. The fleet does not move until it can.
	waiting
)

func newExecution(ctx workflow.Context, input json.RawMessage) (*execution, error) {
	e := &execution{inbox: workflow.NewSelector(ctx)}
	if err := json.Unmarshal(input, &e.start); err != nil || e.start.Fleet == "" {
		return nil, errors.New("this is not the input of a fleet workflow; start a fleet with belay fleet apply, " +
			"using the same version of Belay as the workers")
	}
	if e.start.Wake != nil {
		e.wake = *e.start.Wake
		e.standing = behind
	}
	e.listen(ctx)
	return e, e.answerQueries(ctx)
}

func (e *execution) state() *fleet.State { return e.journal.Packed.State }

func (e *execution) owner(ctx workflow.Context) fleet.Owner {
	return fleet.Owner{Token: workflow.GetInfo(ctx).FirstRunID, Temporal: e.wake.Temporal}
}

func (e *execution) hasWork() bool {
	return e.standing == behind || len(e.events) > 0 && e.standing != waiting
}

// gather takes in all that has come, so that nothing starts behind a failure or a pause that is already known. Each
// save writes all members, so a large fleet that is busy first lets some more events come.
func (e *execution) gather(ctx workflow.Context) {
	const perMember, longest = 300 * time.Microsecond, time.Second
	if state := e.state(); state != nil && len(state.Members) >= 100 && state.LastPhase == release.Running {
		// The loop sees a cancellation.
		_ = workflow.Sleep(ctx, min(perMember*time.Duration(len(state.Members)), longest))
	}
	for e.inbox.HasPending() {
		e.inbox.Select(ctx)
	}
}

// step takes the fleet through the events so far. It reports whether the execution has nothing more to do for it.
func (e *execution) step(ctx workflow.Context) (isOver bool) {
	if e.standing == behind && !e.call(ctx, e.start.Call()) {
		return false
	}
	if !e.mayMove(ctx) {
		e.stepAside(ctx)
		return true
	}
	e.bindDecisions(ctx)
	before := e.state()
	ready := fleet.Ready{Owner: e.owner(ctx), InFlight: e.tasks.inFlight(), IsDraining: isHistoryLong(ctx)}
	next, actions := fleet.Next(before, flow.Now(ctx), append(slices.Clone(e.events), ready)...)
	mustSave := e.journal.IsUnread || slices.ContainsFunc(actions.Start, fleet.Task.MustFinish) ||
		!reflect.DeepEqual(next, before)
	if mustSave && !e.save(ctx, next) {
		return false // the events are applied again, to the journal as it then is
	}
	e.logDecisions(ctx)
	e.events = nil
	e.mayTake = false
	e.tasks.stop(actions.Stop)
	for _, task := range actions.Start {
		e.run(ctx, task)
	}
	e.show(ctx)
	return actions.IsOver
}

// mayMove reports whether the fleet is this execution's, or may become that. Its credentials are for one apply.
func (e *execution) mayMove(ctx workflow.Context) bool {
	state := e.state()
	return e.standing == current && state != nil && state.Generation.Apply == e.wake.Apply &&
		(e.mayTake || state.Owner == e.owner(ctx))
}

// stepAside leaves the fleet to its owner. The decisions that came here as signals go into the journal for that.
func (e *execution) stepAside(ctx workflow.Context) {
	e.tasks.stopWaiting()
	for ; len(e.events) > 0; e.events = e.events[1:] {
		if command, isDecision := e.events[0].(fleet.Command); isDecision && e.state() != nil {
			call := e.start.Call()
			call.Edit = &fleet.Edit{Command: new(e.state().Bind(command, flow.Now(ctx)))}
			if !e.call(ctx, call) {
				return
			}
		}
	}
	e.standing = idle
}

func (e *execution) phase() release.Phase {
	if e.standing == idle {
		return release.Superseded
	}
	return e.state().LastPhase
}

func isHistoryLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > longestHistory
}

func (e *execution) nextStart() fleet.Start {
	start := e.start
	start.Wake = &e.wake
	return start
}

func (e *execution) logger(ctx workflow.Context) log.Logger {
	return log.With(workflow.GetLogger(ctx), "fleet", e.start.Fleet)
}
