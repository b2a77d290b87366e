package connection

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"
)

// firstQueryTimeout is ample for a query that has reached a worker.
const firstQueryTimeout = 5 * time.Second

// Query asks a workflow. Temporal may never answer a query that comes just as the workflow closes, so one that has no
// prompt answer is asked once more, with the time that ctx has left.
func (c *Conn) Query(
	ctx context.Context, request *client.QueryWorkflowWithOptionsRequest,
) (*client.QueryWorkflowWithOptionsResponse, error) {
	began := time.Now()
	first, cancel := context.WithTimeout(ctx, firstQueryTimeout)
	defer cancel()
	answer, err := c.QueryWorkflowWithOptions(first, request)
	// The server gives up a little before the deadline, and so its error may come first.
	wasPrompt := time.Since(began) < firstQueryTimeout/2
	if err == nil || wasPrompt || ctx.Err() != nil {
		return answer, err
	}
	return c.QueryWorkflowWithOptions(ctx, request)
}
