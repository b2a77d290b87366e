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
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/run"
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
	return fmt.Errorf("no worker serves the task queue %[1]s; start one with: belay worker --task-queue %[1]s",
		taskQueue)
}

// isRecent allows for a poll that is still open, which lasts a minute.
func isRecent(poller *taskqueue.PollerInfo) bool {
	return time.Since(poller.GetLastAccessTime().AsTime()) < 90*time.Second
}

// EnsureAttributes registers Belay's search attributes, without which a run would hang, and waits until Temporal's
// caches know of them.
func (c *Conn) EnsureAttributes(ctx context.Context) error {
	missing := c.missingAttributes(ctx)
	if len(missing) == 0 {
		return nil
	}
	request := &operatorservice.AddSearchAttributesRequest{
		Namespace:        c.Namespace,
		SearchAttributes: map[string]enums.IndexedValueType{},
	}
	for _, name := range missing {
		request.SearchAttributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	if _, err := c.OperatorService().AddSearchAttributes(ctx, request); err != nil {
		return fmt.Errorf("search attributes are missing, and adding them failed: %w. Add them with: "+
			"temporal operator search-attribute create --namespace %s --name %s --type Keyword",
			err, c.Namespace, strings.Join(missing, " --type Keyword --name "))
	}
	allKnown := func(context.Context) (bool, error) { return len(c.missingAttributes(ctx)) == 0, nil }
	if err := wait.PollUntilContextTimeout(ctx, pollInterval, 2*time.Minute, true, allKnown); err != nil {
		return fmt.Errorf("the search attributes %s were added, and Temporal still does not know them; "+
			"check its visibility store", strings.Join(missing, ", "))
	}
	return nil
}

// missingAttributes asks by query, which needs fewer rights than the operator API. Temporal Cloud does not offer that.
func (c *Conn) missingAttributes(ctx context.Context) []string {
	var missing []string
	for _, name := range run.Attributes() {
		request := &workflowservice.CountWorkflowExecutionsRequest{Query: name + ` = ""`}
		if _, err := c.CountWorkflow(ctx, request); err != nil {
			missing = append(missing, name)
		}
	}
	return missing
}
