package activities

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/soak"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
)

func soakStep(ctx context.Context, t *try) (result, error) {
	aside := t.rendered.SetAside(t.State.Objects.Late(), t.State.Objects.Skipped())
	in := soak.Input{
		Waiter:   t.waiter(),
		Targets:  wait.LastingIn(t.rendered, aside, t.State.UncheckedByWait()),
		Duration: time.Duration(t.State.Options.Soak),
		Checks:   t.State.Options.Checks,
		Progress: t.soakProgress(ctx),
		Save:     func(progress soak.Progress) { t.saveSoakProgress(ctx, progress) },
	}
	// There may have been no wait, or a hold since it.
	if in.Progress.Baseline.Since.IsZero() {
		waited, err := in.Waiter.Wait(ctx, in.Targets)
		if err != nil || waited.Result != run.Done {
			return resultOfWait(waited), err
		}
		in.Progress.Baseline.Since = t.testsBegan()
	}
	soaked, err := soak.Run(ctx, in)
	if err != nil || soaked.Result != run.Done {
		return resultOfWait(soaked), err
	}
	if !t.hasSoaked { // the timeout is not for the soak's own time, but does bound the tries that follow it
		t.hasSoaked = true
		t.began = time.Now()
	}
	return verified(ctx, t, t.rendered.Waves()-1, resultOfWait(soaked))
}

// testsBegan is when the tests began that have run since the last decision, by the API server's clock, or the zero
// time. What they have done to the release counts against it.
func (t *try) testsBegan() time.Time {
	var decided time.Time
	for _, decision := range t.State.Decisions {
		if decision.Refused == "" {
			decided = decision.At
		}
	}
	for _, step := range t.State.Steps {
		if started := t.view.Journal.Hooks[step.HookKey()].Started; step.Event == run.EventTest &&
			started.After(decided) {
			return t.Cluster.Now().Add(-time.Since(started))
		}
	}
	return time.Time{}
}

func (t *try) soakProgress(ctx context.Context) (progress soak.Progress) {
	saved := t.view.Journal.Soak
	if saved.Progress != nil && saved.Holds == t.State.Holds {
		logs.Dropped(ctx, "reading a soak's progress", json.Unmarshal(saved.Progress, &progress))
	}
	return progress
}

// saveSoakProgress may fail, which costs a worker that takes over only some time.
func (t *try) saveSoakProgress(ctx context.Context, progress soak.Progress) {
	ctx, cancel := context.WithTimeout(ctx, journal.RenewEvery)
	defer cancel()
	encoded, err := json.Marshal(progress)
	if err == nil {
		saved := journal.SoakProgress{Holds: t.State.Holds, Progress: encoded}
		_, err = t.Journal.Update(ctx, func(j *journal.Journal) { j.Soak = saved })
	}
	logs.Dropped(ctx, "journaling a soak's progress", err)
}
