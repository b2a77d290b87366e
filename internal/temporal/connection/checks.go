package connection

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/belay/belay/internal/rules/run"
)

// within reports whether done became true in time.
func within(ctx context.Context, patience time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) || ctx.Err() != nil {
			return false
		}
	}
	return true
}

// CheckWorker says so if nothing would take up a run on the task queue, where Temporal would wait in silence.
func (c *Conn) CheckWorker(ctx context.Context, taskQueue string) (err error) {
	if c.EngineDir != "" || c.InWorker && taskQueue == c.TaskQueue {
		return nil
	}
	served := within(ctx, 2*time.Second, func() bool { // a worker that has just started takes a moment to show
		var described *workflowservice.DescribeTaskQueueResponse
		described, err = c.DescribeTaskQueue(ctx, taskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
		return slices.ContainsFunc(described.GetPollers(), func(poller *taskqueue.PollerInfo) bool {
			return time.Since(poller.GetLastAccessTime().AsTime()) < 90*time.Second // a poll lasts a minute
		})
	})
	switch {
	case served:
		return nil
	case err != nil:
		return fmt.Errorf("asking Temporal about the task queue %s: %w", taskQueue, err)
	}
	return fmt.Errorf("no worker serves the task queue %[1]s; start one with: belay worker --task-queue %[1]s", taskQueue)
}

// EnsureAttributes registers Belay's search attributes, without which a run would hang, and waits until Temporal's caches know of them.
func (c *Conn) EnsureAttributes(ctx context.Context) error {
	missing := c.missingAttributes(ctx)
	if len(missing) == 0 {
		return nil
	}
	request := &operatorservice.AddSearchAttributesRequest{Namespace: c.Namespace, SearchAttributes: map[string]enums.IndexedValueType{}}
	for _, name := range missing {
		request.SearchAttributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	if _, err := c.OperatorService().AddSearchAttributes(ctx, request); err != nil {
		return fmt.Errorf("search attributes are missing, and adding them failed: %w. Add them with: temporal operator search-attribute create --namespace %s --name %s --type Keyword",
			err, c.Namespace, strings.Join(missing, " --type Keyword --name "))
	}
	if !within(ctx, 2*time.Minute, func() bool { return len(c.missingAttributes(ctx)) == 0 }) {
		return fmt.Errorf("the search attributes %s were added, and Temporal still does not know them; check its visibility store", strings.Join(missing, ", "))
	}
	return nil
}

// missingAttributes asks by query, which needs fewer rights than the operator API. Temporal Cloud does not offer that.
func (c *Conn) missingAttributes(ctx context.Context) []string {
	return slices.DeleteFunc(run.Attributes(), func(name string) bool {
		_, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: name + ` = ""`})
		return err == nil
	})
}
