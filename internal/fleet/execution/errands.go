package execution

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// largestPayload is just under Temporal's limit.
	largestPayload = 2<<20 - 64<<10
	// An errand that no worker has done in time is never done, so a decision cannot act on a later day.
	callTimeout = 90 * time.Second
	taskTimeout = 15 * time.Minute
)

// Errands has workers do a fleet's work, each time by a short workflow of its own. It implements fleet.Hands.
type Errands struct{ Conn *connection.Conn }

// AtHome reads or writes a fleet's journal. What goes wrong is in the reply.
func (e Errands) AtHome(ctx context.Context, call fleet.Call) (reply fleet.Reply) {
	if why := e.send(ctx, call.Fleet, call.Home.TaskQueue, callTimeout, fleet.Errand{Call: &call}, &reply); why != nil {
		reply.Error = why
	}
	return reply
}

// Do inspects or plans members. What goes wrong is in the result.
func (e Errands) Do(ctx context.Context, task fleet.Task) (result fleet.Result) {
	if why := e.send(ctx, task.Fleet, task.Queue, taskTimeout, fleet.Errand{Task: &task}, &result); why != nil {
		result.Error = why
	}
	return result
}

func (e Errands) send(
	ctx context.Context, fleetName, queue string, timeout time.Duration, errand fleet.Errand, result any,
) *release.Cause {
	input, err := json.Marshal(errand)
	if err == nil && len(input) > largestPayload {
		return &release.Cause{
			Reason: run.ReasonBadInput,
			Message: fmt.Sprintf("this takes %d KiB, and Temporal carries "+
				"at most 2 MiB; move large values to Secrets for valuesFrom, or split the fleet", len(input)>>10),
		}
	}
	if err == nil && e.Conn.CheckWorker(ctx, queue) != nil {
		return fleet.NoWorker(queue)
	}
	if deadline, has := ctx.Deadline(); has {
		timeout = max(min(timeout, time.Until(deadline)), time.Second)
	}
	var started client.WorkflowRun
	if err == nil {
		started, err = e.Conn.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID:                       "belay-fleet-errand/" + fleetName + "/" + uuid.NewString(),
			TaskQueue:                queue,
			WorkflowExecutionTimeout: timeout,
		}, fleet.ErrandWorkflow, json.RawMessage(input))
	}
	if err == nil {
		err = started.Get(ctx, result)
	}
	if err != nil {
		why := text.Line(err.Error(), 300)
		message := fmt.Sprintf("the workers of the task queue %s did not answer: %s", queue, why)
		return &release.Cause{Reason: run.ReasonUnreachable, Message: message}
	}
	return nil
}
