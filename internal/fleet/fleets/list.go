package fleets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// History lists a fleet's last rollouts, oldest first.
func (c *Client) History(ctx context.Context, fileOrName string) ([]release.FleetRollout, error) {
	found, err := c.find(ctx, fileOrName)
	if err != nil {
		return nil, err
	}
	seen := c.inspect(ctx, found)
	return append(seen.state.Earlier, rowOf(seen.state, !seen.edit.IsAbandoned)), nil
}

func rowOf(state *fleet.State, hasOwner bool) release.FleetRollout {
	row := state.Summary(time.Now())
	row.OwnerLost = !hasOwner && row.Phase.Moving()
	return row
}

// List has each fleet's latest rollout, as it was last journaled: those at home in the caller's cluster, and those that
// this machine knows of. A namespace leaves only those that are at home there. With an external Temporal, it has all
// that are in that.
func (c *Client) List(ctx context.Context, namespace string) ([]release.FleetRollout, error) {
	homes, names, err := c.toList(ctx, namespace)
	if err != nil {
		return nil, fmt.Errorf("listing fleets: %w", err)
	}
	rows := make([]release.FleetRollout, len(homes)+len(names))
	err = parallel.Each(rows, func(i int, _ release.FleetRollout) error {
		if i < len(homes) {
			found, err := c.read(ctx, homes[i])
			rows[i] = c.listed(ctx, homes[i].Fleet, found, err)
			return ctx.Err()
		}
		name := names[i-len(homes)]
		last, left, err := c.recall(ctx, name)
		var found known
		if last != nil {
			isElsewhere := !c.isExternal && namespace != "" && last.Home.Namespace != namespace
			if isElsewhere ||
				slices.ContainsFunc(homes, func(at home) bool { return at.Fleet == name && at.IsAt(last.Start) }) {
				return nil
			}
			found, err = c.readOr(ctx, *last, left)
		}
		rows[i] = c.listed(ctx, name, found, err)
		return ctx.Err()
	})
	rows = slices.DeleteFunc(rows, func(row release.FleetRollout) bool { return row.Name == "" })
	slices.SortFunc(rows, func(a, b release.FleetRollout) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Home.Namespace, b.Home.Namespace))
	})
	return rows, err
}

// listed is a fleet's row, which has no name if there is no such fleet any more.
func (c *Client) listed(ctx context.Context, name string, found known, err error) release.FleetRollout {
	switch {
	case err != nil:
		return release.FleetRollout{
			Name: name, Home: found.home.Home.FleetHome, Why: err.Error(), Decisions: []release.Decision{},
		}
	case found.state() == nil:
		return release.FleetRollout{}
	default:
		return rowOf(found.state(), c.hasOwner(ctx, found))
	}
}

// toList finds the journals in the caller's cluster, and the names of the fleets that its Temporal knows of.
func (c *Client) toList(ctx context.Context, namespace string) (homes []home, names []string, _ error) {
	if c.isExternal {
		conn, err := c.Temporal.Connect(ctx)
		if err == nil {
			names, err = execution.Names(ctx, conn)
		}
		return nil, names, err
	}
	here, err := c.callersHome(ctx, "")
	if err == nil {
		homes, err = homesBeside(ctx, here, namespace)
	}
	if dir := c.files("").Dir; dir != "" && !c.OnlyAtHome {
		names = dir.Fleets()
	}
	return homes, names, err
}
