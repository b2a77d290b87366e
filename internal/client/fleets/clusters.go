package fleets

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/fleet"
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

// accessTo is what a fleet keeps of a cluster, in order to know it again. It sends no request.
func accessTo(cluster *kube.Cluster, id clusterid.ID) fleet.Access {
	return fleet.Access{Cluster: id, Server: cluster.Name(), Endpoint: cluster.Endpoint()}
}

// pinnedCluster is the cluster that a fleet's context was pinned to, or nil if the kubeconfig does not lead there.
// Machines name their contexts differently, so another context serves too, but only if its cluster proves to be that
// one. The context of the same name needs no proof while its cluster is offline: the engine asks before it writes.
func (c *Client) pinnedCluster(ctx context.Context, name string, pinned fleet.Access) *kube.Cluster {
	contexts, err := c.contexts()
	if err != nil {
		return nil
	}
	if cluster, err := c.cluster(name); err == nil && pinned.IsSameCluster(accessTo(cluster, c.idOf(ctx, cluster))) {
		return cluster
	}
	if !pinned.Cluster.IsKnown() {
		return nil
	}
	for _, other := range append([]string{contexts.Current()}, contexts.WithServer(pinned.Server)...) {
		cluster, err := c.cluster(other)
		if err == nil && c.idOf(ctx, cluster).Compare(pinned.Cluster) == clusterid.Same {
			return cluster
		}
	}
	return nil
}

// pinnedClusters has the cluster of each of the fleet's contexts that the kubeconfig leads to.
func (c *Client) pinnedClusters(ctx context.Context, state *fleet.State) map[string]*kube.Cluster {
	var mu sync.Mutex
	found := map[string]*kube.Cluster{}
	_ = parallel.Each(slices.Collect(maps.Keys(state.Access)), func(_ int, name string) error { // none fails
		if cluster := c.pinnedCluster(ctx, name, state.Access[name]); cluster != nil {
			mu.Lock()
			defer mu.Unlock()
			found[name] = cluster
		}
		return nil
	})
	return found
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
