// Package drift compares the live objects of a release with its deployed revision, and can restore those that differ.
package drift

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Comparison is a release as its records have it. While a run is open or after one has failed, an object may be as any
// revision since the deployed one has it.
type Comparison struct {
	cluster         *kube.Cluster
	name, namespace string
	index           journal.RevisionIndex
	// manifests has each object of the standing revisions, as each of them has it. That is nil where one lacks it.
	manifests map[object.Key][]manifest.Object
	refs      []object.Ref
	// standing are those revisions, oldest first.
	standing []*record.Release
	// mask takes some requests, and so is made only once there is something to show.
	mask func() (text.Mask, error)
}

// Read reads the release's records.
func Read(ctx context.Context, cluster *kube.Cluster, namespace, name string) (*Comparison, error) {
	index, err := journal.ListRevisions(ctx, cluster, namespace, name)
	if err != nil {
		return nil, err
	}
	return ReadListed(ctx, cluster, namespace, name, index)
}

// ReadListed is Read for a caller that has just listed the revisions.
func ReadListed(
	ctx context.Context, cluster *kube.Cluster, namespace, name string, index journal.RevisionIndex,
) (*Comparison, error) {
	last := index.LastRecord()
	if !last.IsInstalled() {
		return nil, journal.NoRelease(namespace, name)
	}
	catalog, err := cluster.RecentCatalog(ctx)
	if err != nil {
		return nil, err
	}
	d := &Comparison{
		cluster: cluster, name: name, namespace: namespace, index: index, manifests: map[object.Key][]manifest.Object{},
	}
	records := record.Store{Cluster: cluster, Namespace: namespace, Release: name}
	heads := record.Standing(index.Records, last.Revision+1)
	d.standing = make([]*record.Release, len(heads))
	for i, head := range heads {
		d.standing[i], err = records.Get(ctx, head.Revision)
		if err == nil && head.Status != record.Uninstalled {
			err = d.addRevision(catalog, i)
		}
		if err != nil {
			return nil, err
		}
	}
	d.mask = sync.OnceValues(func() (text.Mask, error) {
		sensitive, err := index.ReadSensitive(ctx, cluster, namespace)
		return records.Mask(ctx, sensitive, d.standing...), err
	})
	return d, nil
}

func (d *Comparison) addRevision(catalog *kube.Catalog, i int) error {
	contents, err := diff.ContentsOf(d.standing[i])
	if err != nil {
		return fmt.Errorf("reading revision %d: %w", d.standing[i].Version, err)
	}
	for _, o := range diff.ObjectsIn(contents.Objects[contents.CRDs:]) {
		ref := d.place(catalog, o)
		if ref.Name == "" { // Helm's record does not have the name that a generateName has led to
			continue
		}
		if d.manifests[ref.Key()] == nil {
			d.manifests[ref.Key()] = make([]manifest.Object, len(d.standing))
			d.refs = append(d.refs, ref)
		}
		d.manifests[ref.Key()][i] = o
	}
	return nil
}

// place gives a recorded object the namespace that it is in, and says where the cluster serves it.
func (d *Comparison) place(catalog *kube.Catalog, o manifest.Object) object.Ref {
	ref, _ := catalog.Served(manifest.RefOf(o))
	ref.Namespace = cmp.Or(ref.Namespace, d.namespace)
	if resource, isServed := catalog.Find(ref); isServed && !resource.Namespaced {
		ref.Namespace = ""
	}
	o.SetNamespace(ref.Namespace)
	return ref
}

// Newest is the record of the newest revision.
func (d *Comparison) Newest() *record.Release { return d.standing[len(d.standing)-1] }

// Compare looks at the objects that the records have. AddedObjects looks for others.
func (d *Comparison) Compare(ctx context.Context) (release.Drift, error) {
	found := make([][]release.Difference, len(d.refs))
	unread := make([]string, len(d.refs))
	err := parallel.Each(d.refs, func(i int, ref object.Ref) error {
		live, err := d.cluster.Get(ctx, ref)
		if apierrors.IsForbidden(err) {
			unread[i] = ref.Label(d.namespace) + ": this account may not read it"
			return nil
		}
		if err == nil {
			found[i], err = d.describe(ref, live)
		}
		return err
	})
	return release.Drift{
		Release:     d.name,
		Namespace:   d.namespace,
		Revision:    d.index.LastRecord().Revision,
		Differences: append([]release.Difference{}, slices.Concat(found...)...),
		Unread:      slices.DeleteFunc(unread, func(line string) bool { return line == "" }),
	}, err
}

// Missing lists the objects that are not in the cluster. A Job or a Pod may well be gone once it has run, and an object
// that cannot be read is taken to be there.
func (d *Comparison) Missing(ctx context.Context) ([]object.Ref, error) {
	missing := make([]object.Ref, len(d.refs))
	err := parallel.Each(d.refs, func(i int, ref object.Ref) error {
		live, err := d.cluster.Get(ctx, ref)
		if err == nil && !ref.IsTask() && d.wasDeleted(ref, live) {
			missing[i] = ref
		}
		if apierrors.IsForbidden(err) {
			return nil
		}
		return err
	})
	return slices.DeleteFunc(missing, func(ref object.Ref) bool { return ref.Name == "" }), err
}

// wasDeleted reports whether an object is gone that every standing revision has, and that does not expire.
func (d *Comparison) wasDeleted(ref object.Ref, live manifest.Object) bool {
	manifests := d.manifests[ref.Key()]
	return isGone(live) && !slices.Contains(manifests, nil) && !readiness.Expires(manifests[0])
}

func isGone(live manifest.Object) bool { return live == nil || live.GetDeletionTimestamp() != nil }

// describe lists how an object differs, with its secrets masked. live is nil if it is not there.
func (d *Comparison) describe(ref object.Ref, live manifest.Object) (differences []release.Difference, _ error) {
	label := ref.Label(d.namespace)
	switch {
	case d.wasDeleted(ref, live):
		return []release.Difference{{Object: label, Action: release.Delete}}, nil
	case isGone(live):
		return nil, nil
	}
	for _, one := range d.driftedFields(ref, live) {
		mask, err := d.mask()
		if err != nil {
			return nil, err
		}
		difference := diff.Field(live, one.Field, one.Recorded, one.Live, mask)
		difference.Object = label
		difference.By = text.Line(one.Manager, 128)
		difference.At = one.At
		differences = append(differences, difference)
	}
	return differences, nil
}

// driftedFields lists those that differ from every standing revision, as the latest that has the object sees them.
func (d *Comparison) driftedFields(ref object.Ref, live manifest.Object) (common []fields.Drifted) {
	isFirst := true
	for _, recorded := range slices.Backward(d.manifests[ref.Key()]) {
		if recorded == nil {
			continue
		}
		drifted := fields.OwnersOf(live).Drift(kube.WithoutUnknownFields(recorded))
		if isFirst {
			common = drifted
			isFirst = false
		}
		common = slices.DeleteFunc(common, func(one fields.Drifted) bool {
			return !slices.ContainsFunc(drifted, func(other fields.Drifted) bool { return other.Field == one.Field })
		})
	}
	return slices.DeleteFunc(common, func(one fields.Drifted) bool {
		return one.Field == fields.ReplicasField && one.Manager == "" && slices.ContainsFunc(d.refs, scalesToZero)
	})
}

func scalesToZero(ref object.Ref) bool { return ref.Is("keda.sh", "ScaledObject") }
