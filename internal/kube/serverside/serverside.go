// Package serverside writes one object of a release by server-side apply, for real or as a dry run.
package serverside

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
)

// Manager is Helm's field manager, so that Helm and Belay can take turns with no conflicts.
const Manager = "helm"

// ReplacedAnnotation marks an object that a run has replaced, so that a retry does not replace it again.
const ReplacedAnnotation = "belay.dev/replaced-by"

// Applier writes objects for one run.
type Applier struct {
	Cluster *kube.Cluster
	Run     run.Ref
	Options release.Options
	// Timeout bounds the wait for a deleted object to go.
	Timeout time.Duration
	DryRun  bool
}

// Owns reports whether the object's marks name the run's release.
func (a Applier) Owns(live manifest.Object) bool {
	return manifest.Owner(live) == a.Run.Namespace+"/"+a.Run.Release
}

// CheckOwner refuses an object that is not the release's, unless the run may take it.
func (a Applier) CheckOwner(live manifest.Object) error {
	if a.Owns(live) || a.Options.TakeOwnership {
		return nil
	}
	t := trouble.New(trouble.Final, "NotOwned", "it exists and belongs to no release")
	if owner := manifest.Owner(live); owner != "" {
		t.Message = "it exists and belongs to the release " + owner
	}
	t.Hint = "to make it part of this release: --take-ownership"
	return t.WithFault(run.FaultNotOwned)
}

// MayPrune reports whether a stale object is there, and is still the release's to delete.
func (a Applier) MayPrune(live manifest.Object) bool {
	return live != nil && a.Owns(live) && !manifest.Kept(live)
}

// Replaces reports whether a person asked for the object to be deleted and created anew.
func (a Applier) Replaces(ref object.Ref) bool {
	return ref.NamedIn(a.Options.ReplaceObjects, a.Run.Namespace)
}

// About says which object an error concerns. It returns nil for nil.
func (a Applier) About(ref object.Ref, err error) error {
	if err == nil {
		return nil
	}
	return trouble.About(ref, a.Run.Namespace, err)
}

// Replace deletes the live object and creates it anew, once for each time that a person has asked.
func (a Applier) Replace(ctx context.Context, desired, live manifest.Object) error {
	stamp := a.replacementStamp(manifest.RefOf(desired))
	if live != nil && manifest.Annotation(live, ReplacedAnnotation) != stamp {
		if err := a.Cluster.DeleteAndWait(ctx, live, meta.DeleteOptions{}, a.Timeout); err != nil {
			return err
		}
		live = nil
	}
	desired = desired.DeepCopy()
	manifest.Annotate(desired, ReplacedAnnotation, stamp)
	_, err := a.Apply(ctx, desired, live)
	return err
}

// replacementStamp tells one request to replace the object from the next, since each adds to the run's list.
func (a Applier) replacementStamp(ref object.Ref) string {
	requests := 0
	for _, label := range a.Options.ReplaceObjects {
		if ref.NamedIn([]string{label}, a.Run.Namespace) {
			requests++
		}
	}
	return fmt.Sprintf("%s/%d", a.Run.ID, requests)
}

// Forcing is the applier that takes over conflicting fields.
func (a Applier) Forcing() Applier {
	a.Options.ForceConflicts = true
	return a
}

// Apply applies an object, given what is live, and returns the result. live is nil if the object is not there.
func (a Applier) Apply(ctx context.Context, desired, live manifest.Object) (manifest.Object, error) {
	ref := manifest.RefOf(desired)
	client, err := a.Cluster.ClientFor(ctx, ref)
	if err != nil {
		return nil, err
	}
	if !a.DryRun {
		if err := adoptFields(ctx, client, live); err != nil {
			return nil, err
		}
	}
	result, err := a.patch(ctx, client, keepScale(desired, live))
	if isFieldConflict(err) && !conflictsOnlyWithItself(err) {
		// An autoscaler may have just taken the replica count, which keepScale then leaves to it.
		live, err = a.Cluster.Get(ctx, ref)
		if err != nil {
			return nil, err
		}
		result, err = a.patch(ctx, client, keepScale(desired, live))
	}
	if isFieldConflict(err) && conflictsOnlyWithItself(err) {
		result, err = a.Forcing().patch(ctx, client, keepScale(desired, live))
	}
	return result, Explain(desired, err)
}

func (a Applier) patch(
	ctx context.Context, client dynamic.ResourceInterface, desired manifest.Object,
) (manifest.Object, error) {
	body, err := json.Marshal(desired.Object)
	if err != nil {
		return nil, err
	}
	options := meta.PatchOptions{
		FieldManager:    Manager,
		FieldValidation: meta.FieldValidationStrict,
		Force:           new(a.Options.ForceConflicts),
	}
	if a.DryRun {
		options.DryRun = []string{meta.DryRunAll}
	}
	return client.Patch(ctx, desired.GetName(), types.ApplyPatchType, body, options)
}

func isFieldConflict(err error) bool {
	return apierrors.HasStatusCause(err, meta.CauseTypeFieldManagerConflict)
}
