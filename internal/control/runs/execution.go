package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

const (
	queryTimeout = 20 * time.Second
	// queryEvery is how often a follower asks though history has not grown, to learn that no worker is left to answer.
	queryEvery = 5 * time.Second
	// queryEveryInHook is shorter, since a hook's output adds nothing to history.
	queryEveryInHook = time.Second
)

// errElsewhere means that an execution has ended and its run has not.
var errElsewhere = errors.New("the run continues on another machine")

// execution is one execution of a run's workflow. Until isRunning has found it, an empty runID means the latest.
type execution struct {
	conn              *connection.Conn
	workflowID, runID string
	// These are known only once isRunning has asked. A run that was started from plain JSON has no namespace at first.
	taskQueue, workflow, namespace string
}

func (e *execution) isRunning(ctx context.Context) (bool, error) {
	described, err := e.conn.DescribeWorkflowExecution(ctx, e.workflowID, e.runID)
	if connection.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("asking Temporal about the run: %w", err)
	}
	info := described.GetWorkflowExecutionInfo()
	e.runID = info.GetExecution().GetRunId()
	e.taskQueue = info.GetTaskQueue()
	e.workflow = info.GetType().GetName()
	if attribute := info.GetSearchAttributes().GetIndexedFields()[run.AttributeNamespace]; attribute != nil {
		if err := converter.GetDefaultDataConverter().FromPayload(attribute, &e.namespace); err != nil {
			return false, fmt.Errorf("reading the run's namespace in Temporal: %w", err)
		}
	}
	return info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, nil
}

// isRunIn keeps a journal, which anyone in its namespace can write, from leading to another namespace's workflow.
func (e *execution) isRunIn(namespace string) bool {
	return e.workflow == run.Workflow && (e.namespace == "" || e.namespace == namespace)
}

func (e *execution) checkWorker(ctx context.Context) error {
	if e.taskQueue == "" {
		return nil
	}
	return e.conn.CheckWorker(ctx, e.taskQueue)
}

func (e *execution) status(ctx context.Context) (release.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var status release.Status
	answer, err := e.conn.Query(ctx, &client.QueryWorkflowWithOptionsRequest{
		WorkflowID: e.workflowID,
		RunID:      e.runID,
		QueryType:  run.QueryStatus,
	})
	if err != nil {
		return status, err
	}
	err = answer.QueryResult.Get(&status)
	return status, err
}

// shownHold is the hold that the execution shows. It is nil if there is none, or if the execution does not answer.
func (e *execution) shownHold(ctx context.Context) *release.Hold {
	status, err := e.status(ctx)
	logs.Dropped(ctx, "asking the run for its hold", err)
	return status.Hold
}

func (e *execution) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	return e.conn.WhileAlive(ctx, fmt.Errorf(
		"%w: the engine has stopped. Nothing was rolled back; `belay watch` or `belay retry` resumes the run",
		ErrLostContact))
}

// decide sends the command as an update, which answers once it is journaled.
func (e *execution) decide(ctx context.Context, command run.Command) error {
	ctx, stop := e.whileAlive(ctx)
	defer stop()
	err := e.update(ctx, command)
	failure, failed := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case err == nil:
		return nil
	case failed && failure.Type() == run.ErrorRefused:
		return ownersRefusal(failure.Message())
	case failed, connection.IsNotFound(err):
		return errUndelivered
	case ctx.Err() != nil:
		return unanswered(context.Cause(ctx))
	default:
		return unanswered(err)
	}
}

func (e *execution) update(ctx context.Context, command run.Command) error {
	return e.conn.Update(ctx, client.UpdateWorkflowOptions{
		UpdateID:   command.ID,
		WorkflowID: e.workflowID,
		RunID:      e.runID,
		UpdateName: run.UpdateDecide,
		Args:       []any{command},
	}, nil)
}

// follow asks for the status whenever the history grows, until see returns false or the run ends.
// It fails with errElsewhere if the execution ends before its run.
func (e *execution) follow(ctx context.Context, see func(release.Status) (goOn bool)) error {
	ctx, stop := e.whileAlive(ctx)
	defer stop()
	grown, closed := e.tail(ctx)
	lastAnswer := time.Now()
	interval := queryEvery
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-closed:
			return e.seeResult(ctx, see)
		case <-grown:
		case <-time.After(interval):
		}
		status, err := e.status(ctx)
		switch {
		case err == nil:
			lastAnswer = time.Now()
			interval = intervalAfter(status)
			if !see(status) {
				return nil
			}
		case ctx.Err() == nil && time.Since(lastAnswer) > patience:
			return fmt.Errorf("%w: no worker has answered for %s; the run continues when one is back: %w",
				ErrLostContact, patience, err)
		default:
			logs.Dropped(ctx, "asking the run for its status", err)
		}
	}
}

func intervalAfter(status release.Status) time.Duration {
	for _, step := range status.Steps {
		if step.Runs && (step.State == release.StepRunning || step.State == release.StepRetrying) {
			return queryEveryInHook
		}
	}
	return queryEvery
}

func (e *execution) seeResult(ctx context.Context, see func(release.Status) bool) error {
	var status release.Status
	onlyThisOne := client.WorkflowRunGetOptions{DisableFollowingRuns: true}
	err := e.conn.GetWorkflow(ctx, e.workflowID, e.runID).GetWithOptions(ctx, &status, onlyThisOne)
	if failure, failed := errors.AsType[*temporal.ApplicationError](err); failed && failure.HasDetails() {
		err = failure.Details(&status)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), errElsewhere)
	}
	see(status)
	return nil
}

// tail long-polls the history until ctx ends. grown gets a value when the workflow has done something,
// and closed is closed at the history's end.
func (e *execution) tail(ctx context.Context) (grown, closed <-chan struct{}) {
	grew := make(chan struct{}, 1)
	ended := make(chan struct{})
	go func() {
		err := apiwait.PollUntilContextCancel(ctx, journalPoll, true, func(ctx context.Context) (bool, error) {
			return e.readHistory(ctx, grew) == nil, nil
		})
		if err == nil {
			close(ended)
		}
	}()
	return grew, ended
}

// readHistory returns nil at the history's end.
func (e *execution) readHistory(ctx context.Context, grew chan<- struct{}) error {
	history := e.conn.GetWorkflowHistory(ctx, e.workflowID, e.runID, true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for history.HasNext() {
		event, err := history.Next()
		if err != nil {
			return err
		}
		if event.GetEventType() != enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			continue
		}
		select {
		case grew <- struct{}{}:
		default:
		}
	}
	return nil
}
