package drive

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/prepare"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/trouble"
	"github.com/belay/belay/release"
)

// Plan prepares a run in this process, and writes nothing.
func (d Driver) Plan(ctx context.Context, order Order, diffs bool) (release.Plan, error) {
	spec := order.Spec
	shelf, err := journal.Look(ctx, d.Cluster, spec.Namespace, spec.Release)
	if err != nil {
		return release.Plan{}, err
	}
	state := run.New(uuid.NewString(), spec, "", time.Now().UTC())
	state.Options.Supersede = true // planning waits for nobody
	if err := shelf.Place(&state); err != nil {
		return release.Plan{}, err
	}
	read := func() (*bundle.Input, error) { return order.Input, nil }
	prepared, err := prepare.Prepare(ctx, prepare.Request{Cluster: d.Cluster, State: state, Shelf: shelf, Read: read, Replace: spec.ReplaceObjects, Diffs: diffs})
	if err != nil {
		return release.Plan{}, Refusal(trouble.Causes(trouble.All(err), prepared.Rendered.Mask(), 30))
	}
	return release.Plan{
		Release: spec.Release, Namespace: spec.Namespace, Revision: state.Revision, Operation: state.Operation,
		Steps: run.PublicSteps(run.Steps(prepared.Plan, spec.Options)), Changes: prepared.Changes, Unchanged: prepared.Unchanged, Warnings: prepared.Plan.Warnings,
	}, nil
}
