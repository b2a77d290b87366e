package fleets

import (
	"context"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
)

// stateKey is where the engine's folder has the state as the last command saw it, for when the workflow is out of
// reach.
const stateKey = "state"

// startAnew starts the fleet's workflow, in place of any that is running.
func (c *Client) startAnew(ctx context.Context, conn *connection.Conn, state *fleet.State) error {
	options, err := workflowOptions(ctx, conn, state)
	if err != nil {
		return err
	}
	packed, err := c.packFor(conn, state)
	if err != nil {
		return err
	}
	options.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
	if _, err := conn.ExecuteWorkflow(ctx, options, fleet.Workflow, packed); err != nil {
		return err
	}
	dropUnusedLayers(conn, state) // not before, since the workflow that was replaced may have needed them
	return nil
}

// signalWithStart sends a command to the fleet's workflow, and starts that from the state if it is not running.
func (c *Client) signalWithStart(
	ctx context.Context, conn *connection.Conn, state *fleet.State, command fleet.Command,
) error {
	options, err := workflowOptions(ctx, conn, state)
	if err != nil {
		return err
	}
	if err := moveToEngineDir(conn, state.Name, &command.Fix); err != nil {
		return err
	}
	packed, err := c.packFor(conn, state)
	if err != nil {
		return err
	}
	command.Access = state.Access
	_, err = conn.SignalWithStartWorkflow(ctx, options.ID, fleet.SignalDecide, command, options, fleet.Workflow, packed)
	return err
}

func workflowOptions(
	ctx context.Context, conn *connection.Conn, state *fleet.State,
) (client.StartWorkflowOptions, error) {
	queue, err := servedQueue(ctx, conn, state)
	options := client.StartWorkflowOptions{
		ID:                  fleet.WorkflowID(state.Name),
		TaskQueue:           queue,
		WorkflowTaskTimeout: 10 * time.Second,
	}
	return options, err
}

// servedQueue is where the fleet's own workflow runs: on the caller's task queue or, if no worker serves that, on a
// member's.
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

// packFor makes the state a workflow's input. The embedded engine gets credentials and values by way of its folder, so
// that they stay out of history.
func (c *Client) packFor(conn *connection.Conn, state *fleet.State) ([]byte, error) {
	if conn.EngineDir == "" {
		return state.Pack()
	}
	if err := c.shareCredentials(conn, state); err != nil {
		return nil, err
	}
	for _, layer := range state.Layers() {
		if err := moveToEngineDir(conn, state.Name, layer); err != nil {
			return nil, err
		}
	}
	packed, err := state.Pack()
	if err != nil {
		return nil, err
	}
	return packed, filesOf(conn, state.Name).Put(stateKey, packed)
}

// shareCredentials renews those of each context that the caller has. The others keep what they have.
func (c *Client) shareCredentials(conn *connection.Conn, state *fleet.State) error {
	for context, access := range state.Access {
		cluster := c.pinnedCluster(context, access)
		if cluster == nil {
			continue
		}
		name, err := conn.ShareCredentials(cluster.Caller)
		if err != nil {
			return err
		}
		access.Credentials = name
		state.Access[context] = access
	}
	return nil
}

func filesOf(conn *connection.Conn, name string) enginedir.FleetFiles {
	return enginedir.FleetFiles{Dir: conn.EngineDir, Fleet: name}
}

// moveToEngineDir leaves only the digest in the layer. With an external Temporal it does nothing.
func moveToEngineDir(conn *connection.Conn, name string, layer *run.InputLayer) error {
	if conn.EngineDir == "" || layer.Data == nil {
		return nil
	}
	if err := filesOf(conn, name).Put(layer.Digest, layer.Data); err != nil {
		return err
	}
	layer.Data = nil
	return nil
}

// dropUnusedLayers removes the input of earlier files from the engine's folder.
func dropUnusedLayers(conn *connection.Conn, state *fleet.State) {
	if conn.EngineDir == "" {
		return
	}
	var used []string
	for _, layer := range state.Layers() {
		used = append(used, layer.Digest)
	}
	filesOf(conn, state.Name).KeepOnly(used)
}

// remember keeps the state as it now is, for when the engine is not running. Failing that, the one from before serves.
func remember(ctx context.Context, conn *connection.Conn, state *fleet.State) {
	if conn == nil || conn.EngineDir == "" {
		return
	}
	packed, err := state.Pack()
	if err == nil {
		err = filesOf(conn, state.Name).Put(stateKey, packed)
	}
	logs.Dropped(ctx, "keeping the fleet's state in the engine's folder", err)
}
