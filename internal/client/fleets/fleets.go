// Package fleets applies, finds and decides fleets, in the caller's process. The fleet's workflow does the rest.
package fleets

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// whoamiTimeout is short, since the cluster that is asked may be offline.
const whoamiTimeout = time.Second

// Config is all that a fleet file leaves to its caller.
type Config struct {
	Target   kube.Target
	Temporal *connection.Connector
	Loader   source.Loader
	// Fetch has the logins for the source, and Namespace is for targets to which the file gives none.
	Fetch     release.Fetch
	Namespace string
	Notify    release.Webhook
}

// Client acts on fleets. It is not safe for concurrent use.
type Client struct {
	Config
	// isExternal is set for a team's own Temporal, whose workers reach the members.
	isExternal bool
	contexts   func() (kube.Contexts, error)
	clusters   map[string]*kube.Cluster
}

// New sends no request, and reads the kubeconfig only when a target needs it.
func New(config Config) *Client {
	_, isExternal, _ := config.Temporal.External() // connecting reports bad settings
	return &Client{
		Config:     config,
		isExternal: isExternal,
		contexts:   sync.OnceValues(config.Target.Contexts),
		clusters:   map[string]*kube.Cluster{},
	}
}

func (c *Client) cluster(context string) (*kube.Cluster, error) {
	if known := c.clusters[context]; known != nil {
		return known, nil
	}
	contexts, err := c.contexts()
	if err != nil {
		return nil, err
	}
	cluster, err := contexts.Connect(context)
	if err != nil {
		return nil, err
	}
	c.clusters[context] = cluster
	return cluster, nil
}

// pinnedCluster is a context's cluster, or nil if the kubeconfig no longer has the one that the fleet was applied to.
func (c *Client) pinnedCluster(context string, access fleet.Access) *kube.Cluster {
	cluster, err := c.cluster(context)
	if err != nil || cluster.Name() != access.Server {
		return nil
	}
	return cluster
}

// Plan is the fleet as Apply would begin it. It changes nothing and starts no engine.
func (c *Client) Plan(ctx context.Context, path string) (release.FleetStatus, error) {
	state, err := c.load(ctx, path)
	if err != nil {
		return release.FleetStatus{}, err
	}
	earlier, err := c.recall(ctx, state.Name, ifRunning)
	if err != nil {
		return release.FleetStatus{}, err
	}
	state.Begin(earlier.state)
	c.observeAll(ctx, state)
	return state.Status(time.Now()), nil
}

// Apply starts a file's rollout in place of any earlier one. What the members already have is read from their journals,
// so it can be repeated.
func (c *Client) Apply(ctx context.Context, path string, limits release.Limits) (*Rollout, error) {
	state, err := c.load(ctx, path)
	if err != nil {
		return nil, err
	}
	state.Limits = limits
	state.By, _ = c.whoami(ctx, state)
	earlier, err := c.recall(ctx, state.Name, startIfNeeded)
	if err != nil {
		return nil, err
	}
	state.Begin(earlier.state)
	if dropped := state.Dropped(earlier.state); len(dropped) > 0 && c.Loader.Progress != nil {
		fmt.Fprintf(c.Loader.Progress, "These targets are no longer in the fleet %s, and stay as they are: %s\n",
			state.Name, text.List(dropped, 20))
	}
	if err := c.startAnew(ctx, earlier.conn, state); err != nil {
		return nil, fmt.Errorf("starting the fleet: %w", err)
	}
	return &Rollout{conn: earlier.conn, name: state.Name}, nil
}

// Decide carries a decision to a fleet, and returns once that has answered.
// A fleet whose workflow has ended or is lost gets a new one.
func (c *Client) Decide(ctx context.Context, fileOrName string, command fleet.Command) (*Rollout, error) {
	found, err := c.find(ctx, fileOrName, startIfNeeded)
	if err != nil {
		return nil, err
	}
	state := found.state
	command.ID = uuid.NewString()[:13]
	if command.By == "" {
		command.By, command.Confirmed = c.whoami(ctx, state)
	}
	if len(command.Values) > 0 {
		command.Fix, err = layerOf(&bundle.Input{Values: command.Values, Sensitive: command.Sensitive})
		if err != nil {
			return nil, err
		}
		command.Values = nil
	}
	if found.running {
		c.refresh(ctx, found)
	} else {
		state.ForgetObservations()
		state.OnlyToDecide = true
	}
	if err := c.signalWithStart(ctx, found.conn, state, command); err != nil {
		return nil, fmt.Errorf("sending the decision: %w", err)
	}
	r := &Rollout{conn: found.conn, name: state.Name, decision: command.ID}
	return r, r.awaitAnswer(ctx)
}

// whoami asks the first member's cluster.
func (c *Client) whoami(ctx context.Context, state *fleet.State) (name string, confirmed bool) {
	if c.isExternal {
		return kube.LocalUser(), false
	}
	cluster, err := c.cluster(state.Members[0].Context)
	if err != nil {
		return kube.LocalUser(), false
	}
	ctx, cancel := context.WithTimeout(ctx, whoamiTimeout)
	defer cancel()
	return cluster.Whoami(ctx)
}
