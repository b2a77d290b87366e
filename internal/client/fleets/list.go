package fleets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// History lists a fleet's last rollouts, oldest first.
func (c *Client) History(ctx context.Context, fileOrName string) ([]release.FleetRollout, error) {
	found, err := c.find(ctx, fileOrName, ifRunning)
	if err != nil {
		return nil, err
	}
	if found.homeTrouble != "" {
		c.say("This is only what this machine knows, since %s", found.homeIsAway())
	}
	state, err := c.current(ctx, found)
	if err != nil {
		return nil, err
	}
	return append(state.Earlier, rowOf(state, found.owner)), nil
}

func rowOf(state *fleet.State, owner owner) release.FleetRollout {
	row := state.Summary(time.Now())
	row.OwnerLost = owner == nobody && row.Phase.Moving()
	return row
}

// listed is a fleet to list. Its home is nil if only this Temporal knows of it.
type listed struct {
	name string
	home *home
}

// List has each fleet's latest rollout, as it was last journaled: those at home in the caller's cluster, and those that
// this machine knows of. A namespace leaves only those that are at home there. With an external Temporal, it has all
// that are in that.
func (c *Client) List(ctx context.Context, namespace string) ([]release.FleetRollout, error) {
	list := c.listAtHomes
	if c.isExternal {
		list = c.listInTemporal
	}
	fleets, err := list(ctx, namespace)
	if err != nil {
		return nil, fmt.Errorf("listing fleets: %w", err)
	}
	rows := make([]release.FleetRollout, len(fleets))
	err = parallel.Each(fleets, func(i int, one listed) error {
		found, err := c.recall(ctx, one.name, one.home, ifRunning)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			rows[i] = release.FleetRollout{Name: one.name, Why: err.Error(), Decisions: []release.Decision{}}
		case found.state != nil && (found.journal != nil || one.home == nil || one.home.isOf(found.state)):
			if found.homeTrouble != "" {
				found.state.Claim.Trouble = found.homeTrouble
			}
			rows[i] = rowOf(found.state, found.owner)
			rows[i].Why = cmp.Or(rows[i].Why, found.homeTrouble)
		}
		return nil
	})
	rows = slices.DeleteFunc(rows, func(row release.FleetRollout) bool { return row.Name == "" })
	slices.SortFunc(rows, func(a, b release.FleetRollout) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Home.Namespace, b.Home.Namespace))
	})
	return rows, err
}

func (c *Client) listAtHomes(ctx context.Context, namespace string) (fleets []listed, _ error) {
	here, places, err := c.homesHere(ctx, namespace)
	if err != nil {
		return nil, err
	}
	for _, place := range places {
		fleets = append(fleets, listed{place.Fleet, here.in(place.Namespace)})
	}
	if c.OnlyAtHome {
		return fleets, nil
	}
	dir, err := enginedir.Find(c.Temporal.EngineDir)
	if err != nil {
		return fleets, nil //nolint:nilerr // with no folder, this machine knows of none
	}
	for _, name := range dir.Fleets() {
		local, _ := c.readEngineDir(name) // its status says what is wrong with one that cannot be read
		if local == nil || namespace != "" && local.Home.Namespace != namespace {
			continue
		}
		at := c.homeOf(ctx, local)
		isListed := func(one listed) bool { return one.name == name && one.home.isOf(local) }
		if !slices.ContainsFunc(fleets, isListed) {
			fleets = append(fleets, listed{name, at})
		}
	}
	return fleets, nil
}

func (c *Client) listInTemporal(ctx context.Context, _ string) (fleets []listed, _ error) {
	conn, err := c.Temporal.Connect(ctx)
	if err != nil {
		return nil, err
	}
	query := fmt.Sprintf(`WorkflowType = %q AND ExecutionStatus != "ContinuedAsNew"`, fleet.Workflow)
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query}
	for {
		page, err := conn.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, info := range page.GetExecutions() {
			one := listed{name: strings.TrimPrefix(info.GetExecution().GetWorkflowId(), fleet.WorkflowID(""))}
			if !slices.Contains(fleets, one) {
				fleets = append(fleets, one)
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return fleets, nil
		}
	}
}
