package connection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/version"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/util/logs"
)

const pollInterval = 250 * time.Millisecond

// CheckWorker says so if nothing would take up a run on the task queue, where Temporal would wait in silence.
func (c *Conn) CheckWorker(ctx context.Context, taskQueue string) error {
	servedHere := c.InWorker && taskQueue == c.TaskQueue
	if c.EngineDir != "" || servedHere {
		return nil
	}
	var lastErr error
	isServed := func(context.Context) (bool, error) {
		described, err := c.DescribeTaskQueue(ctx, taskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
		lastErr = err
		return slices.ContainsFunc(described.GetPollers(), isRecent), nil
	}
	// A worker that has just started takes a moment to show.
	if err := wait.PollUntilContextTimeout(ctx, pollInterval, 2*time.Second, true, isServed); err == nil {
		return nil
	}
	if lastErr != nil {
		return fmt.Errorf("asking Temporal about the task queue %s: %w", taskQueue, lastErr)
	}
	return fmt.Errorf("no worker serves the task queue %[1]s; start one on this Temporal with: "+
		"belay worker --task-queue %[1]s", taskQueue)
}

// isRecent allows for a poll that is still open, which lasts a minute.
func isRecent(poller *taskqueue.PollerInfo) bool {
	return time.Since(poller.GetLastAccessTime().AsTime()) < 90*time.Second
}

// oldestTemporal is the first release that takes updates by default, and keeps what the UI shows of a run.
var oldestTemporal = version.MajorMinor(1, 25)

// checkVersion lets a server pass that does not tell its version, as Temporal Cloud does not.
func checkVersion(ctx context.Context, c client.Client) error {
	info, err := c.WorkflowService().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	logs.Dropped(ctx, "asking Temporal for its version", err)
	if found, err := version.ParseGeneric(info.GetServerVersion()); err == nil && found.LessThan(oldestTemporal) {
		return fmt.Errorf("this Temporal has version %s, and Belay needs %s or later; upgrade it, or leave its "+
			"address out to use the embedded engine", found, oldestTemporal)
	}
	return nil
}

// IsUnreachable reports whether Temporal has given no answer, as opposed to a refusal.
func IsUnreachable(err error) bool {
	_, isDown := errors.AsType[*serviceerror.Unavailable](err)
	_, isSilent := errors.AsType[*serviceerror.DeadlineExceeded](err)
	return isDown || isSilent || errors.Is(err, context.DeadlineExceeded)
}

// Ping asks about the namespace, since Temporal Cloud refuses a health check with an API key.
func (c *Conn) Ping(ctx context.Context) error {
	request := &workflowservice.DescribeNamespaceRequest{Namespace: c.Namespace}
	_, err := c.WorkflowService().DescribeNamespace(ctx, request)
	return err
}
