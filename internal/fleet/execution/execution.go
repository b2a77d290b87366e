// Package execution reaches a fleet through Temporal. It finds, wakes and queries the workflow execution that runs the
// fleet. For clusters that the caller cannot reach, it has their workers do small jobs, which are called errands.
package execution

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/temporal/connection"
)

const queryTimeout = 30 * time.Second

// Execution is the latest one of a fleet's workflow.
type Execution struct {
	conn      *connection.Conn
	fleet, ID string
	IsOpen    bool
	// Start is nil for an execution of an earlier release.
	Start *fleet.Start
}

// Find returns nil if Temporal knows of none.
func Find(ctx context.Context, conn *connection.Conn, fleetName string) (*Execution, error) {
	described, err := conn.DescribeWorkflowExecution(ctx, fleet.WorkflowID(fleetName), "")
	if connection.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("asking Temporal about the fleet: %w", err)
	}
	info := described.GetWorkflowExecutionInfo()
	found := &Execution{
		conn:   conn,
		fleet:  fleetName,
		ID:     info.GetExecution().GetRunId(),
		IsOpen: info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING,
	}
	if memo := info.GetMemo().GetFields()[fleet.MemoHome]; memo != nil {
		err = converter.GetDefaultDataConverter().FromPayload(memo, &found.Start)
	}
	return found, err
}

// Serves reports whether the execution is open, and is for the journal in that home. It is false for nil.
func (e *Execution) Serves(home fleet.Start) bool {
	return e != nil && e.IsOpen && e.Start != nil && e.Start.IsAt(home)
}

// Terminate ends the execution, if it is still open.
func (e *Execution) Terminate(ctx context.Context, why string) error {
	err := e.conn.TerminateWorkflow(ctx, fleet.WorkflowID(e.fleet), e.ID, why)
	if err != nil && !connection.IsNotFound(err) {
		return fmt.Errorf("ending the fleet's earlier workflow: %w", err)
	}
	return nil
}

// Wake has the open execution read the journal and take the fleet, and starts one if there is none.
func Wake(ctx context.Context, conn *connection.Conn, start fleet.Start, wake fleet.Wake) error {
	wake.Temporal = conn.ID
	options := client.StartWorkflowOptions{
		TaskQueue:           cmp.Or(start.Home.TaskQueue, conn.TaskQueue),
		WorkflowTaskTimeout: 10 * time.Second,
		Memo:                map[string]any{fleet.MemoHome: start},
	}
	_, err := conn.SignalWithStartWorkflow(
		ctx, fleet.WorkflowID(start.Fleet), fleet.SignalWake, wake, options, fleet.Workflow, start)
	if err != nil {
		return fmt.Errorf("starting the fleet's workflow: %w", err)
	}
	return nil
}

// Ask returns the journal as the open execution has last seen it, and adds nothing to history. The reply has no state
// unless there is such an execution, and it has taken the fleet.
func Ask(ctx context.Context, conn *connection.Conn, fleetName string) (reply fleet.Reply, _ error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer, err := conn.Query(ctx, &client.QueryWorkflowWithOptionsRequest{
		WorkflowID:           fleet.WorkflowID(fleetName),
		QueryType:            fleet.QueryState,
		QueryRejectCondition: enums.QUERY_REJECT_CONDITION_NOT_OPEN,
	})
	if connection.IsNotFound(err) || err == nil && answer.QueryRejected != nil {
		return reply, nil
	}
	if err == nil {
		err = answer.QueryResult.Get(&reply)
	}
	if err != nil {
		return reply, fmt.Errorf("%w with the fleet's workflow, which needs a worker to answer: %w",
			connection.ErrLostContact, err)
	}
	return reply, nil
}

// Names lists the fleets that Temporal has an execution of.
func Names(ctx context.Context, conn *connection.Conn) (names []string, _ error) {
	query := fmt.Sprintf(`WorkflowType = %q AND ExecutionStatus != "ContinuedAsNew"`, fleet.Workflow)
	for info, err := range conn.Executions(ctx, query) {
		if err != nil {
			return nil, err
		}
		names = append(names, strings.TrimPrefix(info.GetExecution().GetWorkflowId(), fleet.WorkflowID("")))
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
