package kube

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
)

// Catalog is what a cluster serves.
type Catalog struct {
	Version version.Info
	// APIVersions is Helm's .Capabilities.APIVersions.
	APIVersions []string
	kinds       map[schema.GroupVersionKind]Resource
	preferred   map[schema.GroupKind]string
	// unavailable has the groups of which a version is registered, and does not answer.
	unavailable map[string]bool
	askedAt     time.Time
}

// Resource is how a kind is served.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

type catalogCache struct {
	latest atomic.Pointer[Catalog]
	flight singleflight.Group
}

// Discover asks the cluster what it serves now. Runs that ask at the same time share one answer.
func (c *Cluster) Discover(ctx context.Context) (*Catalog, error) {
	answer := c.catalog.flight.DoChan("", func() (any, error) { return nil, c.discover() })
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-answer:
		if result.Err != nil {
			return nil, fmt.Errorf("asking the cluster what it serves: %w", result.Err)
		}
		return c.catalog.latest.Load(), nil
	}
}

// DiscoverSince takes the latest answer if it is from after the given time, and no more than a second old.
func (c *Cluster) DiscoverSince(ctx context.Context, since time.Time) (*Catalog, error) {
	latest := c.catalog.latest.Load()
	if latest != nil && latest.askedAt.After(since) && time.Since(latest.askedAt) < time.Second {
		return latest, nil
	}
	return c.Discover(ctx)
}

func (c *Cluster) discover() error {
	catalog := &Catalog{
		askedAt:     time.Now(),
		kinds:       map[schema.GroupVersionKind]Resource{},
		preferred:   map[schema.GroupKind]string{},
		unavailable: map[string]bool{},
	}
	client := c.Typed.Discovery()
	readVersion := func() error {
		info, err := client.ServerVersion()
		if err != nil {
			return err
		}
		catalog.Version = *info
		return nil
	}
	readKinds := func() error {
		groups, lists, err := client.ServerGroupsAndResources()
		// An APIService that is down hides only its own kinds, as in Helm.
		failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
		if err != nil && !isPartial {
			return err
		}
		for version := range failed {
			catalog.unavailable[version.Group] = true
		}
		catalog.fill(groups, lists)
		return nil
	}
	if err := parallel.Do(readVersion, readKinds); err != nil {
		return err
	}
	c.catalog.latest.Store(catalog)
	return nil
}

func (c *Catalog) fill(groups []*meta.APIGroup, lists []*meta.APIResourceList) {
	isPreferred := map[string]bool{}
	for _, group := range groups {
		isPreferred[group.PreferredVersion.GroupVersion] = true
		for _, served := range group.Versions {
			c.APIVersions = append(c.APIVersions, served.GroupVersion)
		}
	}
	listed := map[string]bool{}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if id := path.Join(list.GroupVersion, resource.Kind); !listed[id] {
				listed[id] = true
				c.APIVersions = append(c.APIVersions, id)
			}
			if strings.Contains(resource.Name, "/") { // a subresource
				continue
			}
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			c.kinds[kind] = Resource{kind.GroupVersion().WithResource(resource.Name), resource.Namespaced}
			if c.preferred[kind.GroupKind()] == "" || isPreferred[list.GroupVersion] {
				c.preferred[kind.GroupKind()] = list.GroupVersion
			}
		}
	}
}

// Find says how the object's kind is served, at the object's own API version.
func (c *Catalog) Find(ref object.Ref) (Resource, bool) {
	resource, served := c.kinds[schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)]
	return resource, served
}

// Served returns the reference at an API version that the cluster serves, for old records that name a removed one.
func (c *Catalog) Served(ref object.Ref) (object.Ref, bool) {
	if _, served := c.Find(ref); served {
		return ref, true
	}
	preferred, served := c.preferred[schema.GroupKind{Group: ref.Key().Group, Kind: ref.Kind}]
	if served {
		ref.APIVersion = preferred
	}
	return ref, served
}

// HasGroup reports whether the cluster has an API group, even one that does not answer.
func (c *Catalog) HasGroup(group string) bool {
	isOfIt := func(apiVersion string) bool { return strings.HasPrefix(apiVersion, group+"/") }
	return c.unavailable[group] || slices.ContainsFunc(c.APIVersions, isOfIt)
}

// Kinds lists the kinds that the cluster serves, each at its preferred version, as references with no name.
func (c *Catalog) Kinds() (kinds []object.Ref) {
	for kind, apiVersion := range c.preferred {
		kinds = append(kinds, object.Ref{APIVersion: apiVersion, Kind: kind.Kind})
	}
	return kinds
}

// Unavailable reports whether the object's kind may be missing only because its API does not answer.
func (c *Catalog) Unavailable(ref object.Ref) bool {
	_, served := c.Served(ref)
	return !served && c.unavailable[ref.Key().Group]
}

// Check says why the object's kind is not served at its API version, or returns nil.
func (c *Catalog) Check(ref object.Ref) error {
	if _, served := c.Find(ref); served {
		return nil
	}
	if c.Unavailable(ref) {
		return trouble.Unavailable(ref.APIVersion)
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	return &apimeta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}

// Resolve finds the object's resource. It asks the cluster again only for a kind that it has not seen.
func (c *Cluster) Resolve(ctx context.Context, ref object.Ref) (Resource, error) {
	if catalog := c.catalog.latest.Load(); catalog != nil {
		if resource, served := catalog.Find(ref); served {
			return resource, nil
		}
	}
	catalog, err := c.Discover(ctx)
	if err != nil {
		return Resource{}, err
	}
	resource, _ := catalog.Find(ref)
	return resource, catalog.Check(ref)
}

// ClientFor is the client for the object's kind and namespace.
func (c *Cluster) ClientFor(ctx context.Context, ref object.Ref) (dynamic.ResourceInterface, error) {
	resource, err := c.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	if resource.Namespaced {
		return c.Dynamic.Resource(resource.GroupVersionResource).Namespace(ref.Namespace), nil
	}
	return c.Dynamic.Resource(resource.GroupVersionResource), nil
}
