package apply

import (
	"context"
	"reflect"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
)

// Drift is how a live object differs from what was applied.
type Drift int

// The ways to differ.
const (
	AsRendered Drift = iota
	// Unreadable means that the cluster refuses the requests that would tell.
	Unreadable
	// Edited means that a rendered field has another value. Controllers do that too, as with a webhook's certificate.
	Edited
	// OtherPods means that a workload's pod template was edited, so that the pods seen ready are not the rendered ones.
	OtherPods
	Gone
)

// Compare says how each of the applied objects stands now. It writes nothing.
func (a Applier) Compare(ctx context.Context, applied []manifest.Object) ([]Drift, error) {
	refs := make([]object.Ref, len(applied))
	for i, desired := range applied {
		refs[i] = manifest.RefOf(desired)
	}
	survey, err := Survey(ctx, a.Cluster, refs, a.State.Namespace)
	if err != nil && trouble.Classify(err).MayPass() {
		return nil, err
	}
	drifts := make([]Drift, len(applied))
	return drifts, parallel.Each(applied, func(i int, desired manifest.Object) error {
		drift, err := a.drift(ctx, desired, survey)
		if err != nil && (ctx.Err() != nil || trouble.Classify(err).MayPass()) {
			return a.about(refs[i], err)
		}
		drifts[i] = drift
		return nil
	})
}

func (a Applier) drift(ctx context.Context, desired manifest.Object, survey Live) (Drift, error) {
	live, err := survey.Of(ctx, a.Cluster, manifest.RefOf(desired))
	switch {
	case err != nil:
		return Unreadable, err
	case live == nil || live.GetDeletionTimestamp() != nil:
		return Gone, nil
	case contains(live.Object, desired.Object):
		return AsRendered, nil
	}
	// The API server rewrites some values, such as quantities. Only it can say whether the difference is real.
	a.DryRun = true
	restored, err := a.One(ctx, comparableTo(live, desired), live, true)
	if err == nil && restored.GetResourceVersion() != live.GetResourceVersion() { // a controller has written in between
		live, err = Get(ctx, a.Cluster, manifest.RefOf(desired))
	}
	switch {
	case err != nil:
		return Unreadable, err
	case live == nil:
		return Gone, nil
	case !reflect.DeepEqual(podTemplate(live), podTemplate(restored)) && othersWrotePodTemplate(live):
		return OtherPods, nil
	case !diff.Equal(live, restored):
		return Edited, nil
	}
	return AsRendered, nil
}

// comparableTo is the rendered object without the differences that are meant.
func comparableTo(live, rendered manifest.Object) manifest.Object {
	desired := rendered.DeepCopy()
	if stamp := manifest.Annotation(live, runAnnotation); stamp != "" {
		manifest.Annotate(desired, runAnnotation, stamp)
	}
	if desired.Object["aggregationRule"] != nil { // Kubernetes fills in such a ClusterRole
		delete(desired.Object, "rules")
	}
	return desired
}

// othersWrotePodTemplate tells an edit from a mutating webhook's work, which has no field manager.
func othersWrotePodTemplate(live manifest.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry meta.ManagedFieldsEntry) bool {
		return entry.Manager != Manager && ownsInSpec(entry, "template")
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
