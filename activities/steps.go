package activities

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/plan/render"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/step/claim"
	"github.com/belay/belay/internal/step/hooks"
	"github.com/belay/belay/internal/step/prepare"
	"github.com/belay/belay/internal/step/revision"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// stepsByKind has the activity of each kind of step. The kind is the activity's name.
func stepsByKind() map[run.Kind]stepFunc {
	return map[run.Kind]stepFunc{
		run.KindClaim:   afterCheckpoint(claimStep),
		run.KindPrepare: prepareStep,
		run.ActivityFix: afterCheckpoint(fixStep),
		run.KindRecord:  recordStep,
		run.KindCRDs:    afterCheckpoint(crdsStep),
		run.KindHook:    hookStep,
		run.KindCleanup: afterCheckpoint(cleanupStep),
		run.KindApply:   applyStep,
		run.KindWait:    waitStep,
		run.KindPrune:   afterCheckpoint(pruneStep),
		run.KindSoak:    afterCheckpoint(soakStep),
		run.KindFinish:  finishStep,
	}
}

func claimStep(ctx context.Context, t *try) (result, error) {
	go func() { _, _ = t.Cluster.Discover(ctx) }() // prepare will want it, and reports any failure
	request := t.task.Request
	mayRender := request.Start.New && request.Operation != release.Rollback && request.Operation != release.Uninstall
	if mayRender && t.temporal.EngineDir != "" { // a worker may be another's program, which is not started on a guess
		render.Anticipate()
	}
	store := t.Journal.Store
	if t.State.Lease.JournalUID == "" {
		located, err := claim.Locate(ctx, t.Cluster, *request, t.State)
		if err != nil {
			return result{}, err
		}
		store = t.cache.journal(t.Cluster, located)
	}
	wanted := t.State.Lease
	wanted.Temporal = t.temporal.ID
	wanted.Remote = t.temporal.EngineDir == ""
	if opened := request.Start.Opened; opened != nil && request.Start.New {
		claimed := opened.Snapshot()
		claimed.Lease = wanted
		claimed.Lease.Epoch = 1
		return done(run.Outcome{Claimed: &claimed}), nil
	}
	before := journal.Predecessor{GoneEpoch: request.Start.GoneEpoch}
	if replaced := request.Start.Replaces; replaced != nil {
		before.Replaced = replaced.Execution
	}
	j, err := store.Acquire(ctx, wanted, before)
	if err != nil {
		return result{}, err
	}
	return done(run.Outcome{Claimed: &j.State, Inbox: j.Waiting()}), nil
}

// prepareStep plans beside the checkpoint, since planning changes nothing.
func prepareStep(ctx context.Context, t *try) work {
	store := prepare.Begin(ctx, t.prepareInput(), t.listed)
	return func() (result, error) {
		prepared, err := store()
		t.policy = prepared.Plan.Policy
		t.maskWith(prepared.Rendered)
		if err != nil {
			return result{}, err
		}
		t.cache.bundles.Add(bundleKey{t.State.Namespace, prepared.Plan.Bundle}, prepared.Rendered)
		return done(run.Outcome{Plan: &prepared.Plan, Input: prepared.Digest, Detail: prepared.Plan.Summary}), nil
	}
}

func fixStep(ctx context.Context, t *try) (result, error) {
	progress, err := t.hookRunner().Progress(ctx, t.State.AllHooks(), t.view.Journal.Hooks)
	if err != nil {
		return result{}, err
	}
	in := t.prepareInput()
	held := prepare.Held{State: t.State, Rendered: t.rendered, Waiter: t.waiter()}
	in.Planning.Started, err = held.Started(ctx, progress, t.task.Command.Hooks)
	if err != nil {
		return result{}, err
	}
	prepared, err := prepare.Fix(ctx, in, *t.task.Command)
	t.maskWith(prepared.Rendered)
	if err != nil {
		return result{}, err
	}
	t.cache.bundles.Add(bundleKey{t.State.Namespace, prepared.Plan.Bundle}, prepared.Rendered)
	// A hook may have started while the fix was planned.
	progress, err = t.hookRunner().Progress(ctx, t.State.AllHooks(), t.view.Journal.Hooks)
	return done(run.Outcome{Plan: &prepared.Plan, Input: prepared.Digest, Hooks: progress, Set: prepared.Set}), err
}

func crdsStep(ctx context.Context, t *try) (result, error) {
	in := apply.CRDsInput{Applier: t.applier(), CRDs: t.rendered.CRDs, LeftOut: t.leftOut()}
	detail, err := apply.CRDs(ctx, in)
	return done(run.Outcome{Detail: detail}), err
}

func hookStep(ctx context.Context, t *try) work {
	own := slices.IndexFunc(t.State.Steps, func(step run.Step) bool { return step.ID == t.step.ID })
	if group := hooks.Together(t.rendered, t.State.Steps[own:]); len(group) > 1 {
		return t.beginTogether(ctx, group)
	}
	in := hooks.Input{Step: t.step, Hook: t.rendered.Hook(t.step.ID)}
	in = t.hookRunner().ReadingAhead(ctx, in)
	return func() (result, error) {
		in.Entries = t.view.Journal.Hooks
		in.Earlier = t.view.Revisions.Journals
		return t.runHook(ctx, in)
	}
}

func (t *try) beginTogether(ctx context.Context, group []hooks.Input) work {
	runner := t.hookRunner()
	for i, in := range group {
		group[i] = runner.ReadingAhead(ctx, in)
	}
	return func() (result, error) {
		alsoDone, err := runner.RunTogether(ctx, group)
		return done(run.Outcome{AlsoDone: alsoDone}), runner.Applier.About(manifest.RefOf(group[0].Hook.Object), err)
	}
}

func (t *try) runHook(ctx context.Context, in hooks.Input) (result, error) {
	ran, err := t.hookRunner().Run(ctx, in)
	if _, ends := endsExecution(err); ends {
		return result{}, err
	}
	if err != nil {
		return result{}, trouble.About(manifest.RefOf(in.Hook.Object), t.State.Namespace, err)
	}
	if t.step.Event == run.EventTest && ran.Result != run.Done && !ran.Result.GaveWay() {
		logs.Dropped(ctx, "recording a test's failure", t.recordHookResults(ctx))
	}
	r := resultOfWait(ran.Ending)
	r.HookKept = ran.Kept
	r.Inbox = ran.Inbox
	return r, nil
}

// recordHookResults shows Helm how the hooks stand, which it would otherwise learn only if the run succeeds.
func (t *try) recordHookResults(ctx context.Context) error {
	j, err := t.Journal.Read(ctx)
	if err != nil {
		return err
	}
	in := t.revisionInput(t.State.Description())
	in.Hooks = j.Hooks
	return revision.Update(ctx, in)
}

func cleanupStep(ctx context.Context, t *try) (result, error) {
	in := hooks.CleanupInput{Event: t.step.Event, Rendered: t.rendered, Entries: t.view.Journal.Hooks}
	return done(run.Outcome{}), t.hookRunner().Cleanup(ctx, in)
}

func applyStep(ctx context.Context, t *try) work {
	applyWave := apply.BeginWave(ctx, apply.Input{
		Applier:  t.applier(),
		Rendered: t.rendered,
		Wave:     t.step.Wave,
		Late:     t.State.Objects.Late(),
		LeftOut:  t.leftOut(),
		Settled:  t.State.Settled,
		Again:    t.step.Applied,
		Progress: t.applied,
	})
	return func() (result, error) {
		applied, err := applyWave()
		return done(run.Outcome{Detail: applied.Detail, Withheld: applied.Withheld, Warnings: applied.Warnings}), err
	}
}

func waitStep(ctx context.Context, t *try) work {
	if t.step.Recheck {
		return func() (result, error) {
			return verified(ctx, t, t.step.Wave, done(run.Outcome{Detail: "the objects are still there"}))
		}
	}
	waiter := t.waiter()
	waiter.Deletion = wait.PodDeletion{
		Pods:     t.State.DeletePods,
		Asked:    cmp.Or(t.State.DeletePodsAsked, t.State.UpdatedAt),
		LastWait: t.State.IsLastWait(t.step),
	}
	targets := wait.Targets(wait.Scope{
		Rendered:  t.rendered,
		Wave:      t.step.Wave,
		Late:      t.State.Objects.Late(),
		Skipped:   t.State.Objects.Skipped(),
		Settled:   t.State.Settled,
		Named:     bundle.NamesIn(t.State.Options),
		Namespace: t.State.Namespace,
	})
	await := waiter.Begin(ctx, targets)
	return func() (result, error) {
		waited, err := await()
		if err != nil {
			return result{}, err
		}
		return t.concludeWait(ctx, waited)
	}
}

func (t *try) concludeWait(ctx context.Context, waited wait.Ending) (result, error) {
	if t.State.IsLastWait(t.step) && waited.Result == run.Done {
		r := resultOfWait(waited)
		if !t.State.LeavesComparison(t.step) {
			return verified(ctx, t, t.step.Wave, r)
		}
		r.Settled = len(t.State.Objects.Late()) == 0 // late objects were left out of this wait
		return r, nil
	}
	err := apply.RestoreTTLsOfFailed(ctx, t.applier(), t.rendered, waited.Late)
	logs.Dropped(ctx, "giving failed Jobs their TTL back", err) // the end of the run does it too
	waited.HintAtOrder(t.State.Plan)
	return resultOfWait(waited), nil
}

func resultOfWait(waited wait.Ending) result {
	outcome := run.Outcome{
		Result:      waited.Result,
		Detail:      waited.Detail,
		Evidence:    waited.Evidence,
		Late:        waited.Late,
		Unchecked:   waited.Unchecked,
		Warnings:    waited.Warnings,
		PodsHandled: waited.PodsHandled,
	}
	return result{Outcome: outcome, logs: waited.Logs}
}

func pruneStep(ctx context.Context, t *try) (result, error) {
	detail, err := apply.Prune(ctx, apply.PruneInput{
		Applier:  t.applier(),
		Stale:    t.rendered.Stale,
		LeftOut:  t.leftOut(),
		KeepData: t.State.KeepData,
	})
	if err != nil {
		return result{}, err
	}
	outcome := run.Outcome{Detail: detail}
	if t.State.KeepData {
		outcome.Warnings = []string{"kept, because someone skipped their deletion: " + text.List(t.State.Plan.Data, 10)}
	}
	// The next run tries those again that were left out.
	_, err = t.Journal.Update(ctx, func(j *journal.Journal) { j.Leftovers = t.leftOut() })
	return done(outcome), err
}
