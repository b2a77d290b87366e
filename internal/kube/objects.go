package kube

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
)

// worthAList is how many objects of one kind make one list cheaper than a read of each.
const worthAList = 4

// Objects is objects as the cluster has them. A key with a nil object is known to be absent.
type Objects map[object.Key]manifest.Object

// Get reads one object. It returns nil if the object, or its whole kind, is not there.
func (c *Cluster) Get(ctx context.Context, ref object.Ref) (manifest.Object, error) {
	client, err := c.ClientFor(ctx, ref)
	if apimeta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	live, err := client.Get(ctx, ref.Name, meta.GetOptions{})
	if err != nil {
		return nil, IgnoreNotFound(err)
	}
	return live, nil
}

// GetAnyVersion is Get for a caller that must not take an object for gone just because its API version is.
func (c *Cluster) GetAnyVersion(ctx context.Context, ref object.Ref) (manifest.Object, error) {
	asked := time.Now()
	live, err := c.Get(ctx, ref)
	if live != nil || err != nil || scheme.Scheme.IsGroupRegistered(ref.Key().Group) {
		return live, err // only custom kinds lose a version while a run goes on
	}
	catalog, err := c.DiscoverSince(ctx, asked.Add(-time.Second))
	if err != nil {
		return nil, err
	}
	if catalog.Unavailable(ref) {
		return nil, trouble.Unavailable(ref.APIVersion)
	}
	if served, isServed := catalog.Served(ref); isServed && served != ref {
		return c.Get(ctx, served)
	}
	return nil, nil
}

// GetUnlessKnown is Get, but for an object of which an earlier ReadAll has already told.
func (c *Cluster) GetUnlessKnown(ctx context.Context, known Objects, ref object.Ref) (manifest.Object, error) {
	if live, isKnown := known[ref.Key()]; isKnown {
		return live, nil
	}
	return c.Get(ctx, ref)
}

// ReadAll reads a release's objects with few requests. A kind with many of them is read by one list of what Helm
// manages, which says nothing of the objects that it does not return: those have no key in the result.
// Nor have those that may not be read, since the write that follows names the missing right, beside all the others.
func (c *Cluster) ReadAll(ctx context.Context, refs []object.Ref, releaseNamespace string) (Objects, error) {
	all := Objects{}
	var mu sync.Mutex
	err := parallel.Each(groupByRequest(refs), func(_ int, group []object.Ref) error {
		found, err := c.readGroup(ctx, group)
		if err != nil && !apierrors.IsForbidden(err) {
			return trouble.About(group[0], releaseNamespace, err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, ref := range group {
			if live, isKnown := found[ref.Name]; isKnown {
				all[ref.Key()] = live
			}
		}
		return nil
	})
	return all, err
}

// groupByRequest makes a group of each kind and namespace that is worth a list, and of each other object alone.
func groupByRequest(refs []object.Ref) [][]object.Ref {
	byKind := map[object.Ref][]object.Ref{}
	for _, ref := range refs {
		kind := ref
		kind.Name = ""
		byKind[kind] = append(byKind[kind], ref)
	}
	var groups [][]object.Ref
	for _, group := range byKind {
		if len(group) >= worthAList {
			groups = append(groups, group)
			continue
		}
		for _, ref := range group {
			groups = append(groups, []object.Ref{ref})
		}
	}
	return groups
}

// readGroup returns what it has learnt, by name.
func (c *Cluster) readGroup(ctx context.Context, group []object.Ref) (map[string]manifest.Object, error) {
	first := group[0]
	if len(group) == 1 {
		live, err := c.Get(ctx, first)
		if err != nil {
			return nil, err
		}
		return map[string]manifest.Object{first.Name: live}, nil
	}
	client, err := c.ClientFor(ctx, first)
	if apimeta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	list, err := client.List(ctx, meta.ListOptions{LabelSelector: manifest.ManagedBySelector})
	if err != nil {
		return nil, IgnoreNotFound(err)
	}
	found := map[string]manifest.Object{}
	for i := range list.Items {
		found[list.Items[i].GetName()] = &list.Items[i]
	}
	return found, nil
}
