package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/fleet/fleetfile"
	"github.com/belay/belay/internal/fleet/fleetjournal"
	"github.com/belay/belay/internal/fleet/site"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// home is a fleet's home as this machine reaches it.
type home struct {
	fleet.Start
	// cluster is nil if the home is behind a worker, or if the kubeconfig does not lead there.
	cluster *kube.Cluster
}

func (h home) String() string {
	if h.Home.TaskQueue != "" {
		return fmt.Sprintf("namespace %s behind the task queue %s", h.Home.Namespace, h.Home.TaskQueue)
	}
	return fmt.Sprintf("namespace %s of context %s", h.Home.Namespace, cmp.Or(h.Home.Context, "(unnamed)"))
}

// HomeError means that a fleet's journal cannot be read or written.
type HomeError struct {
	home home
	why  release.Cause
}

func (e *HomeError) Error() string {
	return fmt.Sprintf("the home of the fleet %s, %s, cannot be used: %s", e.home.Fleet, e.home, e.why.Message)
}

// Unwrap tells a home that may well be back from one that refuses.
func (e *HomeError) Unwrap() error {
	if e.why.Reason == run.ReasonUnreachable {
		return connection.ErrLostContact
	}
	return nil
}

// call sends one request to the home. change fills in what it is.
func (c *Client) call(ctx context.Context, at home, change func(*fleet.Call)) (fleet.Reply, error) {
	call := at.Call()
	change(&call)
	hands, err := c.hands(ctx, map[string]*kube.Cluster{at.Home.Context: at.cluster})
	if err != nil {
		return fleet.Reply{}, err
	}
	switch reply := hands.AtHome(ctx, call); {
	case reply.Error == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	case reply.Error.Reason == site.ReasonUnreadable:
		return reply, errors.New(reply.Error.Message)
	default:
		return reply, &HomeError{at, *reply.Error}
	}
}

// homeOf is a home that was pinned earlier.
func (c *Client) homeOf(ctx context.Context, start fleet.Start) home {
	if c.isExternal {
		return home{Start: start}
	}
	return home{start, c.pinnedCluster(ctx, start.Home.Context, start.Cluster)}
}

// homeAt is a home in a context of this machine's.
func (c *Client) homeAt(ctx context.Context, name string, place release.FleetHome) (home, error) {
	at := home{Start: fleet.Start{Fleet: name, Home: fleet.Home{FleetHome: place}}}
	cluster, err := c.cluster(place.Context)
	if err == nil {
		at.cluster, at.Cluster = cluster, c.pin(ctx, cluster)
	}
	return at, err
}

// homeIn is the home that a file names, or else its first target's.
func (c *Client) homeIn(ctx context.Context, file *fleetfile.File) (home, error) {
	first := file.Targets[0]
	place := release.FleetHome{Context: first.Context, TaskQueue: first.TaskQueue, Namespace: first.Namespace}
	if given := file.Home; given != nil && *given != (release.FleetHome{}) {
		place.Context = cmp.Or(given.Context, place.Context)
		place.TaskQueue = cmp.Or(given.TaskQueue, place.TaskQueue)
		place.Namespace = given.Namespace
	}
	place.Namespace = cmp.Or(place.Namespace, file.Namespace, c.Namespace)
	if c.isExternal {
		place.Context = ""
		place.TaskQueue = cmp.Or(place.TaskQueue, c.Temporal.TaskQueue, run.TaskQueue)
		place.Namespace = cmp.Or(place.Namespace, "default")
		return home{Start: fleet.Start{Fleet: file.Name, Home: fleet.Home{FleetHome: place}}}, nil
	}
	if place.TaskQueue != "" {
		return home{}, errors.New("a home that is reached by taskQueue needs an external Temporal: " +
			"add --temporal-address")
	}
	contexts, err := c.contexts()
	if err != nil {
		return home{}, err
	}
	place.Context = cmp.Or(place.Context, contexts.Current())
	place.Namespace = cmp.Or(place.Namespace, contexts.Namespace(place.Context))
	return c.homeAt(ctx, file.Name, place)
}

// callersHome is the caller's own cluster and namespace, as a home.
func (c *Client) callersHome(ctx context.Context, name string) (home, error) {
	contexts, err := c.contexts()
	if err != nil {
		return home{}, err
	}
	here := release.FleetHome{Context: contexts.Current()}
	here.Namespace = cmp.Or(c.Namespace, contexts.Namespace(here.Context))
	return c.homeAt(ctx, name, here)
}

// homesBeside finds the journals in a home's cluster: of one namespace, or of all if that is empty. One who may not
// list them all gets those of the home's own.
func homesBeside(ctx context.Context, here home, namespace string) (homes []home, _ error) {
	places, err := fleetjournal.List(ctx, here.cluster, namespace)
	if apierrors.IsForbidden(err) && namespace == "" {
		places, err = fleetjournal.List(ctx, here.cluster, here.Home.Namespace)
	}
	for _, place := range places {
		found := here
		found.Fleet, found.Home.Namespace = place.Fleet, place.Namespace
		homes = append(homes, found)
	}
	return homes, err
}

// namesakesBeside is homesBeside for the fleets that have the home's name.
func namesakesBeside(ctx context.Context, here home) ([]home, error) {
	homes, err := homesBeside(ctx, here, "")
	return slices.DeleteFunc(homes, func(found home) bool { return found.Fleet != here.Fleet }), err
}

// lastHome is where this machine, or the external Temporal, has last known the fleet to be. It may be nil.
func (c *Client) lastHome(ctx context.Context, name string) (*home, error) {
	var start fleet.Start
	if !c.isExternal {
		if files := c.files(name); files.Dir == "" || files.ReadHome(&start) != nil {
			return nil, nil //nolint:nilerr // it is only a shortcut, and the next apply writes it again
		}
		return new(c.homeOf(ctx, start)), nil
	}
	conn, err := c.Temporal.Connect(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := execution.Find(ctx, conn, name)
	if latest == nil || latest.Start == nil || err != nil {
		return nil, err
	}
	return &home{Start: *latest.Start}, nil
}

// searchHome finds a fleet by its name alone. known is where this machine has last seen it, or nil, and so may the
// result be. It prefers the caller's namespace, then the known home, then any other in the caller's cluster.
func (c *Client) searchHome(ctx context.Context, name string, known *home) (*home, error) {
	isReached := known != nil && known.cluster != nil
	if c.isExternal || isReached && !c.OnlyAtHome && c.Target.Context == "" && c.Namespace == "" {
		return known, nil
	}
	here, err := c.callersHome(ctx, name)
	if c.OnlyAtHome {
		return &here, err
	}
	var homes []home
	if err == nil {
		homes, err = namesakesBeside(ctx, here)
	}
	var namespaces []string
	for _, found := range homes {
		namespaces = append(namespaces, found.Home.Namespace)
	}
	switch {
	case err != nil && known == nil:
		return nil, fmt.Errorf("looking for the fleet %s: %w", name, err)
	case len(homes) == 0:
		return known, nil
	case slices.Contains(namespaces, here.Home.Namespace):
		return &here, nil
	case isReached && (known.cluster == here.cluster || c.Target.Context == ""):
		return known, nil
	case len(homes) == 1:
		return &homes[0], nil
	default:
		return nil, trouble.Bad("there are fleets named %s in the namespaces %s; choose one with -n",
			name, text.List(namespaces, 10))
	}
}
