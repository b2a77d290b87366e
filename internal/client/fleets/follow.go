package fleets

import (
	"context"
	"fmt"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/control/runs"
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
)

// Rollout is a fleet whose workflow has been started.
type Rollout struct {
	conn *connection.Conn
	name string
	// decision is the ID of the command that this caller sent, if any.
	decision string
}

// Follow passes each status to each, until the fleet rests or each returns false.
// A fix that the first wave refuses ends it with a *runs.RefusedError.
func (r *Rollout) Follow(ctx context.Context, each func(release.FleetStatus) bool) (release.FleetStatus, error) {
	var status release.FleetStatus
	err := r.poll(ctx, func(state *fleet.State) bool {
		status = state.Status(time.Now())
		return each(status) && status.Phase == release.Running
	})
	return status, err
}

func (r *Rollout) awaitAnswer(ctx context.Context) error {
	return r.poll(ctx, func(state *fleet.State) bool { return state.DecisionOn(r.decision) == nil })
}

// poll asks by query, which adds nothing to history, for as long as see returns true.
func (r *Rollout) poll(ctx context.Context, see func(*fleet.State) (goOn bool)) error {
	ctx, stop := r.conn.WhileAlive(ctx, fmt.Errorf(
		"%w: the engine has stopped. Nothing was rolled back; `belay fleet apply` goes on", connection.ErrLostContact))
	defer stop()
	lastAnswer := time.Now()
	interval := shortestPoll
	nextInterval := apiwait.DelayFunc(func() time.Duration { return interval })
	err := nextInterval.Until(ctx, true, true, func(ctx context.Context) (done bool, _ error) {
		state, err := queryState(ctx, r.conn, r.name)
		if err != nil && time.Since(lastAnswer) > patience {
			return false, err
		}
		if err != nil {
			logs.Dropped(ctx, "asking the fleet for its state", err)
			return false, nil
		}
		lastAnswer = time.Now()
		interval = min(shortestPoll+time.Duration(len(state.Members))*pollPerMember, longestPoll)
		if answer := state.DecisionOn(r.decision); answer != nil && answer.Refused != "" {
			return false, &runs.RefusedError{Message: fmt.Sprintf("%s was refused: %s", answer.Action, answer.Refused)}
		}
		if see(state) {
			return false, nil
		}
		remember(ctx, r.conn, state)
		return true, nil
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
