package fleets

import (
	"context"
	"errors"
	"fmt"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

const (
	// patience is how long a follower goes without any answer before it gives up.
	patience = 2 * time.Minute
	// A follower asks less often the larger the fleet is, since each answer is its whole state.
	shortestPoll  = 200 * time.Millisecond
	pollPerMember = time.Millisecond
	longestPoll   = 3 * time.Second
	// ownerlessLimit is how long a running fleet may have no owner, as while one replaces another.
	ownerlessLimit = 5 * time.Second
	// notifyLimit is how long a command waits for the notifications of a fleet that has come to rest.
	notifyLimit = 3 * time.Second
)

var (
	errOwnerLost = fmt.Errorf("%w: the fleet's workflow was terminated, or its machine is gone. "+
		"Nothing was rolled back; `belay fleet apply` continues it", connection.ErrLostContact)
	errEngineStopped = fmt.Errorf(
		"%w: the engine has stopped. Nothing was rolled back; `belay fleet apply` continues", connection.ErrLostContact)
)

// Rollout is a fleet on its way. It is followed by its workflow while that is here, and by its journal otherwise.
type Rollout struct {
	client *Client
	// conn is nil if the command has changed nothing.
	conn *connection.Conn
	// found is from the latest look, and isOwnedHere is set if that was the workflow's own answer.
	found       known
	isOwnedHere bool
	// id is the rollout's. decision is the ID of this command's decision, if any, and changes counts up to its edit.
	id, decision string
	changes      int
}

// Follow passes each status to each, until the fleet rests or each returns false. The last has a gate's diffs.
// A fix that the first wave refuses ends it with a *runs.RefusedError, and another file with journal.ErrOutdated.
func (r *Rollout) Follow(ctx context.Context, each func(release.FleetStatus) bool) (release.FleetStatus, error) {
	if r.conn != nil {
		var stop context.CancelFunc
		ctx, stop = r.conn.WhileAlive(ctx, errEngineStopped)
		defer stop()
	}
	var status release.FleetStatus
	isFollowing := true
	lastOwned, lastRunning := time.Now(), time.Now()
	err := r.poll(ctx, shortestPoll, func() (done bool, _ error) {
		state := r.found.state()
		if state.RolloutID != r.id {
			return false, outdated(state)
		}
		if err := refusalOf(state, r.decision); err != nil {
			return false, err
		}
		status = state.Status(time.Now())
		isFollowing = each(fleet.WaitingForHome(status, r.found.journal.Error))
		if r.isOwnedHere || r.client.hasOwner(ctx, r.found) {
			lastOwned = time.Now()
		}
		switch {
		case !isFollowing:
			return true, nil
		case status.Phase != release.Running:
			return !state.IsAnnouncing() || time.Since(lastRunning) > notifyLimit, nil
		case time.Since(lastOwned) > ownerlessLimit:
			return false, errOwnerLost
		}
		lastRunning = time.Now()
		return false, nil
	})
	if err == nil && isFollowing {
		r.client.addGateDiffs(ctx, r.found, r.found.state(), &status, keepThem)
	}
	return status, err
}

// poll calls see for the fleet as it was last found, and then after each new look, until see is done. It gives up when
// it has had no answer, or only that the home cannot be used, for too long.
func (r *Rollout) poll(ctx context.Context, shortest time.Duration, see func() (done bool, _ error)) error {
	if done, err := see(); done || err != nil {
		return err
	}
	interval := min(shortest+time.Duration(len(r.found.state().Members))*pollPerMember, longestPoll)
	lastAnswer := time.Now()
	err := apiwait.PollUntilContextCancel(ctx, interval, false, func(ctx context.Context) (done bool, _ error) {
		err := r.look(ctx)
		why := err
		if away := r.found.journal.Error; err == nil && away != nil {
			why = &HomeError{r.found.home, *away}
		}
		switch {
		case why == nil:
			lastAnswer = time.Now()
		case errors.Is(why, ErrNoFleet), time.Since(lastAnswer) > patience:
			return false, why
		case err != nil:
			logs.Dropped(ctx, "asking the fleet for its state", err)
			return false, nil
		}
		return see()
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// look asks the workflow, for as long as that is the owner and has read this command's edit, and otherwise the journal.
func (r *Rollout) look(ctx context.Context) error {
	if r.conn != nil {
		reply, err := execution.Ask(ctx, r.conn, r.found.home.Fleet)
		if err != nil {
			return err
		}
		state := reply.Packed.State
		r.isOwnedHere = state != nil && state.RolloutID == r.id && state.Changes >= r.changes
		if r.isOwnedHere {
			r.found.journal = reply
			return nil
		}
		if reply.Error != nil {
			r.found.journal.Error = reply.Error
			return nil
		}
	}
	found, err := r.client.read(ctx, r.found.home)
	if err != nil {
		return err
	}
	if found.state() == nil {
		return fmt.Errorf("%w: its Secrets were deleted, or it has moved to another home", ErrNoFleet)
	}
	r.found = found
	return nil
}
