package fleets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	enums "go.temporal.io/api/enums/v1"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/fleet"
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
	// mostWithoutOwner is how many looks in a row may find no owner, as while one replaces another.
	mostWithoutOwner = 3
)

var errOwnerLost = fmt.Errorf("%w: no workflow is moving the fleet any more; it was terminated, or its machine is "+
	"gone. Nothing was rolled back; `belay fleet apply` goes on", connection.ErrLostContact)

// Rollout is a fleet on its way. It is followed by its workflow while that is here, and by its journal otherwise.
type Rollout struct {
	client *Client
	// found is from the latest look.
	found known
	// id is the rollout's, and decision is the ID of the command that this caller sent, if any.
	id, decision string
}

// Follow passes each status to each, until the fleet rests or each returns false. The last has a gate's diffs.
// A fix that the first wave refuses ends it with a *runs.RefusedError, and another file with journal.ErrOutdated.
func (r *Rollout) Follow(ctx context.Context, each func(release.FleetStatus) bool) (release.FleetStatus, error) {
	var status release.FleetStatus
	withoutOwner := 0
	isFollowing := true
	err := r.poll(ctx, func(state *fleet.State) (done bool, _ error) {
		if state.Rollout.ID != r.id {
			return false, outdated(state)
		}
		if answer := state.DecisionOn(r.decision); answer != nil && answer.Refused != "" {
			return false, resultOf(*answer)
		}
		status = state.Status(time.Now())
		isFollowing = each(status)
		withoutOwner++
		if r.found.owner != nobody {
			withoutOwner = 0
		}
		if isFollowing && status.Phase == release.Running && withoutOwner > mostWithoutOwner {
			return false, errOwnerLost
		}
		return !isFollowing || status.Phase != release.Running, nil
	})
	if err != nil {
		return status, err
	}
	remember(ctx, r.found.conn, r.found.state)
	if isFollowing && ctx.Err() == nil {
		r.client.addGateDiffs(ctx, r.found, r.found.state, &status, keepThem)
	}
	return status, nil
}

// awaitClaim fails with errTryAgain if the execution that was just started has lost the race for the journal.
func (r *Rollout) awaitClaim(ctx context.Context) error {
	ctx, stop := r.found.conn.WhileAlive(ctx, errEngineStopped)
	defer stop()
	const soon = 20 * time.Millisecond
	err := apiwait.PollUntilContextTimeout(ctx, soon, patience, true, func(ctx context.Context) (bool, error) {
		state, err := queryState(ctx, r.found.conn, r.found.name, enums.QUERY_REJECT_CONDITION_NONE)
		if err != nil {
			logs.Dropped(ctx, "asking the fleet for its state", err)
			return false, nil
		}
		if state.Claim.Lost && !state.Claim.Held {
			return false, errTryAgain
		}
		r.found.state = state
		r.found.owner = thisTemporal
		return !state.IsJournaled() || state.Claim.Held || state.Claim.Trouble != "", nil
	})
	if err != nil && !errors.Is(err, errTryAgain) {
		return cmp.Or(context.Cause(ctx), unanswered(err))
	}
	return err
}

// poll passes on each state that is settled, until see is done. It asks by query, which adds nothing to history.
func (r *Rollout) poll(ctx context.Context, see func(*fleet.State) (done bool, _ error)) error {
	ctx, stop := r.found.conn.WhileAlive(ctx, errEngineStopped)
	defer stop()
	lastAnswer := time.Now()
	interval := shortestPoll
	nextInterval := apiwait.DelayFunc(func() time.Duration { return interval })
	err := nextInterval.Until(ctx, true, true, func(ctx context.Context) (done bool, _ error) {
		err := r.look(ctx)
		if err != nil && time.Since(lastAnswer) > patience {
			return false, err
		}
		if err != nil {
			logs.Dropped(ctx, "asking the fleet for its state", err)
			return false, nil
		}
		lastAnswer = time.Now()
		state := r.found.state
		interval = min(shortestPoll+time.Duration(len(state.Members))*pollPerMember, longestPoll)
		if state.Unsettled && r.found.owner == thisTemporal {
			return false, nil
		}
		return see(state)
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// look asks the workflow for as long as that is open and the owner, and otherwise finds out anew who is.
func (r *Rollout) look(ctx context.Context) error {
	if r.found.owner == thisTemporal {
		state, err := queryState(ctx, r.found.conn, r.found.name, enums.QUERY_REJECT_CONDITION_NOT_OPEN)
		if err != nil {
			return err
		}
		if state != nil && !state.Claim.Lost {
			r.found.state = state
			return nil
		}
	}
	found, err := r.client.recall(ctx, r.found.name, r.found.home, ifRunning)
	switch {
	case err != nil:
		return err
	case found.conn == nil:
		return errEngineStopped
	case found.state == nil && found.homeTrouble != "":
		return fmt.Errorf("%w: %s", connection.ErrLostContact, found.homeIsAway())
	case found.state == nil: // its workflow has failed, or its journal was deleted
		r.found.owner = nobody
	default:
		r.found = found
	}
	return nil
}
