package rollout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/belay/belay/internal/drive"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/link"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/release"
)

// ErrNoFleet means that nothing is known of a fleet of that name.
var ErrNoFleet = errors.New("fleet not found")

// stateKey is where the stash has the state as the last command saw it, for when the workflow is out of reach.
const stateKey = "state"

// known is what there is of a fleet. Its state is nil if there is nothing, and its conn is nil if the engine is not running.
type known struct {
	state   *fleet.State
	conn    *link.Conn
	running bool
}

// recall asks the fleet's workflow, and failing that, the engine's folder.
func (c *Client) recall(ctx context.Context, name string, start bool) (found known, err error) {
	if start || c.isExternal() {
		if found.conn, err = c.Link.Connect(ctx); err != nil {
			return found, err
		}
	} else {
		found.conn, _ = c.Link.Peek(ctx)
	}
	if found.conn != nil {
		described, err := found.conn.DescribeWorkflowExecution(ctx, fleet.WorkflowID(name), "")
		if _, unknown := errors.AsType[*serviceerror.NotFound](err); !unknown {
			found.running = described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
			if err == nil {
				found.state, err = query(ctx, found.conn, name)
			}
			return found, err
		}
	}
	folder, err := home.Find(c.Link.Home)
	if err != nil || c.isExternal() {
		return found, nil //nolint:nilerr // with no folder there is nothing to recall
	}
	packed, err := home.Stash{Home: folder, Fleet: name}.Get(stateKey)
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

func query(ctx context.Context, conn *link.Conn, name string) (*fleet.State, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var packed []byte
	answer, err := conn.QueryWorkflow(ctx, fleet.WorkflowID(name), "", fleet.QueryState)
	if err == nil {
		err = answer.Get(&packed)
	}
	if err != nil {
		return nil, fmt.Errorf("%w with the fleet's workflow, which needs a worker to answer: %w", drive.ErrLostContact, err)
	}
	return fleet.Unpack(packed)
}

// find takes a file for its name alone, unless nothing else is left of the fleet.
func (c *Client) find(ctx context.Context, fileOrName string, start bool) (known, error) {
	name := fileOrName
	info, err := os.Stat(fileOrName)
	isFile := err == nil && !info.IsDir() || release.ValidateName(name) != nil
	if isFile {
		file, err := readFile(fileOrName)
		if err != nil {
			return known{}, err
		}
		name = file.Name
	}
	found, err := c.recall(ctx, name, start)
	switch {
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

// Status reads a fleet's status. It starts no engine: without one, it reads the members' journals.
func (c *Client) Status(ctx context.Context, fileOrName string) (release.FleetStatus, error) {
	found, err := c.find(ctx, fileOrName, false)
	if err != nil {
		return release.FleetStatus{}, err
	}
	if found.state.Surveyed {
		c.refresh(ctx, found)
	} else if !found.running {
		c.survey(ctx, found.state)
		found.state.Advance(time.Now())
	}
	status := found.state.Status(time.Now())
	status.OwnerLost = !found.running && (status.Phase == release.Running || status.Phase == release.Retrying)
	return status, nil
}

// survey does in this process what a workflow begins with.
func (c *Client) survey(ctx context.Context, state *fleet.State) {
	for i, found := range c.sight(ctx, state, func(*fleet.Member) bool { return true }) {
		if found != nil {
			if state.See(i, *found); state.Rebuilding {
				state.Recover(i, *found)
			}
		}
	}
	state.EndSurvey()
}

// refresh catches up with open runs that were answered on another machine, whose reports do not reach this engine, and tells the fleet.
func (c *Client) refresh(ctx context.Context, fleetOf known) {
	ctx, cancel := context.WithTimeout(ctx, 1200*time.Millisecond) // a status must not wait for a cluster that has gone
	defer cancel()
	state := fleetOf.state
	open := func(m *fleet.Member) bool {
		return m.Offline == nil && (m.Seen.Phase.Held() || m.Moving() && !fleetOf.running)
	}
	for i, found := range c.sight(ctx, state, open) {
		if m := state.Members[i]; found != nil && found.Trouble == nil && (found.Report.Phase != m.Seen.Phase || found.Report.Hold != m.Seen.Hold) {
			found.Report.Member, found.Report.Namespace = m.Name, m.Namespace
			if state.Hear(found.Report); fleetOf.running {
				_ = fleetOf.conn.SignalWorkflow(context.WithoutCancel(ctx), fleet.WorkflowID(state.Name), "", run.SignalMember, found.Report) // the next status tries again
			}
		}
	}
}

// sight reads the journals of the members that match and that this process can reach.
func (c *Client) sight(ctx context.Context, state *fleet.State, match func(*fleet.Member) bool) []*fleet.Sighting {
	drivers, found := make([]drive.Driver, len(state.Members)), make([]*fleet.Sighting, len(state.Members))
	for i := range state.Members {
		if m := &state.Members[i]; m.TaskQueue == "" && match(m) {
			if cluster, err := c.cluster(m.Context); err == nil && cluster.Name() == state.Access[m.Context].Server {
				drivers[i].Cluster = cluster
			} else {
				found[i] = &fleet.Sighting{Offline: true, Trouble: &release.Cause{Reason: "NoContext", Message: "the kubeconfig does not have its context"}}
			}
		}
	}
	_ = parallel.Each(drivers, func(i int, driver drive.Driver) error {
		if driver.Cluster != nil {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			found[i] = new(driver.Sight(ctx, state.Name, state.Members[i].Namespace, state.Release, false))
		}
		return nil
	})
	return found
}
