package fleets

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
)

const queryTimeout = 30 * time.Second

var (
	// errTryAgain means that the fleet has changed hands, or may have. What was sent can be sent again.
	errTryAgain = errors.New("other commands kept taking the fleet over; see belay fleet status, and try again")

	errEngineStopped = fmt.Errorf(
		"%w: the engine has stopped. Nothing was rolled back; `belay fleet apply` goes on", connection.ErrLostContact)
)

func isNotFound(err error) bool {
	_, notFound := errors.AsType[*serviceerror.NotFound](err)
	return notFound
}

// askWorkflow returns no state if Temporal has no execution to trust. running is the ID of one that is open.
func askWorkflow(ctx context.Context, conn *connection.Conn, name string) (_ *fleet.State, running string, _ error) {
	described, err := conn.DescribeWorkflowExecution(ctx, fleet.WorkflowID(name), "")
	if isNotFound(err) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	info := described.GetWorkflowExecutionInfo()
	switch info.GetStatus() {
	case enums.WORKFLOW_EXECUTION_STATUS_FAILED: // as after a reset, and its state is then an earlier one
		return nil, "", nil
	case enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
		running = info.GetExecution().GetRunId()
	}
	state, err := queryState(ctx, conn, name, enums.QUERY_REJECT_CONDITION_NONE)
	return state, running, err
}

// queryState returns no state if the condition rejects the query.
func queryState(
	ctx context.Context, conn *connection.Conn, name string, reject enums.QueryRejectCondition,
) (*fleet.State, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer, err := conn.Query(ctx, &client.QueryWorkflowWithOptionsRequest{
		WorkflowID:           fleet.WorkflowID(name),
		QueryType:            fleet.QueryState,
		Args:                 []any{fleet.Format},
		QueryRejectCondition: reject,
	})
	if err != nil {
		return nil, fmt.Errorf("%w with the fleet's workflow, which needs a worker to answer: %w",
			connection.ErrLostContact, err)
	}
	if answer.QueryRejected != nil {
		return nil, nil
	}
	var packed []byte
	if err := answer.QueryResult.Get(&packed); err != nil {
		return nil, fmt.Errorf("reading the fleet's state: %w", err)
	}
	return unpack(packed)
}

func unpack(packed []byte) (*fleet.State, error) {
	state, err := fleet.Unpack(packed)
	if err != nil {
		return nil, err
	}
	state.Upgrade()
	return state, nil
}

// update sends a decision or a file to the execution that was found, and to no later one, which may have a newer
// file. It waits for the answer. what names it in a refusal.
func update[In, Out any](ctx context.Context, found known, name, what string, in In, out *Out) error {
	ctx, stop := found.conn.WhileAlive(ctx, errEngineStopped)
	defer stop()
	err := found.conn.Update(ctx, client.UpdateWorkflowOptions{
		WorkflowID: fleet.WorkflowID(found.name),
		RunID:      found.running,
		UpdateName: name,
		Args:       []any{in},
	}, out)
	failure, failed := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case err == nil:
		return nil
	case failed && failure.Type() == run.ErrorRefused:
		return refused(what, failure.Message())
	case failed && strings.HasPrefix(failure.Message(), "unknown update"):
		return refused(what, "the worker of the fleet's workflow is of an earlier Belay; upgrade the workers first")
	case failed, isNotFound(err):
		return errTryAgain
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return unanswered(err)
	}
}

func refused(what, why string) error {
	return &runs.RefusedError{Message: fmt.Sprintf("%s was refused: %s", what, why)}
}

func unanswered(err error) error {
	return fmt.Errorf("%w before the fleet answered, so it may or may not have taken this; see belay fleet status: %w",
		connection.ErrLostContact, err)
}
