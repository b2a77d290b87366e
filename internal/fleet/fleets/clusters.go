package fleets

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/fleet/site"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
)

func (c *Client) cluster(context string) (*kube.Cluster, error) {
	if known, found := c.clusters.Load(context); found {
		return known.(*kube.Cluster), nil
	}
	contexts, err := c.contexts()
	if err != nil {
		return nil, err
	}
	cluster, err := contexts.Connect(context)
	if err != nil {
		return nil, err
	}
	first, _ := c.clusters.LoadOrStore(context, cluster)
	return first.(*kube.Cluster), nil
}

// pin is what a fleet keeps of a cluster, in order to know it again.
func (c *Client) pin(ctx context.Context, cluster *kube.Cluster) fleet.Cluster {
	return fleet.Cluster{ID: c.idOf(ctx, cluster), Server: cluster.Name(), Endpoint: cluster.Endpoint()}
}

// pinnedCluster is the cluster that a fleet's context was pinned to, or nil if the kubeconfig does not lead there.
// Machines name their contexts differently, so another context serves too, but only if its cluster proves to be that
// one. The context of the same name needs no proof while its cluster is offline: the engine asks before it writes.
func (c *Client) pinnedCluster(ctx context.Context, name string, pinned fleet.Cluster) *kube.Cluster {
	contexts, err := c.contexts()
	if err != nil {
		return nil
	}
	if cluster, err := c.cluster(name); err == nil && pinned.Is(c.pin(ctx, cluster)) {
		return cluster
	}
	if !pinned.ID.IsKnown() {
		return nil
	}
	for _, other := range append([]string{contexts.Current()}, contexts.WithServer(pinned.Server)...) {
		cluster, err := c.cluster(other)
		if err == nil && c.idOf(ctx, cluster).Compare(pinned.ID) == clusterid.Same {
			return cluster
		}
	}
	return nil
}

// pinnedClusters has the cluster of each of the fleet's contexts that the kubeconfig leads to. The home's cluster is
// the one in which the journal was found, whatever address it has here.
func (c *Client) pinnedClusters(ctx context.Context, file fleet.File, at home) map[string]*kube.Cluster {
	names := slices.Collect(maps.Keys(file.Clusters))
	clusters := make([]*kube.Cluster, len(names))
	_ = parallel.Each(names, func(i int, name string) error { // none fails
		pinned := file.Clusters[name]
		if name == file.Home.Context || pinned.ID.Compare(file.Clusters[file.Home.Context].ID) == clusterid.Same {
			clusters[i] = at.cluster
		}
		if clusters[i] == nil {
			clusters[i] = c.pinnedCluster(ctx, name, pinned)
		}
		return nil
	})
	found := map[string]*kube.Cluster{}
	for i, cluster := range clusters {
		if cluster != nil {
			found[names[i]] = cluster
		}
	}
	return found
}

var errNoContext = errors.New("the kubeconfig does not have its context, or that now points at another cluster")

// hands reach a fleet's clusters: through workers, or else by the clusters of its contexts.
func (c *Client) hands(ctx context.Context, clusters map[string]*kube.Cluster) (fleet.Hands, error) {
	if c.isExternal {
		conn, err := c.Temporal.Connect(ctx)
		return execution.Errands{Conn: conn}, err
	}
	return site.Site{Cache: c.cache, Reach: func(context, _ string) (runs.Controller, error) {
		if clusters[context] == nil {
			return runs.Controller{}, trouble.New(trouble.Final, "NoContext", "%v", errNoContext)
		}
		return runs.Controller{Cluster: clusters[context], Temporal: c.Temporal}, nil
	}}, nil
}

// idLifetime lets one command wait only once for a cluster that is offline.
const idLifetime = 30 * time.Second

// idOf is unknown if the cluster is offline.
func (c *Client) idOf(ctx context.Context, cluster *kube.Cluster) clusterid.ID {
	if known, found := c.ids.Get(cluster); found && time.Since(known.at) < idLifetime {
		return known.id
	}
	id := cluster.IdentifyBriefly(ctx)
	c.ids.Add(cluster, askedID{id, time.Now()})
	return id
}

type askedID struct {
	id clusterid.ID
	at time.Time
}
