package upgrade

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/google/uuid"
	"go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/release"
)

// replaceRun ends a run's execution, and starts another. Of several workers that do this at once, only the one that has
// ended it continues. If that one dies in between, the run shows its owner as lost, and any command resumes it.
func replaceRun(ctx context.Context, conn *connection.Conn, workflowID, runID string) error {
	history, err := conn.History(ctx, workflowID, runID)
	if err != nil || !isOfEarlierVersion(history) {
		return err
	}
	err = conn.TerminateWorkflow(ctx, workflowID, runID, "Belay was upgraded, and the run continues from "+
		"its stored state")
	if _, isClosed := errors.AsType[*serviceerror.NotFound](err); isClosed {
		return nil
	}
	if err != nil {
		return err
	}
	history, err = conn.History(ctx, workflowID, runID) // which is now complete
	if err != nil {
		return err
	}
	described, err := conn.DescribeWorkflowExecution(ctx, workflowID, runID)
	if err != nil {
		return err
	}
	attributes := described.GetWorkflowExecutionInfo().GetSearchAttributes().GetIndexedFields()
	var phase release.Phase
	if shown := attributes[run.AttributePhase]; shown != nil {
		err = converter.GetDefaultDataConverter().FromPayload(shown, &phase)
	}
	t, readErr := takeoverOf(history, phase)
	if err := cmp.Or(err, readErr); err != nil {
		return err
	}
	return t.start(ctx, conn, workflowID, history[0], attributes)
}

// start starts the new execution as the ended one was started, and passes the unread signals on.
func (t takeover) start(
	ctx context.Context, conn *connection.Conn, workflowID string, first *historypb.HistoryEvent,
	attributes map[string]*common.Payload,
) error {
	input, err := converter.GetDefaultDataConverter().ToPayloads(t.request)
	if err != nil {
		return err
	}
	isForeign := func(name string, _ *common.Payload) bool { return !slices.Contains(run.Attributes(), name) }
	maps.DeleteFunc(attributes, isForeign)
	before := first.GetWorkflowExecutionStartedEventAttributes()
	_, err = conn.WorkflowService().StartWorkflowExecution(ctx, &workflowservice.StartWorkflowExecutionRequest{
		Namespace:           conn.Namespace,
		RequestId:           uuid.NewString(),
		WorkflowId:          workflowID,
		WorkflowType:        before.GetWorkflowType(),
		TaskQueue:           before.GetTaskQueue(),
		WorkflowTaskTimeout: before.GetWorkflowTaskTimeout(),
		Memo:                before.GetMemo(),
		UserMetadata:        first.GetUserMetadata(),
		SearchAttributes:    &common.SearchAttributes{IndexedFields: attributes},
		Input:               input,
	})
	if _, isTaken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); err != nil && !isTaken {
		return err // otherwise a command has resumed the run first
	}
	for _, event := range t.unread {
		signal := event.GetWorkflowExecutionSignaledEventAttributes()
		_, err := conn.WorkflowService().SignalWorkflowExecution(ctx, &workflowservice.SignalWorkflowExecutionRequest{
			Namespace:         conn.Namespace,
			RequestId:         uuid.NewString(),
			WorkflowExecution: &common.WorkflowExecution{WorkflowId: workflowID},
			SignalName:        signal.GetSignalName(),
			Input:             signal.GetInput(),
			Identity:          signal.GetIdentity(),
		})
		if err != nil {
			return err
		}
	}
	return nil
}
