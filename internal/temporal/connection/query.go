package connection

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
)

// firstQueryTimeout is ample for a query that has reached a worker.
const firstQueryTimeout = 5 * time.Second

// Query asks a workflow. Temporal may never answer a query that comes just as the workflow closes, so one that has no
// prompt answer is asked once more, with the time that ctx has left.
func (c *Conn) Query(
	ctx context.Context, request *client.QueryWorkflowWithOptionsRequest,
) (*client.QueryWorkflowWithOptionsResponse, error) {
	began := time.Now()
	first, cancel := context.WithTimeout(ctx, firstQueryTimeout)
	defer cancel()
	answer, err := c.QueryWorkflowWithOptions(first, request)
	// The server gives up a little before the deadline, and so its error may come first.
	wasPrompt := time.Since(began) < firstQueryTimeout/2
	if err == nil || wasPrompt || ctx.Err() != nil {
		return answer, err
	}
	return c.QueryWorkflowWithOptions(ctx, request)
}

// Executions lists those that match a visibility query. An error ends the list.
func (c *Conn) Executions(ctx context.Context, query string) iter.Seq2[*workflowpb.WorkflowExecutionInfo, error] {
	return func(yield func(*workflowpb.WorkflowExecutionInfo, error) bool) {
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: query}
		for {
			page, err := c.ListWorkflow(ctx, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, info := range page.GetExecutions() {
				if !yield(info, nil) {
					return
				}
			}
			if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
				return
			}
		}
	}
}

// History reads all the events that an execution has so far.
func (c *Conn) History(ctx context.Context, workflowID, runID string) (events []*historypb.HistoryEvent, _ error) {
	history := c.GetWorkflowHistory(ctx, workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for history.HasNext() {
		event, err := history.Next()
		if err != nil {
			return nil, fmt.Errorf("reading the history of %s: %w", workflowID, err)
		}
		events = append(events, event)
	}
	return events, nil
}

// IsNotFound reports whether Temporal does not know an execution, or not as running.
func IsNotFound(err error) bool {
	_, notFound := errors.AsType[*serviceerror.NotFound](err)
	return notFound
}

// Decode reads a value from a history's event.
func Decode(payloads *common.Payloads, into any) error {
	return converter.GetDefaultDataConverter().FromPayloads(payloads, into)
}
