package write

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
)

// settleScale keeps a write from resetting the count of replicas: when the chart has stopped setting it, and while an
// autoscaler has it. It reports whether the count is to be taken back from a tool that no longer looks after it.
func (w *writing) settleScale(ctx context.Context) (takesBack bool, _ error) {
	wanted := manifest.Replicas(w.desired)
	live := manifest.Replicas(w.live)
	switch {
	case live == nil:
		return false, nil
	case manifest.Map(w.desired.Object, "spec")["replicas"] == nil && manifest.PodTemplate(w.desired) != nil:
		w.keepDroppedCount()
		return false, nil
	case wanted == nil, wanted == live, !w.owners.IncludeScaler():
		return false, nil
	}
	autoscaler, err := w.autoscaler(ctx)
	if err != nil || autoscaler == "" {
		return true, err
	}
	w.Note(w.ref, "replicas is left to %s, and not set to the chart's %v", autoscaler, wanted)
	w.changeManifests(withoutReplicas)
	return false, nil
}

func (w *writing) keepDroppedCount() {
	live := manifest.Replicas(w.live)
	setsIt := func(earlier manifest.Object) bool { return manifest.Replicas(earlier) != nil }
	if slices.ContainsFunc(w.earlier, setsIt) && live != int64(1) {
		w.Note(w.ref, "the chart no longer sets replicas, and the count is not reset to 1")
	}
	w.changeManifests(withoutReplicas)
	if w.owners.ReleaseOwnsReplicas() { // an apply removes what it owns and leaves out
		manifest.Map(w.desired.Object, "spec")["replicas"] = live
	}
}

func withoutReplicas(o manifest.Object) manifest.Object {
	o = o.DeepCopy()
	delete(manifest.Map(o.Object, "spec"), "replicas")
	return o
}

// autoscaler names what will scale the object once the run is over, or returns "".
func (w *writing) autoscaler(ctx context.Context) (string, error) {
	scalesIt := func(o manifest.Object) bool { return manifest.Scales(o, w.ref) }
	if i := slices.IndexFunc(w.Autoscalers, scalesIt); i >= 0 {
		return manifest.RefOf(w.Autoscalers[i]).Label(w.Run.Namespace), nil
	}
	kind := object.Ref{APIVersion: "autoscaling/v1", Kind: "HorizontalPodAutoscaler", Namespace: w.ref.Namespace}
	client, err := w.Cluster.ClientFor(ctx, kind)
	if err != nil {
		return "", err
	}
	list, err := client.List(ctx, meta.ListOptions{})
	if apierrors.IsForbidden(err) {
		return "the tool that last scaled it, since this account may not look for an autoscaler", nil
	}
	if err != nil {
		return "", err
	}
	for _, found := range list.Items {
		if scalesIt(&found) && !w.isReleases(&found) {
			return manifest.RefOf(&found).Label(w.Run.Namespace), nil
		}
	}
	return "", nil
}

// isReleases reports whether the run has the say over a live autoscaler, or over the one that has made it.
func (w *writing) isReleases(live manifest.Object) bool {
	own := object.SetOf(manifest.Refs(w.Autoscalers), w.Retired)
	ref := manifest.RefOf(live)
	return own[ref.Key()] || slices.ContainsFunc(live.GetOwnerReferences(), func(owner meta.OwnerReference) bool {
		maker := object.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: ref.Namespace, Name: owner.Name}
		return own[maker.Key()]
	})
}
