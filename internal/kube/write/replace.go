package write

import (
	"context"
	"fmt"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
)

// Replaces reports whether a person asked for the object to be deleted and created again.
func (a Applier) Replaces(ref object.Ref) bool {
	return ref.NamedIn(a.Options.ReplaceObjects, a.Run.Namespace)
}

// IsToReplace reports whether a person's latest request to replace a live object is still to be carried out.
func (a Applier) IsToReplace(live manifest.Object) bool {
	ref := manifest.RefOf(live)
	return a.Replaces(ref) && manifest.Annotation(live, manifest.ReplacedAnnotation) != a.replacementStamp(ref)
}

// Replace deletes the live object and creates it anew, once for each time that a person has asked.
func (a Applier) Replace(ctx context.Context, desired, live manifest.Object, earlier ...manifest.Object) error {
	if live != nil && a.IsToReplace(live) {
		if err := a.MayDelete(ctx, live, "replacing it"); err != nil {
			return err
		}
		if err := a.Cluster.DeleteAndWait(ctx, live, meta.DeleteOptions{}, a.Timeout); err != nil {
			return err
		}
		live = nil
	}
	desired = desired.DeepCopy()
	manifest.Annotate(desired, manifest.ReplacedAnnotation, a.replacementStamp(manifest.RefOf(desired)))
	_, err := a.Apply(ctx, desired, live, earlier...)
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
