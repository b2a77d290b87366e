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
	"k8s.io/client-go/restmapper"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
)

// Catalog is what a cluster serves.
type Catalog struct {
	Version version.Info
	// APIVersions is Helm's .Capabilities.APIVersions.
	APIVersions []string
	mapper      apimeta.RESTMapper
	// listed has the kinds as the cluster spells them. The mapper also takes names that it does not serve, such as
	// "deployment" and "DeploymentList".
	listed map[schema.GroupKind]bool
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
	answer := c.server().catalog.flight.DoChan("", func() (any, error) { return nil, c.discover() })
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-answer:
		if result.Err != nil {
			return nil, fmt.Errorf("asking the cluster what it serves: %w", result.Err)
		}
		return c.server().catalog.latest.Load(), nil
	}
}

// DiscoverSince takes the latest answer if it is from after the given time, and no more than a second old.
func (c *Cluster) DiscoverSince(ctx context.Context, since time.Time) (*Catalog, error) {
	latest := c.server().catalog.latest.Load()
	if latest != nil && latest.askedAt.After(since) && time.Since(latest.askedAt) < time.Second {
		return latest, nil
	}
	return c.Discover(ctx)
}

// RecentCatalog takes an answer that is up to a minute old, for work that is repeated anyway.
func (c *Cluster) RecentCatalog(ctx context.Context) (*Catalog, error) {
	if latest := c.server().catalog.latest.Load(); latest != nil && time.Since(latest.askedAt) < time.Minute {
		return latest, nil
	}
	return c.Discover(ctx)
}

func (c *Cluster) discover() error {
	catalog := &Catalog{
		askedAt:     time.Now(),
		listed:      map[schema.GroupKind]bool{},
		unavailable: map[string]bool{},
	}
	client, err := c.discoveryClient()
	if err != nil {
		return err
	}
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
	c.server().catalog.latest.Store(catalog)
	return nil
}

func (c *Catalog) fill(groups []*meta.APIGroup, lists []*meta.APIResourceList) {
	resources := map[string][]meta.APIResource{}
	var kinds []string
	isKnown := map[string]bool{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
		for _, resource := range list.APIResources {
			if id := path.Join(list.GroupVersion, resource.Kind); !isKnown[id] {
				isKnown[id] = true
				kinds = append(kinds, id)
			}
			c.listed[schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind()] = true
		}
	}
	var all []*restmapper.APIGroupResources
	for _, group := range groups {
		one := &restmapper.APIGroupResources{Group: *group, VersionedResources: map[string][]meta.APIResource{}}
		for _, served := range group.Versions {
			c.APIVersions = append(c.APIVersions, served.GroupVersion)
			one.VersionedResources[served.Version] = resources[served.GroupVersion]
		}
		all = append(all, one)
	}
	c.APIVersions = append(c.APIVersions, kinds...)
	c.mapper = restmapper.NewDiscoveryRESTMapper(all)
}

// mapping is nil if the kind is not served. With no version, it is that of the preferred one.
func (c *Catalog) mapping(kind schema.GroupKind, versions ...string) *apimeta.RESTMapping {
	if !c.listed[kind] || slices.Contains(versions, "") {
		return nil
	}
	mapping, _ := c.mapper.RESTMapping(kind, versions...) // its only error is that there is none
	return mapping
}

// Find says how the object's kind is served, at the object's own API version.
func (c *Catalog) Find(ref object.Ref) (Resource, bool) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	mapping := c.mapping(kind.GroupKind(), kind.Version)
	if mapping == nil {
		return Resource{}, false
	}
	return Resource{mapping.Resource, mapping.Scope.Name() == apimeta.RESTScopeNameNamespace}, true
}

// Served returns the reference at an API version that the cluster serves, for old records that name a removed one.
func (c *Catalog) Served(ref object.Ref) (object.Ref, bool) {
	if _, served := c.Find(ref); served {
		return ref, true
	}
	preferred := c.mapping(schema.GroupKind{Group: ref.Key().Group, Kind: ref.Kind})
	if preferred != nil {
		ref.APIVersion = preferred.Resource.GroupVersion().String()
	}
	return ref, preferred != nil
}

// HasGroup reports whether the cluster has an API group, even one that does not answer.
func (c *Catalog) HasGroup(group string) bool {
	isOfIt := func(apiVersion string) bool { return strings.HasPrefix(apiVersion, group+"/") }
	return c.unavailable[group] || slices.ContainsFunc(c.APIVersions, isOfIt)
}

// Kinds lists the kinds that the cluster serves, each at its preferred version, as references with no name.
func (c *Catalog) Kinds() (kinds []object.Ref) {
	for kind := range c.listed {
		if preferred := c.mapping(kind); preferred != nil { // a subresource's kind has none
			kinds = append(kinds, object.Ref{APIVersion: preferred.Resource.GroupVersion().String(), Kind: kind.Kind})
		}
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
	if catalog := c.server().catalog.latest.Load(); catalog != nil {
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
