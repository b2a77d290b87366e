package fleetflow

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
)

// errandWorkflow has a worker do one thing for a caller that has no other way to that worker's cluster.
func errandWorkflow(ctx workflow.Context, errand fleet.Errand) (any, error) {
	switch {
	case errand.Call != nil:
		return callHome(ctx, *errand.Call), nil
	case errand.Task != nil && (errand.Task.Kind == fleet.Inspect || errand.Task.Kind == fleet.Plan):
		return perform(ctx, *errand.Task), nil
	default:
		return nil, temporal.NewNonRetryableApplicationError("this is not an errand", run.ReasonBadInput, nil)
	}
}
