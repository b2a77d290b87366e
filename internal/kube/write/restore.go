package write

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
)

// Restore puts drifted fields back as the manifest has them, in one write that fails if the object is no longer as live
// has it. It touches no other field. Its error says why all or some of them are left as they are.
func (a Applier) Restore(ctx context.Context, recorded, live manifest.Object, drifted []fields.Drifted) error {
	ref := manifest.RefOf(live)
	if a.IsAnotherReleases(live) {
		return fmt.Errorf("it now belongs to %s", ownerOf(live))
	}
	if err := CheckStaying(live); err != nil {
		return err
	}
	client, err := a.Cluster.ClientFor(ctx, ref)
	if err != nil {
		return err
	}
	w := &writing{
		Applier: a.Forcing(), ref: ref, client: client, desired: recorded, live: live, owners: fields.OwnersOf(live),
	}
	var left []error
	restorable := slices.DeleteFunc(slices.Clone(drifted), func(one fields.Drifted) bool {
		why := w.whyToLeave(ctx, one)
		left = append(left, why)
		return why != nil
	})
	if len(restorable) == 0 {
		return errors.Join(left...)
	}
	restored := fields.Restored(live, recorded, restorable)
	if loss := manifest.Loss(live, restored); loss != "" {
		return errors.New(loss + " would destroy data")
	}
	if _, err := w.patchTo(ctx, restored); err != nil {
		return Explain(recorded, err)
	}
	return errors.Join(left...)
}

// whyToLeave is nil for a field that is to be restored.
func (w *writing) whyToLeave(ctx context.Context, drifted fields.Drifted) error {
	if drifted.ProtectsData() {
		return errors.New(drifted.Field + " may be protecting data")
	}
	if drifted.Field != fields.ReplicasField {
		return nil
	}
	autoscaler, err := w.autoscaler(ctx)
	if autoscaler != "" {
		return errors.New("replicas is left to " + autoscaler)
	}
	return err
}

// Recreate creates a deleted object of the release again, and fails if it is there.
func (a Applier) Recreate(ctx context.Context, recorded manifest.Object) error {
	desired := recorded.DeepCopy()
	manifest.Mark(desired, a.Run.Release, a.Run.Namespace)
	ref := manifest.RefOf(desired)
	client, err := a.Cluster.ClientFor(ctx, ref)
	if err == nil {
		_, err = (&writing{Applier: a, ref: ref, client: client, desired: desired}).create(ctx)
	}
	return err
}
