package connection

import (
	"runtime/debug"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
)

// NewWorker builds a worker for the connection's task queue, with nothing registered yet.
// When it stops, steps in flight get drain to finish; after that another worker takes them up.
func (c *Conn) NewWorker(drain time.Duration, interceptors ...interceptor.WorkerInterceptor) worker.Worker {
	c.InWorker = true
	worker.SetBinaryChecksum(buildName()) //nolint:staticcheck // or the SDK hashes the whole program, for 0.4 s
	return worker.New(c.Client, c.TaskQueue, worker.Options{
		// Saves to the journal are local activities, with slots of their own, so long waits cannot starve them.
		MaxConcurrentActivityExecutionSize: 500,
		MaxConcurrentActivityTaskPollers:   4,
		MaxConcurrentWorkflowTaskPollers:   4,
		StickyScheduleToStartTimeout:       time.Second,
		DeadlockDetectionTimeout:           30 * time.Second, // a busy machine is no deadlock
		WorkerStopTimeout:                  drain,
		Interceptors:                       interceptors,
	})
}

// buildName tells builds apart in a workflow's history.
func buildName() string {
	if info, isKnown := debug.ReadBuildInfo(); isKnown {
		return info.Main.Path + "@" + info.Main.Version
	}
	return "belay"
}
