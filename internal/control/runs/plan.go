package runs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostCauses is high, so that all that is wrong with an input is reported together.
const mostCauses = 30

// Plan says what Start would do, with a diff for each object. It plans in this process, and writes nothing.
// Beside a refusal, the plan has the changes that could be worked out.
func (c Controller) Plan(ctx context.Context, request StartRequest) (release.Plan, error) {
	var index journal.RevisionIndex
	findOpenRun := parallel.Begin(func() (j *journal.Journal, err error) {
		j, index, err = journal.Find(ctx, c.Cluster, request.Spec.Namespace, request.Spec.Release)
		return j, err
	})
	checkUnmanaged := c.beginManagedCheck(ctx, request.Spec)
	if spec := &request.Spec; spec.Operation == release.Rollback && spec.Revision == 0 {
		if open, _ := findOpenRun(); open != nil && open.State.Hold != nil { // it goes where that run says
			spec.Revision = open.State.RollbackTarget()
		}
	}
	preview, err := c.plan(ctx, request, planOptions{withDiffs: true, withIdleKeys: request.WithIdleKeys})
	plan := preview.Plan
	open, findErr := findOpenRun()
	if managedErr := checkUnmanaged(index); managedErr != nil {
		plan.Warnings = slices.Insert(plan.Warnings, 0, "a run from here would be refused: "+managedErr.Error())
	}
	logs.Dropped(ctx, "looking for an open run", findErr)
	if open != nil && (open.State.Phase.Held() || c.StatusOf(open).OwnerLost) {
		plan.Held = new(open.State.Status())
		plan.Held.OwnerLost = c.StatusOf(open).OwnerLost
	}
	return plan, err
}

// Preview is a plan for the review of a set.
type Preview struct {
	release.Plan
	Review bundle.Review
	Policy run.Policy
	// NeedsApproval is set if the run would ask for one, whatever its options.
	NeedsApproval bool
	// Objects are all that the release would have, and Written are those that the run would write, with its hooks.
	Objects []object.Ref
	Written []manifest.Object
	// HasLookedUp is set beside a refusal that may come from what the templates have looked up.
	HasLookedUp bool

	outline run.Plan
}

// Preview is Plan for a release that may have others before it.
func (c Controller) Preview(ctx context.Context, request StartRequest, outlook planner.Outlook) (Preview, error) {
	return c.plan(ctx, request, planOptions{withDiffs: true, outlook: outlook})
}

// checkRollback refuses a rollback that is bound to be refused. lastGood is the open run's.
func (c Controller) checkRollback(ctx context.Context, spec release.Spec, lastGood int) error {
	spec.Revision = cmp.Or(spec.Revision, lastGood)
	_, err := c.plan(ctx, StartRequest{Spec: spec}, planOptions{onlyCertainTrouble: true})
	return err
}

type planOptions struct {
	withDiffs bool
	outlook   planner.Outlook
	// These two are for the preview of a person's fix.
	withHookFates, withIdleKeys bool
	// onlyCertainTrouble leaves to the run the trouble that may pass, and a missing right, which a worker may have.
	// The plan is then of no use.
	onlyCertainTrouble bool
}

func (c Controller) plan(ctx context.Context, request StartRequest, options planOptions) (Preview, error) {
	spec := request.Spec
	spec.Supersede = true // planning waits for nobody
	index, err := journal.ListRevisions(ctx, c.Cluster, spec.Namespace, spec.Release)
	if err != nil {
		return Preview{}, err
	}
	if spec.Operation == release.Rollback && spec.Revision == 0 {
		spec.Revision, err = index.RollbackTarget(ctx, c.Cluster)
		if err != nil {
			return Preview{}, err
		}
	}
	place, err := index.Place(spec)
	if err != nil {
		return Preview{}, err
	}
	return options.plan(ctx, planner.Request{
		Cluster: c.Cluster,
		Run: run.Ref{
			ID:        uuid.NewString(),
			Operation: place.Operation,
			Release:   spec.Release,
			Namespace: spec.Namespace,
			Revision:  place.Revision,
		},
		Options:   spec.Options,
		Timeout:   run.DefaultLimits().With(spec.Limits).Timeout,
		StartedAt: time.Now().UTC(),
		Target:    place.Target,
		Revisions: index,
		Amends:    request.Amends,
		ReadInput: func() (*bundle.Input, error) { return request.Input, nil },
		JustNamed: bundle.NamesIn(spec.Options),
		WithDiffs: options.withDiffs,
	})
}

func (o planOptions) plan(ctx context.Context, request planner.Request) (Preview, error) {
	request.Outlook, request.WithIdleKeys = o.outlook, o.withIdleKeys
	planned, err := planner.Plan(ctx, request)
	plan := release.Plan{
		Release:   request.Run.Release,
		Namespace: request.Run.Namespace,
		Revision:  request.Run.Revision,
		Operation: request.Run.Operation,
		Target:    request.Target,
		Steps:     []release.Step{},
		Changes:   planned.Changes,
		Unchanged: planned.Unchanged,
		Warnings:  planned.Plan.Warnings,
		NotDryRun: planned.NotDryRun,
		IdleKeys:  planned.IdleKeys,
	}
	if len(plan.IdleKeys) > 0 {
		plan.Warnings = slices.Insert(plan.Warnings, 0, words.IdleKeys(plan.IdleKeys))
	}
	for _, freeze := range planned.Freezes {
		plan.Warnings = slices.Insert(plan.Warnings, 0, "the run would wait, since "+freeze.String())
	}
	for _, concern := range planned.Plan.Concerns {
		plan.Warnings = slices.Insert(plan.Warnings, 0, "the run would need approval, since "+concern)
	}
	if err == nil {
		plan.Steps = run.PublicSteps(run.Steps(planned.Plan, request.Options))
	} else if err = o.refusal(trouble.All(err), planned.Rendered.Mask()); err != nil {
		plan.Refused = err.Error()
	}
	preview := Preview{
		Plan:          plan,
		Review:        planned.Review,
		Policy:        planned.Plan.Policy,
		NeedsApproval: len(planned.Plan.Concerns) > 0,
		Written:       planned.Written,
		HasLookedUp:   planned.HasLookedUp,
		outline:       planned.Plan,
	}
	if losses := planned.Plan.Losses; len(losses) > 0 && o.outlook.IsForReview { // an approval covers a hook's too
		preview.Warnings = slices.Insert(preview.Warnings, 0, words.MayDestroy+text.List(losses, 20))
	}
	for _, entry := range planned.Rendered.Entries {
		preview.Objects = append(preview.Objects, entry.Ref())
	}
	return preview, err
}

// refusal words the troubles that count as one error. It is nil if none does.
func (o planOptions) refusal(troubles []trouble.Trouble, mask text.Mask) error {
	if o.onlyCertainTrouble {
		troubles = slices.DeleteFunc(troubles, func(t trouble.Trouble) bool {
			return t.MayPass() || t.ErrorCode == run.CodeForbidden
		})
	}
	if len(troubles) == 0 {
		return nil
	}
	return &RefusedError{trouble.Summarize(trouble.Causes(troubles, mask, mostCauses))}
}
