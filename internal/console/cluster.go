package console

import (
	"cmp"
	"context"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// Cluster is one that the console shows.
type Cluster struct {
	// Namespace is listed for credentials that may not list them all. Empty means the context's.
	Namespace string
	// Only, if it has any, are the namespaces that the overview lists.
	Only []string
	// name is a kube context's. It may be empty if there is only one.
	name   string
	config starter.Config
	// deployer, if set, names the service account as which anything in a namespace is done. The config's own
	// credentials then only read journals and records.
	deployer string
	// own has those credentials, and byNamespace the clients of the namespaces that were last visited.
	own         clients
	byNamespace *lru.Cache[string, clients]
}

type clients struct {
	releases func() (*starter.Client, error)
	fleets   *starter.Fleets
}

// NewCluster sends no request.
func NewCluster(name string, config starter.Config, deployer string) *Cluster {
	c := &Cluster{name: name, config: config, deployer: deployer, own: connect(config, "")}
	c.byNamespace, _ = lru.NewWithEvict(1000, c.close) // it fails only for a size below one
	return c
}

func connect(config starter.Config, namespace string) clients {
	return clients{
		releases: sync.OnceValues(func() (*starter.Client, error) { return starter.New(config) }),
		fleets:   starter.NewFleets(config, starter.FleetOptions{Namespace: namespace, OnlyAtHome: true}),
	}
}

// in is the clients for a namespace's releases, and for the fleets that are at home there.
func (c *Cluster) in(namespace string) clients {
	if known, found := c.byNamespace.Get(namespace); found {
		return known
	}
	config := c.config
	if c.deployer != "" {
		config.KubeAsUser = kube.ServiceAccountUser(namespace, c.deployer)
		config.KubeAsGroups = nil
	}
	made := connect(config, namespace)
	if c.deployer == "" {
		made.releases = c.own.releases
	}
	if first, isKnown, _ := c.byNamespace.PeekOrAdd(namespace, made); isKnown {
		return first
	}
	return made
}

func (c *Cluster) close(_ string, unused clients) {
	unused.fleets.Close()
	if c.deployer == "" { // all namespaces share one client of releases
		return
	}
	if releases, err := unused.releases(); err == nil {
		releases.Close()
	}
}

// scopes are the namespaces to list.
func (c *Cluster) scopes() []string {
	if len(c.Only) == 0 {
		return []string{starter.AllNamespaces}
	}
	return c.Only
}

// inEachNamespace lists something with the console's own account. Credentials that may not list all namespaces get
// their own. Beside an error, it returns what could be read.
func inEachNamespace[T any](
	ctx context.Context, c *Cluster, list func(*starter.Client, context.Context, string) ([]T, error),
) ([]T, error) {
	client, err := c.own.releases()
	if err != nil {
		return nil, err
	}
	found := make([][]T, len(c.scopes()))
	troubles := make([]error, len(found))
	_ = parallel.Each(c.scopes(), func(i int, namespace string) error { // each keeps its own error
		found[i], troubles[i] = list(client, ctx, namespace)
		if apierrors.IsForbidden(troubles[i]) && namespace == starter.AllNamespaces {
			found[i], troubles[i] = list(client, ctx, c.Namespace)
		}
		return nil
	})
	return slices.Concat(found...), cmp.Or(troubles...)
}

// fleetsInEachNamespace is the same for fleets. One on an external Temporal is listed once.
func (c *Cluster) fleetsInEachNamespace(
	ctx context.Context, list func(*starter.Fleets, context.Context, string) ([]release.FleetRollout, error),
) ([]release.FleetRollout, error) {
	found := make([][]release.FleetRollout, len(c.scopes()))
	troubles := make([]error, len(found))
	_ = parallel.Each(c.scopes(), func(i int, namespace string) error { // each keeps its own error
		found[i], troubles[i] = list(c.own.fleets, ctx, namespace)
		found[i] = slices.DeleteFunc(found[i], func(row release.FleetRollout) bool {
			return i > 0 && run.PageNamespace(row.Home) == ""
		})
		return nil
	})
	return slices.Concat(found...), cmp.Or(troubles...)
}
