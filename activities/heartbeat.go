package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/util/logs"
)

// heartbeatEvery is also how long a pause may take to reach a step, since it comes with the reply to a heartbeat.
// Temporal Cloud bills and limits heartbeats, so a worker sends only as many as let two in a row be lost.
func (a *activities) heartbeatEvery(timeout time.Duration) time.Duration {
	const shortest = 500 * time.Millisecond
	if a.temporal.EngineDir != "" {
		return shortest
	}
	return max(shortest, timeout/4)
}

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
	every(ctx, a.heartbeatEvery(info.HeartbeatTimeout), func() {
		err := a.temporal.RecordActivityHeartbeat(ctx, info.TaskToken)
		switch {
		case err == nil:
			cutOff.Reset(info.HeartbeatTimeout)
		case temporal.IsCanceledError(err), isClosed(err):
			stop(err)
		case errors.Is(err, activity.ErrActivityPaused), errors.Is(err, activity.ErrActivityReset):
			stop(err)
		case ctx.Err() == nil:
			logs.Dropped(ctx, "sending a heartbeat", err)
		}
	})
}

// isClosed reports whether Temporal no longer knows the activity or its execution as running.
func isClosed(err error) bool {
	_, closed := errors.AsType[*serviceerror.NotFound](err)
	return closed
}

// every calls do after each period, until ctx ends.
func every(ctx context.Context, period time.Duration, do func()) {
	// Its only error is the end of ctx.
	_ = apiwait.PollUntilContextCancel(ctx, period, false, func(context.Context) (done bool, _ error) {
		do()
		return false, nil
	})
}
