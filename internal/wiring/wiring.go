// Package wiring is the one place where workflows and activities are put together, for the embedded engine and for package worker.
package wiring

import (
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/belay/belay/activities"
	"github.com/belay/belay/internal/host"
	"github.com/belay/belay/internal/link"
	"github.com/belay/belay/workflows"
)

// NewWorker builds a worker. When it stops, steps in flight get drain to finish; after that another worker takes them up.
func NewWorker(conn *link.Conn, h host.Host, drain time.Duration) worker.Worker {
	conn.Working = true
	w := worker.New(conn.Client, conn.TaskQueue, worker.Options{
		// Saves to the journal are local activities, with slots of their own, so long waits cannot starve them.
		MaxConcurrentActivityExecutionSize: 500,
		MaxConcurrentActivityTaskPollers:   4,
		MaxConcurrentWorkflowTaskPollers:   4,
		StickyScheduleToStartTimeout:       time.Second,
		DeadlockDetectionTimeout:           30 * time.Second, // a busy machine is no deadlock
		WorkerStopTimeout:                  drain,
	})
	workflows.Register(w)
	activities.Register(w, conn, h)
	return w
}
