package releases

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// drifting is one Drift in progress.
type drifting struct {
	cluster         *kube.Cluster
	name, namespace string
	// manifests has each object of the standing revisions, as each of them has it. That is nil where one lacks it.
	manifests map[object.Key][]manifest.Object
	refs      []object.Ref
	mask      text.Mask
}

// Drift compares a release's live objects with its record. While a run is open or after one has failed, an object may
// be as any revision since the deployed one has it.
func (r Reader) Drift(ctx context.Context, namespace, name string) (release.Drift, error) {
	index, revisions, err := r.readAll(ctx, namespace, name)
	if err != nil {
		return release.Drift{}, err
	}
	last := index.LastRecord()
	if !last.IsInstalled() {
		return release.Drift{}, journal.NoRelease(namespace, name)
	}
	d := &drifting{cluster: r.Runs.Cluster, name: name, namespace: namespace}
	if err := d.read(ctx, revisions, record.Standing(index.Records, last.Revision+1)); err != nil {
		return release.Drift{}, err
	}
	found := make([][]release.Difference, len(d.refs))
	unread := make([]string, len(d.refs))
	err = parallel.Each(d.refs, func(i int, ref object.Ref) (err error) {
		found[i], err = d.compare(ctx, ref)
		if apierrors.IsForbidden(err) {
			unread[i] = ref.Label(namespace) + ": this account may not read it"
			return nil
		}
		return err
	})
	if err != nil {
		return release.Drift{}, err
	}
	added, err := d.addedObjects(ctx)
	return release.Drift{
		Release:     name,
		Namespace:   namespace,
		Revision:    last.Revision,
		Differences: append(append([]release.Difference{}, slices.Concat(found...)...), added...),
		Unread:      slices.DeleteFunc(unread, func(line string) bool { return line == "" }),
	}, err
}

func (d *drifting) read(ctx context.Context, revisions map[int]stored, standing []record.Head) error {
	catalog, err := d.cluster.Discover(ctx)
	if err != nil {
		return err
	}
	d.manifests = map[object.Key][]manifest.Object{}
	var numbers []int
	for i, head := range standing {
		contents, err := contentsAt(revisions, d.name, head.Revision)
		if err != nil {
			return err
		}
		numbers = append(numbers, head.Revision)
		if head.Status == record.Uninstalled {
			continue
		}
		for _, o := range diff.ObjectsIn(contents.Objects[contents.CRDs:]) {
			ref := d.place(catalog, o)
			if ref.Name == "" { // Helm's record does not have the name that a generateName has led to
				continue
			}
			if d.manifests[ref.Key()] == nil {
				d.manifests[ref.Key()] = make([]manifest.Object, len(standing))
				d.refs = append(d.refs, ref)
			}
			d.manifests[ref.Key()][i] = kube.WithoutUnknownFields(o)
		}
	}
	records := record.Store{Cluster: d.cluster, Namespace: d.namespace, Release: d.name}
	d.mask = maskOf(ctx, records, revisions, numbers...)
	return nil
}

// place gives a recorded object the namespace that it is in, and says where the cluster serves it.
func (d *drifting) place(catalog *kube.Catalog, o manifest.Object) object.Ref {
	ref, _ := catalog.Served(manifest.RefOf(o))
	ref.Namespace = cmp.Or(ref.Namespace, d.namespace)
	if resource, isServed := catalog.Find(ref); isServed && !resource.Namespaced {
		ref.Namespace = ""
	}
	o.SetNamespace(ref.Namespace)
	return ref
}

// compare lists what differs from every standing revision, in the words of the latest that has the object.
func (d *drifting) compare(ctx context.Context, ref object.Ref) ([]release.Difference, error) {
	label := ref.Label(d.namespace)
	live, err := d.cluster.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	manifests := d.manifests[ref.Key()]
	if live == nil || live.GetDeletionTimestamp() != nil {
		if slices.Contains(manifests, nil) || readiness.Expires(manifests[0]) {
			return nil, nil
		}
		return []release.Difference{{Object: label, Action: release.Delete}}, nil
	}
	var common []fields.Drifted
	isFirst := true
	for _, recorded := range slices.Backward(manifests) {
		if recorded == nil {
			continue
		}
		drifted := fields.OwnersOf(live).Drift(recorded)
		if isFirst {
			common = drifted
			isFirst = false
		}
		common = slices.DeleteFunc(common, func(one fields.Drifted) bool {
			return !slices.ContainsFunc(drifted, func(other fields.Drifted) bool { return other.Field == one.Field })
		})
	}
	var differences []release.Difference
	for _, one := range common {
		if one.Field == fields.ReplicasField && one.Manager == "" && slices.ContainsFunc(d.refs, scalesToZero) {
			continue
		}
		difference := diff.Field(live, one.Field, one.Recorded, one.Live, d.mask)
		difference.Object = label
		difference.By = text.Line(one.Manager, 128)
		difference.At = one.At
		differences = append(differences, difference)
	}
	return differences, nil
}

func scalesToZero(ref object.Ref) bool { return ref.Is("keda.sh", "ScaledObject") }

// usualKinds are searched for added objects even if the release has none of them.
var usualKinds = []object.Ref{
	{APIVersion: "v1", Kind: "ConfigMap"}, {APIVersion: "v1", Kind: "Secret"}, {APIVersion: "v1", Kind: "Service"},
	{APIVersion: "v1", Kind: "ServiceAccount"}, {APIVersion: "apps/v1", Kind: "Deployment"},
	{APIVersion: "apps/v1", Kind: "StatefulSet"}, {APIVersion: "apps/v1", Kind: "DaemonSet"},
	{APIVersion: "batch/v1", Kind: "CronJob"}, {APIVersion: "networking.k8s.io/v1", Kind: "Ingress"},
}

// addedObjects lists those that have the release's marks and are not in its record, as far as this account may list.
func (d *drifting) addedObjects(ctx context.Context) ([]release.Difference, error) {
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
				label := manifest.RefOf(live).Label(d.namespace)
				added[i] = append(
					added[i],
					release.Difference{
						Object: label,
						Action: release.Create,
						By:     creatorOf(live),
						At:     live.GetCreationTimestamp().UTC(),
					},
				)
			}
		}
		return nil
	})
	return slices.Concat(added...), err
}

func (d *drifting) managedByHelm(ctx context.Context, kind object.Ref) (objects []manifest.Object, _ error) {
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
func (d *drifting) wasAdded(live manifest.Object) bool {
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
