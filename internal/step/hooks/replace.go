package hooks

import (
	"context"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
)

// Progress says how far each of the run's hooks has got, by its key.
func (r Runner) Progress(ctx context.Context, entries map[string]journal.HookRun) (map[string]run.HookProgress, error) {
	all := map[string]run.HookProgress{}
	for _, step := range r.State.AllHooks() {
		entry, created := entries[step.HookKey()]
		if created && entry.Redo < step.Redo && entry.Result == run.HookSucceeded {
			all[step.HookKey()] = run.HookDueAgain
			continue
		}
		if !created || entry.Redo < step.Redo {
			all[step.HookKey()] = run.HookNotCreated
			continue
		}
		progress, err := r.progressNow(ctx, entry)
		if err != nil {
			return nil, err
		}
		all[step.HookKey()] = progress
	}
	return all, nil
}

// progressNow is what the journal says, but for a hook that nobody saw start: nothing watches it during a hold.
// Such a hook counts as started unless something still keeps it from starting.
func (r Runner) progressNow(ctx context.Context, entry journal.HookRun) (run.HookProgress, error) {
	if entry.Progress() != run.HookCreated {
		return entry.Progress(), nil
	}
	live, err := r.find(ctx, entry)
	if err != nil || live == nil {
		return run.HookUnknown, err
	}
	blocked, err := wait.CannotStart(ctx, r.Cluster, r.State, targetOf(live))
	if blocked {
		return run.HookCreated, err
	}
	return run.HookStarted, err
}

// retire removes the former self of a hook that is to run again, whatever it was called. It returns a result if the run must hold.
func (r Runner) retire(ctx context.Context, step run.Step, former journal.HookRun) (*wait.Result, error) {
	live, err := r.find(ctx, former)
	if err != nil {
		return nil, err
	}
	going := former.Retired && (live == nil || live.GetDeletionTimestamp() != nil)
	if step.Rerun == run.RerunIfNeverStarted && former.Redo < step.Redo && !going {
		progress, err := r.progressNow(ctx, former)
		if err != nil {
			return nil, err
		}
		if progress != run.HookCreated {
			return r.keepAfterAll(ctx, step, former)
		}
		former.Retired = true // once it is deleted, nothing else can show that it never started
		if err := r.note(ctx, step, former); err != nil {
			return nil, err
		}
	}
	if live == nil {
		return nil, nil
	}
	if step.Rerun == run.RerunAfterItEnds && isRunning(live) {
		if held, err := r.awaitEarlier(ctx, step, live); held != nil || err != nil {
			return held, err
		}
	}
	return nil, r.remove(ctx, live)
}

// keepAfterAll takes back a rerun that nobody asked for in so many words, since the hook has started in the meantime.
func (r Runner) keepAfterAll(ctx context.Context, step run.Step, former journal.HookRun) (*wait.Result, error) {
	former.Redo, former.Retired = step.Redo, false
	t := trouble.New(trouble.Final, "HookStarted", "it has started since the fix that was to replace it, so its new version is not run unasked")
	t.Object = former.Object.Label(r.State.Namespace)
	t.Hint = "retry goes on with its result; to run the new version: retry --replace-object " + step.HookLabel()
	held := wait.Result{Outcome: run.Outcome{Verdict: run.Stuck, HookKept: true, Evidence: trouble.Explain([]trouble.Trouble{t}, r.Mask, 1)}}
	return &held, r.note(ctx, step, former)
}

// makeWay frees the hook's name from what another run left there. It never deletes a hook that is running, unless a person asked for that.
func (r Runner) makeWay(ctx context.Context, step run.Step, hook bundle.Hook, ref object.Ref) (*wait.Result, error) {
	live, err := apply.Get(ctx, r.Cluster, ref)
	if err != nil || live == nil {
		return nil, err
	}
	if manifest.Annotation(live, stampAnnotation) == r.stamp(step) {
		return nil, errLaunchedElsewhere
	}
	// The option lasts for the run, but what the run has started since was not meant by it.
	meant := !r.madeByThisRun(live) || !isRunning(live) || step.AskedToReplace()
	if meant && ref.NamedIn(r.State.Options.ReplaceObjects, r.State.Namespace) {
		return nil, r.remove(ctx, live)
	}
	if isRunning(live) {
		if held, err := r.awaitEarlier(ctx, step, live); held != nil || err != nil {
			return held, err
		}
	}
	// An earlier run that was cut short may not have got to its delete policies.
	overdue := hook.DeleteSucceeded
	if hasFailed(live) {
		overdue = hook.DeleteFailed
	}
	if !hook.DeleteBefore && !overdue {
		t := trouble.New(trouble.Final, "HookExists", "an earlier one is still there, and the delete policy of %s does not allow replacing it", step.ID)
		t.Hint = "to delete it and run the hook: retry --replace-object " + ref.Label(r.State.Namespace)
		return nil, t
	}
	return nil, apply.DeleteAndWait(ctx, r.Cluster, live, meta.DeleteOptions{}, r.State.Limits.Timeout)
}

// awaitUnfinished waits for the hooks that the run before this one left running under other names than the one about to be created.
func (r Runner) awaitUnfinished(ctx context.Context, step run.Step, own object.Ref) (*wait.Result, error) {
	for _, entry := range r.Unfinished {
		if entry.Object.Key() == own.Key() {
			continue
		}
		progress, err := r.progressNow(ctx, entry)
		if err != nil {
			return nil, err
		}
		live, err := r.find(ctx, entry)
		if err != nil {
			return nil, err
		}
		if progress != run.HookStarted || live == nil || !isRunning(live) {
			continue
		}
		if held, err := r.awaitEarlier(ctx, step, live); held != nil || err != nil {
			return held, err
		}
	}
	return nil, nil
}

// remove deletes a hook. If it is still running, its pods go first, so that two versions never run side by side.
func (r Runner) remove(ctx context.Context, live manifest.Object) error {
	var options meta.DeleteOptions
	if isRunning(live) {
		options.PropagationPolicy = new(meta.DeletePropagationForeground)
	}
	return apply.DeleteAndWait(ctx, r.Cluster, live, options, r.State.Limits.Timeout)
}

// awaitEarlier waits for an earlier hook to end, in whatever way. It returns a result if the hook does not.
func (r Runner) awaitEarlier(ctx context.Context, step run.Step, live manifest.Object) (*wait.Result, error) {
	cause := run.Because("EarlierHookRunning", "the hook of an earlier run has not ended, and is not deleted unasked")
	if r.madeByThisRun(live) {
		cause.Causes[0].Message = "its earlier version has not ended, and is not deleted unasked"
	}
	cause.Causes[0].Object = manifest.RefOf(live).Label(r.State.Namespace)
	cause.Causes[0].Hint = "to delete it and go on: retry --replace-object " + step.HookLabel()
	if !r.madeByThisRun(live) && !strings.HasSuffix(step.HookLabel(), "/"+live.GetName()) {
		cause.Causes[0].Hint = "to go on before it ends, delete it with kubectl, and retry"
	}
	waiter := r.Waiter
	waiter.Report = func(bool, string, run.Evidence) { r.Report(true, "waiting for an earlier run's hook", cause) }
	result, err := waiter.Wait(ctx, []wait.Target{targetOf(live)})
	if err != nil || resultOf(result) != "" {
		return nil, err
	}
	result.Verdict = run.Stuck
	result.Evidence.Causes = append(cause.Causes, result.Evidence.Causes...)
	result.Evidence.InInput = false
	return &result, nil
}
