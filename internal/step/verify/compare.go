package verify

import (
	"context"
	"reflect"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
)

// drift is how a live object differs from what was applied.
type drift int

const (
	asRendered drift = iota
	// unreadable means that the cluster refuses the requests that would tell.
	unreadable
	// edited means that a rendered field has another value. Controllers do that too, as with a webhook's certificate.
	edited
	// otherPods means that a workload's pod template was edited, so that the pods seen ready are not the rendered ones.
	otherPods
	gone
)

// compareAll says how each of the applied objects stands now. It writes nothing, and fails only where another try may
// find out more.
func compareAll(ctx context.Context, applier write.Applier, applied []bundle.Entry) ([]drift, error) {
	applier.DryRun = true
	applier.Notes = nil // the apply has said it all
	refs := make([]object.Ref, len(applied))
	for i, entry := range applied {
		refs[i] = entry.Ref()
	}
	known, err := applier.Cluster.ReadAll(ctx, refs, applier.Run.Namespace)
	if err != nil && trouble.Classify(err).MayPass() {
		return nil, err
	}
	drifts := make([]drift, len(applied))
	err = parallel.Each(applied, func(i int, entry bundle.Entry) error {
		found, err := compare(ctx, applier, entry, known)
		if err != nil && (ctx.Err() != nil || trouble.Classify(err).MayPass()) {
			return applier.About(refs[i], err)
		}
		logs.Dropped(ctx, "comparing an object with what was rendered", applier.About(refs[i], err))
		drifts[i] = found
		return nil
	})
	return drifts, err
}

func compare(
	ctx context.Context, dryRun write.Applier, entry bundle.Entry, known kube.Objects,
) (drift, error) {
	ref := entry.Ref()
	live, err := dryRun.Cluster.GetUnlessKnown(ctx, known, ref)
	switch {
	case err != nil:
		return unreadable, err
	case live == nil || live.GetDeletionTimestamp() != nil:
		return gone, nil
	case manifest.Contains(live.Object, entry.Object.Object):
		return asRendered, nil
	}
	// The API server rewrites some values, such as quantities. Only it can say whether the difference is real.
	desired := comparableTo(live, entry)
	restored, err := dryRun.Forcing().Apply(ctx, desired, live, desired)
	if err != nil {
		return unreadable, err
	}
	if restored.GetResourceVersion() != live.GetResourceVersion() { // a controller has written in between
		live, err = dryRun.Cluster.Get(ctx, ref)
	}
	switch {
	case err != nil:
		return unreadable, err
	case live == nil:
		return gone, nil
	case !reflect.DeepEqual(podTemplate(live), podTemplate(restored)) && othersWrotePodTemplate(live):
		return otherPods, nil
	case !diff.Equal(live, restored):
		return edited, nil
	default:
		return asRendered, nil
	}
}

// comparableTo is the rendered object without the differences that are meant.
func comparableTo(live manifest.Object, entry bundle.Entry) manifest.Object {
	filled := fields.OwnersOf(live).FilledIn(entry.Object, nil)
	desired := filled.LeftOutOf(entry.Object.DeepCopy())
	if stamp := manifest.Annotation(live, manifest.ReplacedAnnotation); stamp != "" {
		manifest.Annotate(desired, manifest.ReplacedAnnotation, stamp)
	}
	return desired
}

// othersWrotePodTemplate tells an edit from a mutating webhook's work, which has no field manager.
func othersWrotePodTemplate(live manifest.Object) bool {
	return fields.OwnersOf(live).OthersOwn("template")
}

func podTemplate(o manifest.Object) map[string]any {
	if !manifest.RefOf(o).KeepsPods() {
		return nil
	}
	return manifest.Map(o.Object, "spec", "template")
}
