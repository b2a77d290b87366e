package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/release"
)

type execution struct {
	conn                         *connection.Conn
	workflowID, runID, taskQueue string
}

func (e *execution) query(ctx context.Context) (status release.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	answer, err := e.conn.QueryWorkflow(ctx, e.workflowID, e.runID, run.QueryStatus)
	if err == nil {
		err = answer.Get(&status)
	}
	return status, err
}

func (e *execution) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	return e.conn.WhileAlive(ctx, fmt.Errorf("%w: the engine has stopped. Nothing was rolled back; `belay watch` or `belay retry` resumes the run", ErrLostContact))
}

// follow asks for the status whenever the history grows, until see returns false.
func (e *execution) follow(ctx context.Context, see func(release.Status) bool) error {
	ctx, stop := e.whileAlive(ctx)
	defer stop()
	moved, closed := make(chan struct{}, 1), make(chan struct{})
	go e.tail(ctx, moved, closed)
	for heard := time.Now(); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-closed:
			var status release.Status
			err := e.conn.GetWorkflow(ctx, e.workflowID, e.runID).GetWithOptions(ctx, &status, client.WorkflowRunGetOptions{DisableFollowingRuns: true})
			if err != nil {
				return cmp.Or(context.Cause(ctx), errElsewhere)
			}
			see(status)
			return nil
		case <-moved:
		case <-time.After(5 * time.Second):
		}
		status, err := e.query(ctx)
		switch {
		case err == nil && !see(status):
			return nil
		case err == nil:
			heard = time.Now()
		case ctx.Err() == nil && time.Since(heard) > patience:
			return fmt.Errorf("%w: no worker has answered for %s; the run goes on when one is back: %w", ErrLostContact, patience, err)
		}
	}
}

// tail long-polls the history.
func (e *execution) tail(ctx context.Context, moved chan<- struct{}, closed chan<- struct{}) {
	for ; ctx.Err() == nil; time.Sleep(journalPoll) {
		history := e.conn.GetWorkflowHistory(ctx, e.workflowID, e.runID, true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		var err error
		for err == nil && history.HasNext() {
			event, failed := history.Next()
			if err = failed; event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				select {
				case moved <- struct{}{}:
				default:
				}
			}
		}
		if err == nil {
			close(closed)
			return
		}
	}
}

func (e *execution) running(ctx context.Context) (bool, error) {
	described, err := e.conn.DescribeWorkflowExecution(ctx, e.workflowID, e.runID)
	if _, unknown := errors.AsType[*serviceerror.NotFound](err); unknown {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("asking Temporal about the run: %w", err)
	}
	info := described.GetWorkflowExecutionInfo()
	e.runID, e.taskQueue = info.GetExecution().GetRunId(), info.GetTaskQueue()
	return info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, nil
}
