package runs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// Plan prepares a run in this process, and writes nothing.
func (d Controller) Plan(ctx context.Context, order StartRequest, diffs bool) (release.Plan, error) {
	request, err := d.planning(ctx, order)
	if err != nil {
		return release.Plan{}, err
	}
	request.Diffs = diffs
	prepared, err := planner.Prepare(ctx, request)
	if err != nil {
		return release.Plan{}, Refusal(trouble.Causes(trouble.All(err), prepared.Rendered.Mask(), 30))
	}
	spec, state := order.Spec, request.State
	return release.Plan{
		Release: spec.Release, Namespace: spec.Namespace, Revision: state.Revision, Operation: state.Operation,
		Steps: run.PublicSteps(run.Steps(prepared.Plan, spec.Options)), Changes: prepared.Changes, Unchanged: prepared.Unchanged, Warnings: prepared.Plan.Warnings,
	}, nil
}

func (d Controller) planning(ctx context.Context, order StartRequest) (planner.Request, error) {
	spec := order.Spec
	shelf, err := journal.ListRevisions(ctx, d.Cluster, spec.Namespace, spec.Release)
	if err != nil {
		return planner.Request{}, err
	}
	state := run.New(uuid.NewString(), spec, "", time.Now().UTC())
	state.Options.Supersede = true // planning waits for nobody
	if err := shelf.AssignRevision(&state); err != nil {
		return planner.Request{}, err
	}
	read := func() (*bundle.Input, error) { return order.Input, nil }
	return planner.Request{Cluster: d.Cluster, State: state, Shelf: shelf, Read: read, Replace: spec.ReplaceObjects}, nil
}

// couldRollBack refuses a rollback of the open run that is bound to be refused.
// Trouble that may pass is left to the run, and so is a missing right, which a worker may have.
func (d Controller) couldRollBack(ctx context.Context, open run.State, order StartRequest) error {
	order.Spec.Revision = cmp.Or(order.Spec.Revision, open.LastGood)
	request, err := d.planning(ctx, order)
	if err != nil {
		return err
	}
	prepared, err := planner.Prepare(ctx, request)
	if err == nil {
		return nil
	}
	certain := slices.DeleteFunc(trouble.All(err), func(t trouble.Trouble) bool { return t.MayPass() || t.Fault == run.FaultForbidden })
	if len(certain) == 0 {
		return nil
	}
	return Refusal(trouble.Causes(certain, prepared.Rendered.Mask(), 30))
}
