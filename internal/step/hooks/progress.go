package hooks

import (
	"context"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
)

// Progress says how far the hook of each step has got, by its key. entries are the journal's.
func (r Runner) Progress(
	ctx context.Context, steps []run.Step, entries map[string]journal.HookRun,
) (map[string]run.HookProgress, error) {
	all := map[string]run.HookProgress{}
	for _, step := range steps {
		entry, intended := entries[step.HookKey()]
		progress := journaledProgress(step, entry, intended)
		if progress == run.HookCreated {
			live, err := r.find(ctx, entry)
			if err != nil {
				return nil, err
			}
			progress, err = r.progressNow(ctx, entry, live)
			if err != nil {
				return nil, err
			}
		}
		all[step.HookKey()] = progress
	}
	return all, nil
}

// journaledProgress is what the journal says of the hook's present turn. An entry from before a rerun says nothing of
// it.
func journaledProgress(step run.Step, entry journal.HookRun, intended bool) run.HookProgress {
	rerunDue := entry.Reruns < step.Reruns
	switch {
	case !intended:
		return run.HookNotCreated
	case rerunDue && entry.Result == run.HookSucceeded:
		return run.HookDueAgain
	case rerunDue:
		return run.HookNotCreated
	default:
		return entry.Progress()
	}
}

// progressNow is what the entry says, but for a hook that nobody saw start: nothing watches it during a hold.
// Such a hook counts as started unless something still keeps it from starting. live is nil if it is gone.
func (r Runner) progressNow(
	ctx context.Context, entry journal.HookRun, live manifest.Object,
) (run.HookProgress, error) {
	if entry.Progress() != run.HookCreated {
		return entry.Progress(), nil
	}
	if live == nil {
		return run.HookUnknown, nil
	}
	blocked, err := r.Waiter.CannotStart(ctx, targetOf(live))
	if blocked {
		return run.HookCreated, err
	}
	return run.HookStarted, err
}
