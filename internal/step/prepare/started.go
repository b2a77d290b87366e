package prepare

import (
	"context"
	"time"

	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// Held is a run that is to be fixed. Rendered is nil if it has not come to a plan.
type Held struct {
	State    run.State
	Rendered *bundle.Rendered
	Waiter   wait.Waiter
}

// Started is the work that the run has begun, and that a fix must not repeat unasked. That leaves out what the hold
// shows to have failed, since the fix is the answer to that. progress is that of the run's hooks.
func (h Held) Started(
	ctx context.Context, progress map[string]run.HookProgress, choice release.HookChoice,
) (planner.Started, error) {
	started := planner.Started{Choice: choice}
	for key, got := range progress {
		if got == run.HookStarted || got == run.HookSucceeded || got == run.HookUnknown {
			started.Hooks = append(started.Hooks, key)
		}
	}
	if h.Rendered == nil {
		return started, nil
	}
	aside := h.Rendered.SetAside(
		h.State.Objects.Having(run.NotReady, run.Failed, run.NotWritten),
		h.State.Objects.Skipped(),
	)
	skipped := h.Rendered.SetAside(nil, h.State.Objects.Skipped())
	for i, entry := range h.Rendered.Entries {
		mayBeLost := h.State.Evidence.ErrorCode == run.CodeMissing && !skipped[i]
		if aside[i] && !mayBeLost || !readiness.RunsOnce(entry.Object) {
			continue
		}
		live, err := h.Waiter.Cluster.Get(ctx, entry.Ref())
		if err != nil {
			return started, err
		}
		hasRun := live == nil && h.State.HasApplied(entry.Wave)
		if live != nil && !aside[i] {
			hasRun, err = h.hasStartedInThisRun(ctx, live)
		}
		if err != nil {
			return started, err
		}
		if hasRun {
			task := bundle.Task{Object: entry.Object, IsThere: live != nil, IsLost: aside[i]}
			started.Tasks = append(started.Tasks, task)
		}
	}
	return started, nil
}

func (h Held) hasStartedInThisRun(ctx context.Context, live manifest.Object) (bool, error) {
	isEarlier := live.GetCreationTimestamp().Time.Before(h.State.AskedAt.Truncate(time.Second))
	if isEarlier || manifest.HasFailed(live) {
		return false, nil
	}
	blocked, err := h.Waiter.CannotStart(ctx, wait.Target{Ref: manifest.RefOf(live), PodLabels: wait.PodLabels(live)})
	return !blocked, err
}
