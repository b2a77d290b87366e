package fleets

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/release"
)

// patience is how long a follower goes without any answer before it gives up.
const patience = 2 * time.Minute

// Rollout is a fleet whose workflow has been started.
type Rollout struct {
	conn *connection.Conn
	name string
	// decision is the ID of the command that this caller sent, if any.
	decision string
}

// Follow passes each status to each, until the fleet rests or each returns false.
// A fix that the first wave refuses ends it with a *drive.RefusedError.
func (r *Rollout) Follow(ctx context.Context, each func(release.FleetStatus) bool) (status release.FleetStatus, err error) {
	err = r.poll(ctx, func(state *fleet.State) bool {
		status = state.Status(time.Now())
		return each(status) && status.Phase == release.Running
	})
	return status, err
}

func (r *Rollout) awaitAnswer(ctx context.Context) error {
	return r.poll(ctx, func(state *fleet.State) bool { return r.answer(state) == nil })
}

func (r *Rollout) answer(state *fleet.State) *fleet.Decision {
	if i := slices.IndexFunc(state.Decisions, func(d fleet.Decision) bool { return d.ID == r.decision }); i >= 0 {
		return &state.Decisions[i]
	}
	return nil
}

// poll asks by query, which adds nothing to history.
func (r *Rollout) poll(ctx context.Context, goOn func(*fleet.State) bool) error {
	ctx, stop := r.conn.WhileAlive(ctx, fmt.Errorf("%w: the engine has stopped. Nothing was rolled back; `belay fleet apply` goes on", runs.ErrLostContact))
	defer stop()
	for heard, rest := time.Now(), 100*time.Millisecond; ; {
		state, err := query(ctx, r.conn, r.name)
		if err == nil {
			if answer := r.answer(state); answer != nil && answer.Refused != "" {
				return &runs.RefusedError{Message: fmt.Sprintf("%s was refused: %s", answer.Action, answer.Refused)}
			} else if !goOn(state) {
				remember(r.conn, state)
				return nil
			}
			heard, rest = time.Now(), 200*time.Millisecond+time.Duration(len(state.Members))*time.Millisecond
		} else if time.Since(heard) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(rest, 3*time.Second)):
		}
	}
}
