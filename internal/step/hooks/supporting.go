package hooks

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/parallel"
)

// ReadingAhead starts to read a supporting hook's object, unless that is under way. Run takes the result.
// Any other hook is read only after the journal, since the two together say whether it has run.
func (r Runner) ReadingAhead(ctx context.Context, in Input) Input {
	if in.Step.Runs || in.readSupporting != nil {
		return in
	}
	ref := manifest.RefOf(stamped(in.Hook, r.supportingStamp(in.Step)))
	in.readSupporting = parallel.Begin(func() (manifest.Object, error) { return r.Applier.Cluster.Get(ctx, ref) })
	return in
}

func (r Runner) supportingStamp(step run.Step) string {
	return fmt.Sprintf("%s/%s/%s", r.Applier.Run.ID, step.Event, step.Digest)
}

// applySupporting puts a hook in place that does nothing by itself, such as a ServiceAccount. It needs no intent.
func (r Runner) applySupporting(ctx context.Context, in Input) error {
	hook := in.Hook
	stamp := r.supportingStamp(in.Step)
	desired := stamped(hook, stamp)
	ref := manifest.RefOf(desired)
	live, err := r.ReadingAhead(ctx, in).readSupporting()
	if err != nil {
		return err
	}
	// The cleanup would ask too, but only after the other hooks have run.
	if live != nil && hook.Deletes() {
		if err := r.mayDelete(ctx, live); err != nil {
			return err
		}
	}
	switch {
	case r.Applier.Replaces(ref):
		return r.Applier.Replace(ctx, desired, live)
	case live != nil && strings.TrimSuffix(stampOf(live), appliedOver) == stamp:
		return write.CheckStaying(live)
	case live != nil && hook.DeleteBefore:
		if err := r.remove(ctx, live); err != nil {
			return err
		}
		live = nil
	case live != nil && !r.createdByThisRun(live):
		desired = stamped(hook, stamp+appliedOver)
		desired.SetName(ref.Name)
	}
	_, err = r.Applier.Apply(ctx, desired, live)
	return err
}
