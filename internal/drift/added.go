package drift

import (
	"context"
	"fmt"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// usualKinds are searched for added objects even if the release has none of them.
var usualKinds = []object.Ref{
	{APIVersion: "v1", Kind: "ConfigMap"}, {APIVersion: "v1", Kind: "Secret"}, {APIVersion: "v1", Kind: "Service"},
	{APIVersion: "v1", Kind: "ServiceAccount"}, {APIVersion: "apps/v1", Kind: "Deployment"},
	{APIVersion: "apps/v1", Kind: "StatefulSet"}, {APIVersion: "apps/v1", Kind: "DaemonSet"},
	{APIVersion: "batch/v1", Kind: "CronJob"}, {APIVersion: "networking.k8s.io/v1", Kind: "Ingress"},
}

// AddedObjects lists those that have the release's marks and are not in its record, as far as this account may list.
func (d *Comparison) AddedObjects(ctx context.Context) ([]release.Difference, error) {
	var kinds []object.Ref
	for i, ref := range slices.Concat(d.refs, usualKinds) {
		ref.Name = ""
		if i >= len(d.refs) {
			ref.Namespace = d.namespace
		}
		if !slices.ContainsFunc(kinds, func(kind object.Ref) bool { return kind.Key() == ref.Key() }) {
			kinds = append(kinds, ref)
		}
	}
	added := make([][]release.Difference, len(kinds))
	err := parallel.Each(kinds, func(i int, kind object.Ref) error {
		objects, err := d.managedByHelm(ctx, kind)
		if err != nil && trouble.Classify(err).ErrorCode.OfTheCluster() {
			return fmt.Errorf("listing each %s: %w", kind.Kind, err)
		}
		for _, live := range objects {
			if d.wasAdded(live) {
				added[i] = append(added[i], release.Difference{
					Object: manifest.RefOf(live).Label(d.namespace),
					Action: release.Create,
					By:     creatorOf(live),
					At:     live.GetCreationTimestamp().UTC(),
				})
			}
		}
		return nil
	})
	return slices.Concat(added...), err
}

func (d *Comparison) managedByHelm(ctx context.Context, kind object.Ref) (objects []manifest.Object, _ error) {
	client, err := d.cluster.ClientFor(ctx, kind)
	if err != nil {
		return nil, err
	}
	list, err := client.List(ctx, meta.ListOptions{LabelSelector: manifest.ManagedBySelector})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects, nil
}

// wasAdded leaves out hooks, what was kept on purpose, and what a controller has copied the marks to.
func (d *Comparison) wasAdded(live manifest.Object) bool {
	isMarked := manifest.Owner(live) == d.namespace+"/"+d.name
	isMeant := manifest.Kept(live) || manifest.Annotation(live, "helm.sh/hook") != "" ||
		len(live.GetOwnerReferences()) > 0
	return isMarked && !isMeant && d.manifests[manifest.RefOf(live).Key()] == nil && live.GetDeletionTimestamp() == nil
}

func creatorOf(live manifest.Object) string {
	if managers := live.GetManagedFields(); len(managers) > 0 {
		return text.Line(managers[0].Manager, 128)
	}
	return ""
}
