// Package workflows has the Temporal workflow of a run (release.go), and also registers the workflows of fleets. They
// are deterministic and do no I/O: they order the steps, wait for decisions and carry them out. Their rules are in the
// packages run and fleet.
//
// It is exported only because Temporal code is customarily laid out so. Use package worker to run it.
package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/fleet/fleetflow"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
)

// Register adds the workflows to a worker.
func Register(registry flow.Registry) {
	registry.RegisterWorkflowWithOptions(releaseWorkflow, workflow.RegisterOptions{Name: run.Workflow})
	fleetflow.Register(registry)
}
