package hooks

import (
	"context"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
)

// createAgain deals with the hook's old object, whatever that was called, as the step's RerunMode says.
// It then creates the hook anew.
func (r Runner) createAgain(ctx context.Context, in Input, old journal.HookRun) (Result, error) {
	live, err := r.find(ctx, old)
	if err != nil {
		return Result{}, err
	}
	if mustProveUnstarted(in.Step, old, live) {
		progress, err := r.progressNow(ctx, old, live)
		if err != nil {
			return Result{}, err
		}
		if progress != run.HookCreated {
			return r.keepAfterAll(ctx, in.Step, old)
		}
		old.Replacing = true // once it is deleted, nothing else can show that it never started
		if err := r.note(ctx, in.Step, old); err != nil {
			return Result{}, err
		}
	}
	if live == nil {
		return r.create(ctx, in)
	}
	if in.Step.RerunMode == run.RerunAfterItEnds && isRunning(live) {
		held, err := r.awaitEarlier(ctx, in.Step, live)
		if err != nil {
			return Result{}, err
		}
		if held != nil {
			return *held, nil
		}
	}
	if err := r.remove(ctx, live); err != nil {
		return Result{}, err
	}
	return r.create(ctx, in)
}

// mustProveUnstarted reports whether the rerun rests on the old hook's never having started, and no earlier try has
// seen to that and deleted it.
func mustProveUnstarted(step run.Step, old journal.HookRun, live manifest.Object) bool {
	alreadyDeleted := old.Replacing && (live == nil || live.GetDeletionTimestamp() != nil)
	return step.RerunMode == run.RerunIfNeverStarted && old.Reruns < step.Reruns && !alreadyDeleted
}

// keepAfterAll takes back a rerun that nobody asked for in so many words, since the hook has started in the meantime.
func (r Runner) keepAfterAll(ctx context.Context, step run.Step, old journal.HookRun) (Result, error) {
	old.Reruns = step.Reruns
	old.Replacing = false
	if err := r.note(ctx, step, old); err != nil {
		return Result{}, err
	}
	t := trouble.New(trouble.Final, "HookStarted",
		"it has started since the fix that was to replace it, so its new version runs only if you ask")
	t.Object = r.label(old.Object)
	t.Hint = "retry continues with its result; to run the new version: retry --replace-object " + step.HookLabel()
	result := stuck(trouble.Explain([]trouble.Trouble{t}, r.Waiter.Mask, 1))
	result.Kept = true
	return result, nil
}
