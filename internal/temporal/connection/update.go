package connection

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/util/retry"
)

// Update sends an update to a workflow, and waits for its result, which goes to result unless that is nil.
//
// Temporal discards a workflow task that would close the workflow if an event has come meanwhile, and with it the
// update that the task had taken. Such an update is sent again. Its handler must know a repeat, since the discarded
// task may have written to a journal.
func (c *Conn) Update(ctx context.Context, options client.UpdateWorkflowOptions, result any) error {
	options.WaitForStage = client.WorkflowUpdateStageCompleted
	isNotReady := func(err error) bool {
		_, notReady := errors.AsType[*serviceerror.WorkflowNotReady](err)
		return notReady
	}
	backoff := wait.Backoff{Steps: 4, Duration: 50 * time.Millisecond, Factor: 2}
	return retry.OnError(backoff, isNotReady, func() error {
		handle, err := c.UpdateWorkflow(ctx, options)
		if err != nil {
			return err
		}
		return handle.Get(ctx, result)
	})
}
