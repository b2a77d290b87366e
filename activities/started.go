package activities

import (
	"context"
	"time"

	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
)

// started is the work that the run has begun, and that a fix must not repeat unasked. That leaves out what the hold
// shows to have failed, since the fix is the answer to that. progress is that of the run's hooks.
func (t *try) started(ctx context.Context, progress map[string]run.HookProgress) (planner.Started, error) {
	started := planner.Started{Choice: t.task.Command.Hooks}
	for key, got := range progress {
		if got == run.HookStarted || got == run.HookSucceeded || got == run.HookUnknown {
			started.Hooks = append(started.Hooks, key)
		}
	}
	if t.rendered == nil {
		return started, nil
	}
	aside := t.rendered.SetAside(
		t.State.Objects.Having(run.NotReady, run.Failed, run.NotWritten),
		t.State.Objects.Skipped(),
	)
	skipped := t.rendered.SetAside(nil, t.State.Objects.Skipped())
	for i, entry := range t.rendered.Entries {
		mayBeLost := t.State.Evidence.ErrorCode == run.CodeMissing && !skipped[i]
		if aside[i] && !mayBeLost || !readiness.RunsOnce(entry.Object) {
			continue
		}
		live, err := t.Cluster.Get(ctx, entry.Ref())
		if err != nil {
			return started, err
		}
		hasRun := live == nil && t.State.HasApplied(entry.Wave)
		if live != nil && !aside[i] {
			hasRun, err = t.hasStartedInThisRun(ctx, live)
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

func (t *try) hasStartedInThisRun(ctx context.Context, live manifest.Object) (bool, error) {
	isEarlier := live.GetCreationTimestamp().Time.Before(t.State.AskedAt.Truncate(time.Second))
	if isEarlier || manifest.HasFailed(live) {
		return false, nil
	}
	blocked, err := t.waiter().CannotStart(ctx, wait.Target{Ref: manifest.RefOf(live), PodLabels: wait.PodLabels(live)})
	return !blocked, err
}
