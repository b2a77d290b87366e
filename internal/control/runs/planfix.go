package runs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/hooks"
	"github.com/belay/belay/internal/step/prepare"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// PreviewFix is PlanFix for a release that may have others before it.
func (c Controller) PreviewFix(
	ctx context.Context, held *journal.Journal, command run.Command, fix *bundle.Input, outlook planner.Outlook,
) (Preview, error) {
	return c.planFix(ctx, c.runOf(held), command, fix, planOptions{outlook: outlook})
}

// PlanFix says what the held run would do with a fix, which may be nil. It plans in this process, and writes nothing.
func (c Controller) PlanFix(
	ctx context.Context, r *Run, command run.Command, fix *bundle.Input,
) (release.Plan, error) {
	preview, err := c.planFix(ctx, r, command, fix, planOptions{withHookFates: true, withIdleKeys: true})
	return preview.Plan, err
}

// PlanFixOf is PlanFix for a run that the caller has read. Only withIdleKeys does it look for those.
func (c Controller) PlanFixOf(
	ctx context.Context, held *journal.Journal, command run.Command, fix *bundle.Input, withIdleKeys bool,
) (release.Plan, error) {
	options := planOptions{withHookFates: true, withIdleKeys: withIdleKeys}
	preview, err := c.planFix(ctx, c.runOf(held), command, fix, options)
	return preview.Plan, err
}

func (c Controller) planFix(
	ctx context.Context, r *Run, command run.Command, fix *bundle.Input, options planOptions,
) (Preview, error) {
	if r.journal == nil {
		return Preview{}, fmt.Errorf("%w: the run's stored state cannot be read", ErrLostContact)
	}
	if fix == nil {
		command = r.state.WithOffered(command)
	}
	admissible := command
	admissible.Input = "still to be uploaded"
	if err := r.state.Admit(admissible); err != nil {
		return Preview{}, refused(command, err.Error())
	}
	state := r.state.ForFix(command)
	request := planner.Request{
		Cluster:        c.Cluster,
		Run:            state.Ref(),
		Options:        state.Options,
		Timeout:        state.Limits.Timeout,
		StartedAt:      state.StartedAt,
		Target:         state.Target,
		Amends:         state.Amends,
		JustNamed:      bundle.Names{Replace: command.ReplaceObjects, PruneFirst: command.PruneFirst},
		WithDiffs:      true,
		OnlyFixedHooks: true,
		ReplacesInput:  command.ReplacesInput,
		ReadInput: func() (*bundle.Input, error) {
			if command.ReplacesInput && fix != nil {
				return fix, nil
			}
			if command.ReplacesInput {
				return bundle.Get[bundle.Input](ctx, r.bundles(), command.Input)
			}
			own, err := bundle.Get[bundle.Input](ctx, r.bundles(), state.Input)
			if err != nil {
				return nil, err
			}
			return own.WithFix(cmp.Or(fix, &bundle.Input{}), false), nil
		},
	}
	var err error
	request.Revisions, err = journal.ListRevisions(ctx, c.Cluster, state.Namespace, state.Release)
	if err == nil && state.Plan.Bundle != "" {
		request.BeforeFix, err = bundle.Get[bundle.Rendered](ctx, r.bundles(), state.Plan.Bundle)
	}
	if err != nil {
		return Preview{}, err
	}
	if options.withHookFates {
		return r.planWithHookFates(ctx, command, request, options)
	}
	return options.plan(ctx, request)
}

// planWithHookFates tries the fix on a copy of the run. So it is refused wherever the fix itself would be, and its
// steps say which hooks are still to run.
func (r *Run) planWithHookFates(
	ctx context.Context, command run.Command, request planner.Request, options planOptions,
) (Preview, error) {
	j, err := r.journal.Read(ctx)
	if err != nil {
		return Preview{}, err
	}
	waiter := wait.Waiter{Cluster: request.Cluster, Run: request.Run, Limits: r.state.Limits, Rules: health.With()}
	runner := hooks.Runner{Applier: write.Applier{Cluster: request.Cluster, Run: request.Run}, Waiter: waiter}
	progress, err := runner.Progress(ctx, r.state.AllHooks(), j.Hooks)
	if err != nil {
		return Preview{}, err
	}
	held := prepare.Held{State: r.state, Rendered: request.BeforeFix, Waiter: waiter}
	if request.Started, err = held.Started(ctx, progress, command.Hooks); err != nil {
		return Preview{}, err
	}
	preview, err := options.plan(ctx, request)
	if err != nil {
		return preview, err
	}
	trial := r.state.Snapshot()
	if err := trial.Fix(command, run.Outcome{Plan: &preview.outline, Hooks: progress}, time.Now()); err != nil {
		preview.Refused = err.Error()
		return preview, &RefusedError{preview.Refused}
	}
	preview.Steps = run.PublicSteps(trial.Steps)
	trial.MarkIdleHooks(preview.Changes)
	return preview, nil
}
