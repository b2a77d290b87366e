package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// ErrOnlyJournaled means that a decision stands, and that another machine must act on it.
var ErrOnlyJournaled = errors.New("no member was started")

// makeWay connects to Temporal, and makes sure that this fleet can have the workflow's ID. It changes nothing. earlier
// is the same fleet as it was found, perhaps in another home.
func (c *Client) makeWay(ctx context.Context, at home, earlier known) (*connection.Conn, error) {
	conn, err := c.Temporal.Connect(ctx)
	if err != nil {
		return nil, err
	}
	other, err := execution.Find(ctx, conn, at.Fleet)
	if err != nil || other == nil || !other.IsOpen || other.Start == nil || other.Serves(at.Start) {
		return conn, err
	}
	if earlier.state() != nil && other.Serves(earlier.home.Start) {
		return conn, nil
	}
	reply, err := execution.Ask(ctx, conn, at.Fleet)
	logs.Dropped(ctx, "asking a fleet of the same name", err) // one that cannot answer is not moving
	if state := reply.Packed.State; state != nil && reply.Error == nil && state.LastPhase == release.Running {
		return nil, trouble.Bad("this Temporal is running another fleet named %s, which has another home; "+
			"try again when that one has ended or is on hold", at.Fleet)
	}
	return conn, nil
}

// wake has an execution in this Temporal take the fleet, with the caller's credentials for the embedded engine.
func (c *Client) wake(ctx context.Context, conn *connection.Conn, found known) error {
	state := found.state()
	wake := fleet.Wake{Apply: state.Generation.Apply}
	if conn.EngineDir != "" {
		wake.Credentials = map[string]string{}
		for context, cluster := range c.pinnedClusters(ctx, state.File, found.home) {
			id := cmp.Or(state.Clusters[context].ID, c.idOf(ctx, cluster)) // it may have been offline until now
			name, err := conn.ShareCredentials(cluster.CredentialsFor(id))
			if err != nil {
				return err
			}
			wake.Credentials[context] = name
		}
		wake.HomeCredentials = wake.Credentials[state.Home.Context]
	}
	other, err := execution.Find(ctx, conn, state.Name)
	if err == nil && other != nil && other.IsOpen && !other.Serves(found.home.Start) {
		err = other.Terminate(ctx, "another execution continues the fleet")
	}
	if err == nil {
		err = execution.Wake(ctx, conn, found.home.Start, wake)
	}
	if err == nil && conn.EngineDir != "" {
		logs.Dropped(ctx, "noting the fleet's home", c.files(state.Name).SetHome(found.home.Start))
	}
	return err
}

// isMovedHere reports whether this caller's Temporal has last moved the fleet.
func (c *Client) isMovedHere(ctx context.Context, found known) bool {
	if !c.isExternal {
		return c.Temporal.IsLocalEngine(found.journal.OwnerIn)
	}
	conn, isConnected := c.Temporal.Existing(ctx)
	return isConnected && conn.ID == found.journal.OwnerIn
}

// localOwner returns the connection to this Temporal if an open execution there is the fleet's, or else nil.
func (c *Client) localOwner(ctx context.Context, found known) *connection.Conn {
	conn, isConnected := c.Temporal.Existing(ctx)
	if !isConnected || cmp.Or(found.journal.OwnerIn, conn.ID) != conn.ID {
		return nil
	}
	latest, err := execution.Find(ctx, conn, found.home.Fleet)
	logs.Dropped(ctx, "looking for the fleet's execution", err)
	if !latest.Serves(found.home.Start) {
		return nil
	}
	return conn
}

// hasOwnerElsewhere reports whether an execution in another Temporal moves the fleet, and so will read an edit.
func (c *Client) hasOwnerElsewhere(ctx context.Context, found known) bool {
	return found.journal.OwnerListens && !c.isMovedHere(ctx, found)
}

func (c *Client) hasOwner(ctx context.Context, found known) bool {
	return c.hasOwnerElsewhere(ctx, found) || c.localOwner(ctx, found) != nil
}

// lackingContexts names those of the fleet that this machine has no way to, if the fleet was last moved elsewhere.
func (c *Client) lackingContexts(ctx context.Context, found known) (lacking []string) {
	if c.isExternal || c.isMovedHere(ctx, found) {
		return nil
	}
	reached := c.pinnedClusters(ctx, found.state().File, found.home)
	for _, context := range slices.Sorted(maps.Keys(found.state().Clusters)) {
		if reached[context] == nil {
			lacking = append(lacking, context)
		}
	}
	return lacking
}

// handOver returns once an owner has read the edit that this command has just made. An owner elsewhere gets its chance
// for as long as it lives. Otherwise this Temporal takes the fleet, and again if another command has come in between.
func (r *Rollout) handOver(ctx context.Context) error {
	c := r.client
	ctx, stop := r.conn.WhileAlive(ctx, errEngineStopped)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errOwnerLost)
	defer cancel()
	r.changes = r.found.state().Changes
	var wokenAt time.Time
	const soon = 20 * time.Millisecond
	return r.poll(ctx, soon, func() (done bool, _ error) {
		isOver := !r.found.journal.IsUnread || r.found.state().RolloutID != r.id // Follow reports another file
		if isOver || !wokenAt.IsZero() && r.found.journal.Error != nil {
			return true, nil
		}
		if time.Since(wokenAt) < ownerlessLimit || c.hasOwnerElsewhere(ctx, r.found) {
			return false, nil
		}
		wokenAt = time.Now()
		switch lacking := c.lackingContexts(ctx, r.found); {
		case len(lacking) == 0:
			return false, c.wake(ctx, r.conn, r.found)
		case r.found.state().LastPhase != release.Running:
			return true, nil
		default:
			return true, fmt.Errorf("the decision is stored, but %w, since this kubeconfig lacks the contexts %s; "+
				"`belay fleet apply FILE` continues from a machine that has them",
				ErrOnlyJournaled, text.List(lacking, 5))
		}
	})
}

// Resume takes over a fleet that has work left and no owner, if its last decision has come through this caller's Via.
// It decides nothing, so the members that are on hold stay so.
func (c *Client) Resume(ctx context.Context, name string) error {
	found, err := c.find(ctx, name)
	if err != nil {
		return err
	}
	row := rowOf(found.state(), c.hasOwner(ctx, found))
	if !IsAbandoned(row, c.Via) || len(c.lackingContexts(ctx, found)) > 0 {
		return nil
	}
	conn, err := c.makeWay(ctx, found.home, found)
	if err != nil {
		return err
	}
	return c.wake(ctx, conn, found)
}

// IsAbandoned reports whether a fleet has lost its owner, and was last decided on through via.
func IsAbandoned(row release.FleetRollout, via string) bool {
	return row.OwnerLost && via != "" && run.LastInEffect(row.Decisions).Via == via
}
