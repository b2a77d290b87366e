package upgrade

import (
	"cmp"
	"fmt"
	"slices"

	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/release"
)

// takeover is what a run's new execution needs from the history of the one that it replaces.
type takeover struct {
	request run.Request
	// unread are the decisions that came as signals, and that no workflow task has seen.
	unread []*historypb.HistoryEvent
}

// isOfEarlierVersion is false until a worker has begun the execution, since it then gets that worker's version.
func isOfEarlierVersion(history []*historypb.HistoryEvent) bool {
	hasBegun := false
	for _, event := range history {
		hasBegun = hasBegun || event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
		details := event.GetMarkerRecordedEventAttributes().GetDetails()
		var id string
		var version int
		if connection.Decode(details["change-id"], &id) == nil && id == flow.VersionID &&
			connection.Decode(details["version"], &version) == nil {
			return version < run.Version
		}
	}
	return hasBegun
}

// takeoverOf reads the history of an execution that shows that phase.
func takeoverOf(history []*historypb.HistoryEvent, phase release.Phase) (t takeover, _ error) {
	started := history[0].GetWorkflowExecutionStartedEventAttributes()
	if err := connection.Decode(started.GetInput(), &t.request); err != nil {
		return t, fmt.Errorf("reading the workflow's input: %w", err)
	}
	start := &t.request.Start
	start.New = false
	start.Opened = nil
	start.Replaces = &run.Replaced{Execution: started.GetOriginalExecutionRunId()}
	// A pause or an abort may still be waiting for its step to stop, and then only the history has it.
	var latest release.Action
	for _, event := range history {
		signal := event.GetWorkflowExecutionSignaledEventAttributes()
		update := event.GetWorkflowExecutionUpdateAcceptedEventAttributes().GetAcceptedRequest().GetInput()
		var command run.Command
		switch {
		case slices.Contains(flow.SignalledActions(), release.Action(signal.GetSignalName())):
			t.unread = append(t.unread, event)
		case update != nil && connection.Decode(update.GetArgs(), &command) == nil:
			latest = command.Action
			start.Credentials = cmp.Or(command.Credentials, start.Credentials)
		case event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
			seen := event.GetWorkflowTaskCompletedEventAttributes().GetStartedEventId()
			for len(t.unread) > 0 && t.unread[0].GetEventId() < seen {
				latest = release.Action(t.unread[0].GetWorkflowExecutionSignaledEventAttributes().GetSignalName())
				t.unread = t.unread[1:]
			}
		case event.GetEventType() == enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
			step := event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
			start.Replaces.HasBegun = start.Replaces.HasBegun || step != string(run.KindClaim)
		}
	}
	start.Replaces.HadStopped = phase != "" && !phase.Moving() || run.Command{Action: latest}.Stops()
	return t, nil
}
