package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/client/fleetfile"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/clusterid"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/fleetjournal"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// home is a fleet's home as this machine reaches it.
type home struct {
	release.FleetHome
	// cluster is nil if the kubeconfig does not lead there, and access is then zero.
	cluster *kube.Cluster
	access  fleet.Access
}

var errNoContext = errors.New("the kubeconfig does not have its context, or that now points at another cluster")

func (h *home) String() string {
	return fmt.Sprintf("namespace %s of context %s", h.Namespace, cmp.Or(h.Context, "(unnamed)"))
}

func (h *home) store(name string) fleetjournal.Store {
	return fleetjournal.For(h.cluster, h.Namespace, name)
}

func (h *home) read(ctx context.Context, name string) (*fleetjournal.Journal, error) {
	if h.cluster == nil {
		return nil, errNoContext
	}
	j, err := h.store(name).Read(ctx)
	if j != nil {
		h.adopt(j.State)
	}
	return j, err
}

// noCredentials names none that an engine has. An empty name would mean those of its web UI.
const noCredentials = "none"

// adopt makes a state from this home's journal this machine's. Its home is this one, whose cluster may have another
// address here, and the journal's writer does not choose whose credentials are used.
func (h *home) adopt(state *fleet.State) {
	theirs := state.Access
	state.Access = map[string]fleet.Access{}
	add := func(context string) {
		access := theirs[context]
		if context == state.Home.Context ||
			access.Cluster.Compare(theirs[state.Home.Context].Cluster) == clusterid.Same {
			access = h.access
		}
		access.Credentials = noCredentials
		state.Access[context] = access
	}
	add(state.Home.Context)
	for _, m := range state.Members {
		add(m.Context)
	}
	state.Home.Namespace = h.Namespace
}

func (h *home) isOf(state *fleet.State) bool {
	sameCluster := h.cluster == nil || h.access.IsSameCluster(state.Access[state.Home.Context])
	return sameCluster && h.Namespace == state.Home.Namespace
}

// homeOf is nil for a fleet that has none.
func (c *Client) homeOf(ctx context.Context, state *fleet.State) *home {
	if !state.HasHome() {
		return nil
	}
	pinned := c.pinnedCluster(ctx, state.Home.Context, state.Access[state.Home.Context])
	return c.homeAt(ctx, state.Home.FleetHome, pinned)
}

// homeAt is a home in that cluster, which may be nil.
func (c *Client) homeAt(ctx context.Context, place release.FleetHome, cluster *kube.Cluster) *home {
	at := &home{FleetHome: place, cluster: cluster}
	if cluster != nil {
		at.access = accessTo(cluster, c.idOf(ctx, cluster))
	}
	return at
}

// homeIn is the home that a file names, or else its first target's. It is nil with an external Temporal.
func (c *Client) homeIn(ctx context.Context, file *fleetfile.File) (*home, error) {
	if c.isExternal {
		return nil, nil
	}
	contexts, err := c.contexts()
	if err != nil {
		return nil, err
	}
	first := file.Targets[0]
	at := release.FleetHome{Context: first.Context, Namespace: first.Namespace}
	if given := file.Home; given != nil && *given != (release.FleetHome{}) {
		at = release.FleetHome{Context: cmp.Or(given.Context, first.Context), Namespace: given.Namespace}
	}
	at.Context = cmp.Or(at.Context, contexts.Current())
	at.Namespace = cmp.Or(at.Namespace, file.Namespace, c.Namespace, contexts.Namespace(at.Context))
	cluster, err := c.cluster(at.Context)
	return c.homeAt(ctx, at, cluster), err
}

// callersHome is the caller's own cluster and namespace, as a home.
func (c *Client) callersHome(ctx context.Context) (*home, error) {
	contexts, err := c.contexts()
	if err != nil {
		return nil, err
	}
	here := release.FleetHome{Context: contexts.Current()}
	here.Namespace = cmp.Or(c.Namespace, contexts.Namespace(here.Context))
	cluster, err := c.cluster(here.Context)
	return c.homeAt(ctx, here, cluster), err
}

// homesHere finds the journals in the caller's own cluster: of one namespace, or of all if that is empty.
// One who may not list them all gets those of the namespace that they are in.
func (c *Client) homesHere(ctx context.Context, namespace string) (*home, []fleetjournal.Place, error) {
	here, err := c.callersHome(ctx)
	if err != nil {
		return nil, nil, err
	}
	places, err := fleetjournal.List(ctx, here.cluster, namespace)
	if apierrors.IsForbidden(err) && namespace == "" {
		places, err = fleetjournal.List(ctx, here.cluster, here.Namespace)
	}
	return here, places, err
}

func (h home) in(namespace string) *home {
	h.Namespace = namespace
	return &h
}

// searchHome finds a fleet by its name alone, or returns nil. local is what this machine knows of it, or nil.
// It prefers the caller's namespace, then the home that this machine knows, then any other in the caller's cluster.
func (c *Client) searchHome(ctx context.Context, name string, local *fleet.State) (*home, error) {
	if c.OnlyAtHome {
		return c.callersHome(ctx)
	}
	var known *home
	if local != nil {
		known = c.homeOf(ctx, local)
	}
	if known != nil && known.cluster != nil && c.Target.Context == "" && c.Namespace == "" {
		return known, nil
	}
	here, places, err := c.homesHere(ctx, "")
	if err != nil && known == nil {
		return nil, fmt.Errorf("looking for the fleet %s: %w", name, err)
	}
	var namespaces []string
	for _, place := range places {
		if place.Fleet == name {
			namespaces = append(namespaces, place.Namespace)
		}
	}
	isElsewhere := known != nil && here != nil && known.cluster != here.cluster
	switch {
	case len(namespaces) == 0:
		return known, nil
	case slices.Contains(namespaces, here.Namespace):
		return here, nil
	case known != nil && known.cluster != nil && (!isElsewhere || c.Target.Context == ""):
		return known, nil
	case len(namespaces) == 1:
		return here.in(namespaces[0]), nil
	default:
		return nil, trouble.Bad("there are fleets named %s in the namespaces %s; choose one with -n",
			name, text.List(namespaces, 10))
	}
}
