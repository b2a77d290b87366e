package verify

import (
	"context"
	"reflect"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/kube/serverside"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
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
func compareAll(ctx context.Context, applier serverside.Applier, applied []manifest.Object) ([]drift, error) {
	applier.DryRun = true
	refs := manifest.Refs(applied)
	known, err := applier.Cluster.ReadAll(ctx, refs, applier.Run.Namespace)
	if err != nil && trouble.Classify(err).MayPass() {
		return nil, err
	}
	drifts := make([]drift, len(applied))
	err = parallel.Each(applied, func(i int, desired manifest.Object) error {
		found, err := compare(ctx, applier, desired, known)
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
	ctx context.Context, dryRun serverside.Applier, desired manifest.Object, known kube.Objects,
) (drift, error) {
	ref := manifest.RefOf(desired)
	live, err := dryRun.Cluster.GetUnlessKnown(ctx, known, ref)
	switch {
	case err != nil:
		return unreadable, err
	case live == nil || live.GetDeletionTimestamp() != nil:
		return gone, nil
	case contains(live.Object, desired.Object):
		return asRendered, nil
	}
	// The API server rewrites some values, such as quantities. Only it can say whether the difference is real.
	restored, err := dryRun.Forcing().Apply(ctx, comparableTo(live, desired), live)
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
func comparableTo(live, rendered manifest.Object) manifest.Object {
	desired := rendered.DeepCopy()
	if stamp := manifest.Annotation(live, serverside.ReplacedAnnotation); stamp != "" {
		manifest.Annotate(desired, serverside.ReplacedAnnotation, stamp)
	}
	if desired.Object["aggregationRule"] != nil { // Kubernetes fills in such a ClusterRole
		delete(desired.Object, "rules")
	}
	return desired
}

// othersWrotePodTemplate tells an edit from a mutating webhook's work, which has no field manager.
func othersWrotePodTemplate(live manifest.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry meta.ManagedFieldsEntry) bool {
		return entry.Manager != serverside.Manager && serverside.OwnsInSpec(entry, "template")
	})
}

func podTemplate(o manifest.Object) map[string]any {
	if o.GroupVersionKind().Group != "apps" {
		return nil
	}
	return manifest.Map(o.Object, "spec", "template")
}

// contains reports whether a live JSON value has all that a rendered one sets. The API server leaves out empty values.
func contains(live, rendered any) bool {
	switch rendered := rendered.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, value := range rendered {
			if !contains(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(items, rendered, contains)
	}
	return live == rendered || live == nil && reflect.ValueOf(rendered).IsZero()
}
