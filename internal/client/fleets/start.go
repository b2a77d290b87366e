package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
)

// stateKey is where the engine's folder has the state as the last command saw it, for when neither the workflow nor the
// journal can be asked.
const stateKey = "state"

// largestPayload is just under Temporal's limit.
const largestPayload = 2<<20 - 64<<10

// newClaim is for a state that is to replace the journal as it was found.
func (k known) newClaim() fleet.Claim {
	claim := fleet.Claim{Trouble: k.homeTrouble, Blind: k.homeTrouble != ""}
	claim.Token = uuid.NewString()
	if k.journal != nil {
		claim.Replaces = k.journal.Owner.Fence
	}
	return claim
}

// start starts an execution with the state, in place of one that was found to have no say. Of several commands that do
// this at once, the others get errTryAgain.
func (c *Client) start(ctx context.Context, found known, state *fleet.State) error {
	if found.namesakeMoves {
		return trouble.Bad("this machine is moving another fleet named %s, which has another home; "+
			"try again when that rests", state.Name)
	}
	conn := found.conn
	queue, err := servedQueue(ctx, conn, state)
	if err != nil {
		return err
	}
	packed, err := c.packFor(ctx, found, state)
	if err != nil {
		return err
	}
	id := fleet.WorkflowID(state.Name)
	if found.running != "" {
		err := conn.TerminateWorkflow(ctx, id, found.running, "another execution goes on with the fleet")
		if err != nil && !isNotFound(err) {
			return fmt.Errorf("ending the fleet's earlier workflow: %w", err)
		}
	}
	_, err = conn.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:                                       id,
		TaskQueue:                                queue,
		WorkflowTaskTimeout:                      10 * time.Second,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}, fleet.Workflow, packed)
	if _, isTaken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); isTaken {
		return errTryAgain
	}
	if err != nil {
		return fmt.Errorf("starting the fleet's workflow: %w", err)
	}
	remember(ctx, conn, state)
	return nil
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
func (c *Client) packFor(ctx context.Context, found known, state *fleet.State) ([]byte, error) {
	if found.conn.EngineDir != "" {
		if err := c.shareCredentials(ctx, found.conn, state); err != nil {
			return nil, err
		}
		if err := c.shareInputs(ctx, found, state); err != nil {
			return nil, err
		}
	}
	packed, err := state.Pack()
	if len(packed) > largestPayload {
		return nil, trouble.Bad("the fleet takes %d KiB compressed, and Temporal carries at most 2 MiB; "+
			"move the targets' own values to Secrets for valuesFrom, or split the fleet", len(packed)>>10)
	}
	return packed, err
}

// shareInputs moves the data of the state's layers into the engine's folder. One that is nowhere to be had fails only
// the members that need it.
func (c *Client) shareInputs(ctx context.Context, found known, state *fleet.State) error {
	if err := c.fetchInputs(ctx, found, state); err != nil {
		return err
	}
	for _, digest := range slices.Sorted(maps.Keys(state.Inputs)) {
		if err := filesOf(found.conn, state.Name).Put(digest, state.Inputs[digest]); err != nil {
			return err
		}
	}
	state.Inputs = nil
	return nil
}

// fetchInputs completes the state's Inputs: from the engine's folder, or else from the home.
func (c *Client) fetchInputs(ctx context.Context, found known, state *fleet.State) error {
	journaled := sync.OnceValues(func() (map[string][]byte, error) {
		if found.journal == nil {
			return nil, nil
		}
		return found.home.store(state.Name).ReadInputs(ctx)
	})
	dir, dirErr := enginedir.Find(c.Temporal.EngineDir)
	for _, digest := range state.Digests() {
		data := state.Inputs[digest]
		if data == nil && dirErr == nil {
			data, _ = enginedir.FleetFiles{Dir: dir, Fleet: state.Name}.Get(digest) // or else the home has it
		}
		if data == nil {
			inputs, err := journaled()
			if err != nil {
				return fmt.Errorf("reading the fleet's input from its home: %w", err)
			}
			data = inputs[digest]
		}
		state.KeepInput(&run.InputLayer{Digest: digest, Data: data})
	}
	return nil
}

// shareCredentials renews those of each context that the caller has. The others keep what they have.
func (c *Client) shareCredentials(ctx context.Context, conn *connection.Conn, state *fleet.State) error {
	for context, cluster := range c.pinnedClusters(ctx, state) {
		access := state.Access[context]
		access.Cluster = cmp.Or(access.Cluster, c.idOf(ctx, cluster)) // it may have been offline until now
		name, err := conn.ShareCredentials(cluster.CredentialsFor(access.Cluster))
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
