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

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/belay/belay/internal/client/fleetfile"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

// ErrNoFleet means that nothing is known of a fleet of that name.
var ErrNoFleet = errors.New("fleet not found")

const queryTimeout = 30 * time.Second

// engineUse says whether a command may start the embedded engine.
type engineUse int

const (
	ifRunning engineUse = iota
	startIfNeeded
)

// known is what there is of a fleet.
type known struct {
	// state is nil if there is nothing, and conn is nil if the engine is not running.
	state *fleet.State
	conn  *connection.Conn
	// running is set if the fleet's workflow is.
	running bool
}

// find takes a file for its name alone, unless nothing else is left of the fleet.
func (c *Client) find(ctx context.Context, fileOrName string, use engineUse) (known, error) {
	if isName(fileOrName) {
		found, err := c.recall(ctx, fileOrName, use)
		if err == nil && found.state == nil {
			return found, noFleet(fileOrName)
		}
		return found, err
	}
	path := fileOrName
	file, err := readFile(path)
	if err != nil {
		return known{}, err
	}
	found, err := c.recall(ctx, file.Name, use)
	switch {
	case err != nil:
		return found, err
	case found.state != nil:
		return found, checkTargets(path, file, found.state)
	case c.isExternal && use == ifRunning: // only workers could read the members' journals
		return found, noFleet(file.Name)
	}
	found.state, err = c.load(ctx, path)
	if err != nil {
		return found, err
	}
	found.state.Begin(nil)
	return found, nil
}

func isName(fileOrName string) bool {
	info, err := os.Stat(fileOrName)
	isFile := err == nil && !info.IsDir()
	return !isFile && release.ValidateName(fileOrName) == nil
}

func noFleet(name string) error {
	return fmt.Errorf("%w: nothing is known of %s here; "+
		"`belay fleet apply FILE` starts it, or rebuilds it from its members' journals", ErrNoFleet, name)
}

// checkTargets refuses a file that would make a person think of other members than the fleet has.
func checkTargets(path string, file *fleetfile.File, state *fleet.State) error {
	agrees := func(given, used string) bool { return given == "" || given == used }
	same := func(t fleetfile.Target, m fleet.Member) bool {
		return t.Name == m.Name &&
			agrees(cmp.Or(t.Namespace, file.Namespace), m.Namespace) &&
			agrees(t.Context, m.Context) &&
			agrees(t.TaskQueue, m.TaskQueue)
	}
	if slices.EqualFunc(file.Targets, state.Members, same) {
		return nil
	}
	return trouble.Bad("%s has other targets than the fleet %s was last applied with; "+
		"apply it first, or name the fleet itself: %s", path, file.Name, file.Name)
}

// recall asks the fleet's workflow, and failing that, the engine's folder.
func (c *Client) recall(ctx context.Context, name string, use engineUse) (found known, err error) {
	if use == startIfNeeded || c.isExternal {
		found.conn, err = c.Temporal.Connect(ctx)
		if err != nil {
			return found, err
		}
	} else {
		found.conn, _ = c.Temporal.Existing(ctx)
	}
	if found.conn != nil {
		found.state, found.running, err = askWorkflow(ctx, found.conn, name)
	}
	if found.state != nil || err != nil || c.isExternal {
		return found, err
	}
	found.state, err = c.readEngineDir(name)
	return found, err
}

// askWorkflow returns no state if Temporal has no execution to trust.
func askWorkflow(ctx context.Context, conn *connection.Conn, name string) (_ *fleet.State, running bool, _ error) {
	described, err := conn.DescribeWorkflowExecution(ctx, fleet.WorkflowID(name), "")
	if _, unknown := errors.AsType[*serviceerror.NotFound](err); unknown {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	status := described.GetWorkflowExecutionInfo().GetStatus()
	if status == enums.WORKFLOW_EXECUTION_STATUS_FAILED { // as after a reset, and its state is then an earlier one
		return nil, false, nil
	}
	state, err := queryState(ctx, conn, name)
	return state, status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}

func queryState(ctx context.Context, conn *connection.Conn, name string) (*fleet.State, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer, err := conn.QueryWorkflow(ctx, fleet.WorkflowID(name), "", fleet.QueryState)
	if err != nil {
		return nil, fmt.Errorf("%w with the fleet's workflow, which needs a worker to answer: %w",
			connection.ErrLostContact, err)
	}
	var packed []byte
	if err := answer.Get(&packed); err != nil {
		return nil, fmt.Errorf("reading the fleet's state: %w", err)
	}
	return fleet.Unpack(packed)
}

// readEngineDir returns the state that the last command left, or nil.
func (c *Client) readEngineDir(name string) (*fleet.State, error) {
	dir, err := enginedir.Find(c.Temporal.EngineDir)
	if err != nil {
		return nil, nil //nolint:nilerr // with no folder there is nothing to recall
	}
	packed, err := enginedir.FleetFiles{Dir: dir, Fleet: name}.Get(stateKey)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	state, err := fleet.Unpack(packed)
	if err != nil {
		return nil, err
	}
	state.Distrust()
	return state, nil
}
