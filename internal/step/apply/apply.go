// Package apply writes a release's objects by server-side apply, and deletes them.
package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/parallel"
)

// Manager is Helm's field manager, so that Helm and Belay can take turns with no conflicts.
const Manager = "helm"

// runAnnotation marks an object that a run has replaced, so that a retry does not replace it again.
const runAnnotation = "belay.dev/replaced-by"

// Applier writes objects for one run.
type Applier struct {
	Cluster *kube.Cluster
	State   run.State
	DryRun  bool
}

// Owner is how manifest.Owner names the run's release.
func (a Applier) Owner() string { return a.State.Namespace + "/" + a.State.Release }

// Replaces reports whether a person asked for the object to be deleted and created anew.
func (a Applier) Replaces(ref object.Ref) bool {
	return ref.NamedIn(a.State.Options.ReplaceObjects, a.State.Namespace)
}

// All applies entries in Helm's order of kinds, in parallel wherever order cannot matter.
// It adds each one that it has dealt with to written, and passes over those that are there. The value says whether a write was needed.
func (a Applier) All(ctx context.Context, entries []bundle.Entry, written map[object.Key]bool) error {
	var refs []object.Ref
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry bundle.Entry) bool {
		_, done := written[entry.Ref().Key()]
		if !done {
			refs = append(refs, entry.Ref())
		}
		return done
	})
	survey, err := Survey(ctx, a.Cluster, refs, a.State.Namespace)
	if err != nil {
		return err
	}
	for _, tier := range manifest.Batches(entries, func(entry bundle.Entry) int { return manifest.Tier(entry.Ref()) }) {
		results := make([]*bool, len(tier))
		err := parallel.Each(tier, func(i int, entry bundle.Entry) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			wrote, err := a.entry(ctx, entry, survey[entry.Ref().Key()])
			if err != nil {
				return a.about(entry.Ref(), err)
			}
			results[i] = &wrote
			return nil
		})
		for i, wrote := range results {
			if wrote != nil {
				written[tier[i].Ref().Key()] = *wrote
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a Applier) entry(ctx context.Context, entry bundle.Entry, live manifest.Object) (wrote bool, err error) {
	replace := a.Replaces(entry.Ref())
	if live == nil && (entry.Adopt || replace) {
		if live, err = Get(ctx, a.Cluster, entry.Ref()); err != nil {
			return false, err
		}
	}
	if live != nil && !entry.Adopt {
		if err := a.CheckOwner(live); err != nil {
			return false, err
		}
	}
	switch {
	case replace:
		return true, a.Replace(ctx, entry.Object, live)
	case live != nil && live.GetResourceVersion() == entry.UnchangedAt:
		return false, nil
	}
	result, err := a.One(ctx, entry.Object, live, entry.Adopt)
	return err == nil && (live == nil || result.GetResourceVersion() != live.GetResourceVersion()), err
}

// CheckOwner refuses an object that is not the release's, unless the run may take it.
func (a Applier) CheckOwner(live manifest.Object) error {
	owner := manifest.Owner(live)
	if owner == a.Owner() || a.State.Options.TakeOwnership {
		return nil
	}
	t := trouble.New(trouble.Final, "NotOwned", "it exists and belongs to the release %s", owner)
	if owner == "" {
		t.Message = "it exists and belongs to no release"
	}
	t.Hint = "to make it part of this release: --take-ownership"
	return t.WithFault(run.FaultNotOwned)
}

// Replace deletes the live object and creates it anew, once for each time that a person has asked.
func (a Applier) Replace(ctx context.Context, desired, live manifest.Object) error {
	// Each request by a person adds to the list, so its length tells one request from the next.
	requests := 0
	for _, label := range a.State.Options.ReplaceObjects {
		if manifest.RefOf(desired).NamedIn([]string{label}, a.State.Namespace) {
			requests++
		}
	}
	stamp := fmt.Sprintf("%s/%d", a.State.ID, requests)
	if live != nil && manifest.Annotation(live, runAnnotation) != stamp {
		if err := DeleteAndWait(ctx, a.Cluster, live, meta.DeleteOptions{}, a.State.Limits.Timeout); err != nil {
			return err
		}
		live = nil
	}
	desired = desired.DeepCopy()
	manifest.Annotate(desired, runAnnotation, stamp)
	_, err := a.One(ctx, desired, live, false)
	return err
}

// One applies an object, given what is live, and returns the result. It takes over conflicting fields if force is set.
func (a Applier) One(ctx context.Context, desired, live manifest.Object, force bool) (manifest.Object, error) {
	client, err := a.Cluster.ClientFor(ctx, manifest.RefOf(desired))
	if err != nil {
		return nil, err
	}
	options := meta.PatchOptions{FieldManager: Manager, FieldValidation: meta.FieldValidationStrict}
	if a.DryRun {
		options.DryRun = []string{meta.DryRunAll}
	} else if err := adoptFields(ctx, client, live); err != nil {
		return nil, err
	}
	force = force || a.State.Options.ForceConflicts
	const tries = 3 // after a conflict, once with what is live now and once with force
	for try := 1; ; try++ {
		body, err := json.Marshal(keepScale(desired, live).Object)
		if err != nil {
			return nil, err
		}
		options.Force = new(force)
		result, err := client.Patch(ctx, desired.GetName(), types.ApplyPatchType, body, options)
		if try == tries || !apierrors.HasStatusCause(err, meta.CauseTypeFieldManagerConflict) {
			return result, Explain(desired, err)
		}
		if force = onlyFormerSelves(err); force {
			continue
		}
		if try > 1 {
			return nil, err
		}
		if live, err = Get(ctx, a.Cluster, manifest.RefOf(desired)); err != nil { // an autoscaler may have just acted
			return nil, err
		}
	}
}
