package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
)

// heartbeatEvery is also how long a pause may take to reach a step, since it comes with the reply to a heartbeat.
const heartbeatEvery = 500 * time.Millisecond

var errCutOff = errors.New("no heartbeat has reached Temporal in time, so it gives the activity to another worker")

// heartbeat shows Temporal that the activity lives, and stops it when Temporal says so, or must have given up on it.
// The SDK's own heartbeats would stop it at the first one that takes longer than a second.
func (a *activities) heartbeat(ctx context.Context, stop context.CancelCauseFunc) {
	info := activity.GetInfo(ctx)
	if info.IsLocalActivity {
		return
	}
	cutOff := time.AfterFunc(info.HeartbeatTimeout, func() { stop(errCutOff) })
	defer cutOff.Stop()
	every(ctx, heartbeatEvery, func() {
		err := a.temporal.RecordActivityHeartbeat(ctx, info.TaskToken)
		switch {
		case err == nil:
			cutOff.Reset(info.HeartbeatTimeout)
		case temporal.IsCanceledError(err), isClosed(err), errors.Is(err, activity.ErrActivityPaused), errors.Is(err, activity.ErrActivityReset):
			stop(err)
		}
	})
}

// isClosed reports whether Temporal no longer knows the activity or its execution as running.
func isClosed(err error) bool {
	_, closed := errors.AsType[*serviceerror.NotFound](err)
	return closed
}

func every(ctx context.Context, period time.Duration, do func()) {
	ticks := time.Tick(period)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			do()
		}
	}
}
