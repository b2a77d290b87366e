package write

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/retry"
)

func (w *writing) applyServerSide(ctx context.Context) (manifest.Object, error) {
	body, err := w.desired.MarshalJSON()
	if err != nil {
		return nil, err
	}
	options := w.patchOptions()
	options.Force = new(w.Options.ForceConflicts)
	return w.client.Patch(ctx, w.ref.Name, types.ApplyPatchType, body, options)
}

// cannotApply reports whether a refusal may be due to server-side apply itself. It takes no unknown field, no null in a
// custom resource and no key twice in a list, and it keeps defaults that a change has made invalid.
func cannotApply(err error) bool {
	if err == nil {
		return false
	}
	code := trouble.Classify(err).ErrorCode
	return code == run.CodeInvalid || code == run.CodeImmutable
}

// NeedsHandover reports whether a write would change who manages the object, even if it changes nothing else.
func (a Applier) NeedsHandover(live manifest.Object) bool {
	owners := fields.OwnersOf(live)
	if a.ClientSide {
		return owners.IncludeFormerTool()
	}
	return owners.IncludeRelease() && !owners.AreServerSide()
}

// handOver follows a client-side write. It gives the release's fields to Helm's server-side manager, so that a later
// apply, by Helm or Belay, neither conflicts with them nor leaves them behind.
func (w *writing) handOver(ctx context.Context, written manifest.Object) (manifest.Object, error) {
	if w.DryRun {
		return written, nil
	}
	changedMeanwhile := false
	err := retry.OnError(RaceBackoff, apierrors.IsConflict, func() (err error) {
		if changedMeanwhile { // as by a controller that has seen the write
			written, err = w.client.Get(ctx, w.ref.Name, meta.GetOptions{})
		}
		changedMeanwhile = true
		if err != nil || !w.NeedsHandover(written) {
			return err
		}
		written, err = w.patchManagers(ctx, written)
		return err
	})
	return written, err
}

// RaceBackoff is for a write that another may get ahead of.
var RaceBackoff = apiwait.Backoff{Duration: 20 * time.Millisecond, Factor: 2, Steps: mostRaces}

func (w *writing) patchManagers(ctx context.Context, live manifest.Object) (manifest.Object, error) {
	entries, err := fields.OwnersOf(live).HandedOver(w.desired)
	if err != nil {
		return nil, err
	}
	patch := manifest.Wrap(map[string]any{})
	patch.SetManagedFields(entries)
	return w.patchAt(ctx, live, patch)
}
