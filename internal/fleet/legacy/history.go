package legacy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/release"
)

// An earlier release's execution cannot be asked for its state, since this release cannot replay its history. That
// history has the state that it began with and all that has happened since, so fleet.Next arrives at the same place.

// command is a decision as those releases have sent it.
type command struct {
	fleet.Command
	Fix    layer `json:"fix"`
	Early  bool
	Access map[string]struct{ Credentials string }
}

type layer struct {
	Digest string
	Data   []byte
	Values release.Values
}

// request is the input of an activity: a Survey or a Watch of some members, or a Visit to one.
type request struct {
	Members []struct{ Member string }
	Member  string
	Ask     *run.Command
}

type observation struct {
	fleet.Observation
	Move  fleet.Outcome
	Fixes []struct {
		fleet.Fix
		layer
	}
}

// folding is a fleet on its way through a history.
type folding struct {
	*Fleet
	runID string
	now   time.Time
	// commands counts those so far, since a signal's ID has its number.
	commands int
	// tasks are the activities by the IDs of their events, and refusals what the updates with those IDs were answered.
	tasks    map[int64]fleet.Task
	refusals map[int64]string
	// waveBegan is when the fleet came to its present wave.
	waveBegan time.Time
}

// FromHistory returns nil for an execution that had no say in its fleet, as after a reset.
func FromHistory(history []*historypb.HistoryEvent) (*Fleet, error) {
	started := history[0].GetWorkflowExecutionStartedEventAttributes()
	var packed []byte
	if err := connection.Decode(started.GetInput(), &packed); err != nil {
		return nil, fmt.Errorf("reading the input of the fleet's workflow: %w", err)
	}
	left, in, err := unpack(packed)
	failure := history[len(history)-1].GetWorkflowExecutionFailedEventAttributes().GetFailure()
	if err != nil || failure.GetApplicationFailureInfo().GetType() == run.ErrorLost {
		return nil, err
	}
	f := &folding{
		Fleet:    left,
		runID:    started.GetOriginalExecutionRunId(),
		now:      history[0].GetEventTime().AsTime(),
		tasks:    map[int64]fleet.Task{},
		refusals: refusalsIn(history),
	}
	soak := f.State.Rules.Soak
	f.State.Rules.Soak = 0 // the history shows when each wave really began
	for _, waiting := range in.Requests {
		f.decide(waiting)
	}
	for _, event := range history {
		f.now = event.GetEventTime().AsTime()
		if err := f.take(event); err != nil {
			return nil, fmt.Errorf("reading event %d of the fleet's workflow: %w", event.GetEventId(), err)
		}
	}
	f.State.Rules.Soak = soak
	if !f.waveBegan.IsZero() {
		f.State.ResumeSoak(f.waveBegan)
	}
	return left, nil
}

func refusalsIn(history []*historypb.HistoryEvent) map[int64]string {
	refusals := map[int64]string{}
	for _, event := range history {
		completed := event.GetWorkflowExecutionUpdateCompletedEventAttributes()
		if failure := completed.GetOutcome().GetFailure(); failure != nil {
			refusals[completed.GetAcceptedEventId()] = failure.GetMessage()
		}
	}
	return refusals
}

func (f *folding) apply(event fleet.Event) {
	before := f.State.Summary(f.now)
	f.State, _ = fleet.Next(f.State, f.now, event)
	if after := f.State.Summary(f.now); after.Wave != before.Wave {
		f.waveBegan = f.now
	}
}

func (f *folding) take(event *historypb.HistoryEvent) error {
	switch event.GetEventType() {
	case enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		return f.takeRequest(event.GetEventId(), event.GetActivityTaskScheduledEventAttributes())
	case enums.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		return f.takeResult(event.GetActivityTaskCompletedEventAttributes())
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
		f.takeSignal(event.GetWorkflowExecutionSignaledEventAttributes())
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_ACCEPTED:
		update := event.GetWorkflowExecutionUpdateAcceptedEventAttributes().GetAcceptedRequest().GetInput()
		var c command
		if update.GetName() == "decide" && connection.Decode(update.GetArgs(), &c) == nil {
			f.takeUpdate(c, f.refusals[event.GetEventId()])
		}
	}
	return nil
}

func (f *folding) takeRequest(id int64, scheduled *historypb.ActivityTaskScheduledEventAttributes) error {
	kind, isAboutMembers := map[string]fleet.TaskKind{
		"Survey": fleet.Look, "Visit": fleet.Sync, "Watch": fleet.Watch,
	}[scheduled.GetActivityType().GetName()]
	var asked request
	if !isAboutMembers {
		return nil
	}
	if err := connection.Decode(scheduled.GetInput(), &asked); err != nil {
		return err
	}
	index := func(name string) int {
		return slices.IndexFunc(f.State.Members, func(m fleet.Member) bool { return m.Name == name })
	}
	var members []int
	for _, at := range asked.Members {
		members = append(members, index(at.Member))
	}
	if kind == fleet.Sync {
		members = []int{index(asked.Member)}
	}
	if len(members) == 0 || slices.Contains(members, -1) {
		return errors.New("it is about a member that the fleet does not have")
	}
	f.tasks[id] = f.State.Batches(kind, members)[0]
	if kind == fleet.Sync {
		f.tasks[id] = f.State.OrderFor(kind, members[0])
		order := f.tasks[id].Order
		if order.Decision == nil || asked.Ask == nil {
			order.Decision = asked.Ask
		}
	}
	return nil
}

func (f *folding) takeResult(completed *historypb.ActivityTaskCompletedEventAttributes) error {
	task, isKnown := f.tasks[completed.GetScheduledEventId()]
	if !isKnown {
		return nil
	}
	var found []observation
	var watched []*fleet.WatchResult
	var err error
	switch task.Kind {
	case fleet.Sync:
		found = make([]observation, 1)
		err = connection.Decode(completed.GetResult(), &found[0])
	case fleet.Look:
		err = connection.Decode(completed.GetResult(), &found)
	default:
		err = connection.Decode(completed.GetResult(), &watched)
	}
	for n, result := range watched {
		if result != nil && result.Bad != nil && n < len(task.Members) {
			f.apply(fleet.WentBad{Member: task.Members[n], Cause: *result.Bad})
		}
	}
	if len(found) == 0 || err != nil {
		return err
	}
	done := fleet.Done{Task: task}
	for n, one := range found[:min(len(found), len(task.Members))] {
		one.Outcome = one.Move
		one.Report = fleet.MigrateReport(one.Report)
		done.Result.Found = append(done.Result.Found, one.Observation)
		for _, stored := range one.Fixes { // those releases kept a fix in the journals of the members that had it
			fix := stored.Fix
			fix.Input, fix.Answer.Values = stored.Digest, stored.Values
			f.apply(fleet.Recovered{Member: task.Members[n], Seen: one.Report, Fix: fix, Data: stored.Data})
		}
	}
	f.apply(done)
	return nil
}

func (f *folding) takeSignal(signal *historypb.WorkflowExecutionSignaledEventAttributes) {
	name := signal.GetSignalName()
	var report run.Report
	var c command
	switch {
	case name == run.SignalMember && connection.Decode(signal.GetInput(), &report) == nil:
		f.apply(fleet.Reported(fleet.MigrateReport(report)))
	case name == "decide" && connection.Decode(signal.GetInput(), &c) == nil:
		f.decide(c)
	case slices.Contains(flow.SignalledActions(), release.Action(name)):
		c.Action = release.Action(name)
		for _, payload := range signal.GetInput().GetPayloads() {
			if err := flow.DecodeSignal(payload.GetData(), &c.FleetAnswer); err != nil {
				c.Malformed = err.Error()
			}
		}
		f.decide(c)
	}
}

// takeUpdate goes by the answer that the update has got.
func (f *folding) takeUpdate(c command, refusal string) {
	if refusal == "" {
		c.Rollout = ""
		if c.Hold != "" {
			c.Hold = cmp.Or(f.State.Gate(f.now), &release.FleetGate{ID: release.NoGate}).ID
		}
		f.decide(c)
		return
	}
	f.commands++
	decision := c.Decision(f.now)
	decision.Refused = refusal
	f.apply(fleet.Recorded(decision))
}

func (f *folding) decide(c command) {
	f.commands++
	f.renew(c.Access)
	c.ID = cmp.Or(c.ID, fmt.Sprintf("%s-%d", f.runID, f.commands))
	c.Input, c.Data = c.Fix.Digest, c.Fix.Data
	if c.Early {
		c.Hold = release.NoGate
	}
	before := f.State.Mode
	f.apply(c.Command)
	if f.State.Mode != before {
		f.stop = nil
		if c.Stops() {
			f.stop = &c.Command
		}
	}
}
