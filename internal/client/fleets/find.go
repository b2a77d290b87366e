package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/belay/belay/internal/client/fleetfile"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

// ErrNoFleet means that nothing is known of a fleet of that name.
var ErrNoFleet = errors.New("fleet not found")

// stateKey is where the stash has the state as the last command saw it, for when the workflow is out of reach.
const stateKey = "state"

// known is what there is of a fleet. Its state is nil if there is nothing, and its conn is nil if the engine is not running.
type known struct {
	state   *fleet.State
	conn    *connection.Conn
	running bool
}

// recall asks the fleet's workflow, and failing that, the engine's folder.
func (c *Client) recall(ctx context.Context, name string, start bool) (found known, err error) {
	if start || c.isExternal() {
		if found.conn, err = c.Temporal.Connect(ctx); err != nil {
			return found, err
		}
	} else {
		found.conn, _ = c.Temporal.Existing(ctx)
	}
	if found.conn != nil {
		described, err := found.conn.DescribeWorkflowExecution(ctx, fleet.WorkflowID(name), "")
		_, unknown := errors.AsType[*serviceerror.NotFound](err)
		// An execution that was reset has failed, and its state is an earlier one.
		if !unknown && described.GetWorkflowExecutionInfo().GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_FAILED {
			found.running = described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
			if err == nil {
				found.state, err = query(ctx, found.conn, name)
			}
			return found, err
		}
	}
	folder, err := enginedir.Find(c.Temporal.EngineDir)
	if err != nil || c.isExternal() {
		return found, nil //nolint:nilerr // with no folder there is nothing to recall
	}
	packed, err := enginedir.FleetFiles{Dir: folder, Fleet: name}.Get(stateKey)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	} else if err == nil {
		found.state, err = fleet.Unpack(packed)
	}
	if err == nil {
		found.state.Forget()
		found.state.Rebuilding = true // fixes may have come since
	}
	return found, err
}

func query(ctx context.Context, conn *connection.Conn, name string) (*fleet.State, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var packed []byte
	answer, err := conn.QueryWorkflow(ctx, fleet.WorkflowID(name), "", fleet.QueryState)
	if err == nil {
		err = answer.Get(&packed)
	}
	if err != nil {
		return nil, fmt.Errorf("%w with the fleet's workflow, which needs a worker to answer: %w", runs.ErrLostContact, err)
	}
	return fleet.Unpack(packed)
}

// find takes a file for its name alone, unless nothing else is left of the fleet.
func (c *Client) find(ctx context.Context, fileOrName string, start bool) (known, error) {
	name := fileOrName
	info, err := os.Stat(fileOrName)
	isFile := err == nil && !info.IsDir() || release.ValidateName(name) != nil
	var file *fleetfile.File
	if isFile {
		if file, err = readFile(fileOrName); err != nil {
			return known{}, err
		}
		name = file.Name
	}
	found, err := c.recall(ctx, name, start)
	switch {
	case isFile && found.state != nil && !sameTargets(file, found.state):
		err = trouble.Bad("%s has other targets than the fleet %[2]s was last applied with; apply it first, or name the fleet itself: %[2]s", fileOrName, name)
	case err != nil, found.state != nil:
	case isFile && (start || !c.isExternal()):
		if found.state, err = c.load(ctx, fileOrName); err == nil {
			found.state.Begin(nil)
		}
	default:
		err = fmt.Errorf("%w: nothing is known of %s here; `belay fleet apply FILE` starts it, or rebuilds it from its members' journals", ErrNoFleet, name)
	}
	return found, err
}

func sameTargets(file *fleetfile.File, state *fleet.State) bool {
	agrees := func(given, used string) bool { return given == "" || given == used }
	return slices.EqualFunc(file.Targets, state.Members, func(t fleetfile.Target, m fleet.Member) bool {
		return t.Name == m.Name && agrees(cmp.Or(t.Namespace, file.Namespace), m.Namespace) && agrees(t.Context, m.Context) && agrees(t.TaskQueue, m.TaskQueue)
	})
}
