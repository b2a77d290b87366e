package hooks

import (
	"context"

	"github.com/belay/belay/internal/rules/manifest"
)

// supersede removes an earlier run's hook, if the run has --supersede and the hook has never started and cannot.
// It reports whether it has.
func (r Runner) supersede(ctx context.Context, live manifest.Object, wasAwaited bool) (removed bool, _ error) {
	if !r.Applier.Options.Supersede || r.madeByThisRun(live) {
		return false, nil
	}
	stopped, err := r.Waiter.StopUnstarted(ctx, targetOf(live), wasAwaited)
	if err != nil || !stopped {
		return false, err
	}
	r.Applier.Note(manifest.RefOf(live), "an earlier run's hook had never started, and was removed")
	return true, r.remove(context.WithoutCancel(ctx), live) // or its Job would make another pod
}
