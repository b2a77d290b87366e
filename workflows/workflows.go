// Package workflows holds the Temporal workflow of a run (release.go), and registers those of fleets too.
// They are deterministic: they order, hold and decide, and do no I/O. Packages run and fleet have their rules.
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
