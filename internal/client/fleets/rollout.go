// Package fleets applies, finds and decides fleets. It is to a fleet what package drive is to a run.
package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Client acts on fleets. It is not safe for concurrent use.
type Client struct {
	Target   kube.Target
	Temporal *connection.Connector
	Loader   source.Loader
	// Fetch has the logins for the source, and Namespace is for targets to which the file gives none.
	Fetch     release.Fetch
	Namespace string
	Notify    release.Webhook

	contexts   func() (kube.Contexts, error)
	isExternal func() bool
	clusters   map[string]*kube.Cluster
}

// New completes a client.
func New(c Client) *Client {
	c.contexts, c.clusters = sync.OnceValues(c.Target.Contexts), map[string]*kube.Cluster{}
	c.isExternal = sync.OnceValue(func() bool {
		_, external, _ := c.Temporal.External() // connecting reports bad settings
		return external
	})
	return &c
}

func (c *Client) taskQueue() string { return cmp.Or(c.Temporal.TaskQueue, run.TaskQueue) }

func (c *Client) cluster(context string) (*kube.Cluster, error) {
	contexts, err := c.contexts()
	if err == nil && c.clusters[context] == nil {
		c.clusters[context], err = contexts.Connect(context)
	}
	return c.clusters[context], err
}

// Plan is the fleet as Apply would begin it. It changes nothing and starts no engine.
func (c *Client) Plan(ctx context.Context, path string) (release.FleetStatus, error) {
	state, err := c.load(ctx, path)
	if err != nil {
		return release.FleetStatus{}, err
	}
	earlier, err := c.recall(ctx, state.Name, false)
	if err != nil {
		return release.FleetStatus{}, err
	}
	state.Begin(earlier.state)
	c.survey(ctx, state)
	return state.Status(time.Now()), nil
}

// Apply starts a file's rollout in place of any earlier one. What the members already have is read from their journals, so it can be repeated.
func (c *Client) Apply(ctx context.Context, path string, limits release.Limits) (*Rollout, error) {
	state, err := c.load(ctx, path)
	if err != nil {
		return nil, err
	}
	state.Limits = limits
	state.By, _ = c.whoami(ctx, state)
	earlier, err := c.recall(ctx, state.Name, true)
	if err != nil {
		return nil, err
	}
	state.Begin(earlier.state)
	if dropped := state.Dropped(earlier.state); len(dropped) > 0 && c.Loader.Progress != nil {
		fmt.Fprintf(c.Loader.Progress, "These targets are no longer in the fleet %s, and stay as they are: %s\n", state.Name, text.List(dropped, 20))
	}
	options, packed, err := c.handOver(ctx, earlier.conn, state)
	if err == nil {
		prune(earlier.conn, state)
		options.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
		_, err = earlier.conn.ExecuteWorkflow(ctx, options, fleet.Workflow, packed)
	}
	if err != nil {
		return nil, fmt.Errorf("starting the fleet: %w", err)
	}
	return &Rollout{conn: earlier.conn, name: state.Name}, nil
}

// Decide carries a decision to a fleet, and returns once that has answered. A fleet whose workflow has ended or is lost gets a new one.
func (c *Client) Decide(ctx context.Context, fileOrName string, command fleet.Command) (*Rollout, error) {
	found, err := c.find(ctx, fileOrName, true)
	if err != nil {
		return nil, err
	}
	state := found.state
	command.ID = uuid.NewString()[:13]
	if command.By == "" {
		command.By, command.Confirmed = c.whoami(ctx, state)
	}
	if len(command.Values) > 0 {
		if command.Fix, err = layerOf(&bundle.Input{Values: command.Values}); err != nil {
			return nil, err
		}
		command.Values = nil
	}
	if found.running {
		c.refresh(ctx, found)
	} else {
		state.Forget()
		state.Dormant = true
	}
	options, packed, err := c.handOver(ctx, found.conn, state, &command.Fix)
	if err == nil {
		command.Access = state.Access
		_, err = found.conn.SignalWithStartWorkflow(ctx, options.ID, fleet.SignalDecide, command, options, fleet.Workflow, packed)
	}
	if err != nil {
		return nil, fmt.Errorf("sending the decision: %w", err)
	}
	r := &Rollout{conn: found.conn, name: state.Name, decision: command.ID}
	return r, r.awaitAnswer(ctx)
}

// handOver gives Temporal what an execution needs. The embedded engine gets credentials and values by way of its folder.
func (c *Client) handOver(ctx context.Context, conn *connection.Conn, state *fleet.State, more ...*fleet.Layer) (options client.StartWorkflowOptions, packed []byte, err error) {
	options = client.StartWorkflowOptions{ID: fleet.WorkflowID(state.Name), WorkflowTaskTimeout: 10 * time.Second}
	if options.TaskQueue, err = servedQueue(ctx, conn, state); err != nil {
		return options, nil, err
	}
	if conn.EngineDir == "" {
		packed, err = state.Pack()
		return options, packed, err
	}
	for context, access := range state.Access {
		if cluster, err := c.cluster(context); err == nil && cluster.Name() == access.Server { // or the member keeps what it has
			if access.Credentials, err = conn.ShareCredentials(cluster.Caller); err != nil {
				return options, nil, err
			}
			state.Access[context] = access
		}
	}
	stash := enginedir.FleetFiles{Dir: conn.EngineDir, Fleet: state.Name}
	for _, layer := range append(state.Layers(), more...) {
		if layer.Data != nil {
			layer.Data, err = nil, errors.Join(err, stash.Put(layer.Digest, layer.Data))
		}
	}
	if err == nil {
		packed, err = state.Pack()
	}
	return options, packed, cmp.Or(err, stash.Put(stateKey, packed))
}

// prune drops the stashed input of earlier files.
func prune(conn *connection.Conn, state *fleet.State) {
	var wanted []string
	for _, layer := range state.Layers() {
		wanted = append(wanted, layer.Digest)
	}
	if conn.EngineDir != "" {
		enginedir.FleetFiles{Dir: conn.EngineDir, Fleet: state.Name}.KeepOnly(wanted)
	}
}

// remember stashes the state as it now is, for when the engine is not running.
func remember(conn *connection.Conn, state *fleet.State) {
	if packed, err := state.Pack(); err == nil && conn != nil && conn.EngineDir != "" {
		_ = enginedir.FleetFiles{Dir: conn.EngineDir, Fleet: state.Name}.Put(stateKey, packed) // the one from before serves too
	}
}

// servedQueue is where the fleet's own workflow runs: on the caller's task queue or, if no worker serves that, on a member's.
func servedQueue(ctx context.Context, conn *connection.Conn, state *fleet.State) (string, error) {
	const mostTries = 10
	err := conn.CheckWorker(ctx, conn.TaskQueue)
	if err == nil {
		return conn.TaskQueue, nil
	}
	for _, m := range state.Members[:min(len(state.Members), mostTries)] {
		if conn.CheckWorker(ctx, m.TaskQueue) == nil {
			return m.TaskQueue, nil
		}
	}
	return "", err
}

// whoami asks the first member's cluster, briefly: it may be offline.
func (c *Client) whoami(ctx context.Context, state *fleet.State) (name string, confirmed bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if !c.isExternal() {
		if cluster, err := c.cluster(state.Members[0].Context); err == nil {
			return cluster.Whoami(ctx)
		}
	}
	return kube.LocalUser(), false
}
