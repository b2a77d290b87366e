// Package temporaltest is an in-memory Temporal client that runs no workflow, for unit tests of the requests that a
// caller sends. With testing/synctest as the clock, a test of a takeover does not have to wait for the lease to expire.
package temporaltest

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
)

// ID is that of every such Temporal.
const ID = "here"

// Temporal has at most one open execution.
type Temporal struct {
	client.Client
	// OnUpdate answers an update, and OnStart gives the result of a workflow that is started and at once waited for.
	OnUpdate func(argument any) error
	OnStart  func(input any) (result any)

	mu    sync.Mutex
	open  *workflowpb.WorkflowExecutionInfo
	calls []string
}

// Conn is a connection to it, as a worker has.
func (t *Temporal) Conn() *connection.Conn {
	return &connection.Conn{Client: t, ID: ID, TaskQueue: run.TaskQueue, InWorker: true}
}

// Calls lists the requests that would have changed something, such as "start" and "update".
func (t *Temporal) Calls() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.calls)
}

func (t *Temporal) note(call string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = append(t.calls, call)
}

// Open gives it an open execution of that workflow, whose run ID is "open".
func (t *Temporal) Open(workflowType string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open = &workflowpb.WorkflowExecutionInfo{
		Execution: &common.WorkflowExecution{RunId: "open"},
		Type:      &common.WorkflowType{Name: workflowType},
		Status:    enums.WORKFLOW_EXECUTION_STATUS_RUNNING,
	}
}

// Close ends that execution.
func (t *Temporal) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open = nil
}

// DescribeWorkflowExecution implements client.Client.
func (t *Temporal) DescribeWorkflowExecution(
	context.Context, string, string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		return nil, serviceerror.NewNotFound("there is no such execution")
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: t.open}, nil
}

// CountWorkflow implements client.Client.
func (t *Temporal) CountWorkflow(
	ctx context.Context, _ *workflowservice.CountWorkflowExecutionsRequest,
) (*workflowservice.CountWorkflowExecutionsResponse, error) {
	counted := &workflowservice.CountWorkflowExecutionsResponse{}
	if described, _ := t.DescribeWorkflowExecution(ctx, "", ""); described != nil {
		counted.Count = 1
	}
	return counted, nil
}

// QueryWorkflowWithOptions implements client.Client. No execution ever answers.
func (t *Temporal) QueryWorkflowWithOptions(
	context.Context, *client.QueryWorkflowWithOptionsRequest,
) (*client.QueryWorkflowWithOptionsResponse, error) {
	return nil, serviceerror.NewNotFound("there is no such execution")
}

// ExecuteWorkflow implements client.Client.
func (t *Temporal) ExecuteWorkflow(
	_ context.Context, _ client.StartWorkflowOptions, _ any, arguments ...any,
) (client.WorkflowRun, error) {
	if t.OnStart != nil {
		return started{result: t.OnStart(arguments[0])}, nil
	}
	t.note("start")
	return started{}, nil
}

// SignalWithStartWorkflow implements client.Client.
func (t *Temporal) SignalWithStartWorkflow(
	_ context.Context, _, signal string, argument any, _ client.StartWorkflowOptions, _ any, _ ...any,
) (client.WorkflowRun, error) {
	t.note(signal)
	return started{}, t.OnUpdate(argument)
}

// UpdateWorkflow implements client.Client.
func (t *Temporal) UpdateWorkflow(
	_ context.Context, options client.UpdateWorkflowOptions,
) (client.WorkflowUpdateHandle, error) {
	t.note("update")
	return updated{}, t.OnUpdate(options.Args[0])
}

type started struct {
	client.WorkflowRun
	result any
}

func (started) GetID() string    { return "workflow" }
func (started) GetRunID() string { return "started" }

func (s started) Get(_ context.Context, into any) error {
	encoded, err := json.Marshal(s.result)
	return cmp.Or(err, json.Unmarshal(encoded, into))
}

type updated struct{ client.WorkflowUpdateHandle }

func (updated) Get(context.Context, any) error { return nil }
