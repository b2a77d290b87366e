package engine

import (
	"context"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"
	common "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

const (
	jobPoll = 50 * time.Millisecond
	// detachedPoll is also long enough for a run that has just started to show in the list of open ones.
	detachedPoll = time.Second
	// pauseTimeout bounds the pausing of the runs that a job has left. One that is not paused shows as "owner lost".
	pauseTimeout = 5 * time.Second
)

// awaitJobsEnd returns once an engine that serves one CI job is no longer needed, with the lock that keeps further
// commands from attaching. It returns nil if ctx ends first, or if the engine is not, or no longer, a job's.
func awaitJobsEnd(ctx context.Context, dir enginedir.Dir, conn *connection.Conn) *flock.Flock {
	lock := dir.AttachLock()
	for interval := jobPoll; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
		lifetime := dir.Lifetime()
		if lifetime == enginedir.UntilIdle {
			return nil
		}
		if lifetime == enginedir.WhileMoving {
			interval = detachedPoll
			if moving, err := movingExecutions(ctx, conn); err != nil || len(moving) > 0 {
				continue
			}
		}
		isAlone, err := lock.TryLock()
		logs.Dropped(ctx, "looking for attached commands", err)
		if isAlone && dir.Lifetime() == lifetime {
			return lock
		}
		_ = lock.Unlock() // it may not have been taken
	}
}

// moving is an execution whose run or fleet is under way.
type moving struct {
	*common.WorkflowExecution
	isFleet bool
}

func movingExecutions(ctx context.Context, conn *connection.Conn) (found []moving, _ error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for info, err := range conn.Executions(ctx, `ExecutionStatus = "Running"`) {
		if err != nil {
			return found, err
		}
		execution := info.GetExecution()
		var status struct{ Phase release.Phase } // which a run and a fleet both have
		answer, err := conn.QueryWorkflow(ctx, execution.GetWorkflowId(), execution.GetRunId(), run.QueryStatus)
		if err == nil {
			err = answer.Get(&status)
		}
		isFleet := info.GetType().GetName() == fleet.Workflow
		awaitsOffline := isFleet && status.Phase == release.Retrying // which may take for ever
		if err != nil || status.Phase.Moving() && !awaitsOffline {
			found = append(found, moving{execution, isFleet})
		}
	}
	return found, nil
}

// pauseWhatWasLeft pauses the runs whose command was killed, as a signal would have. A fleet's members are left as they
// are, since the next apply resumes those by itself.
func pauseWhatWasLeft(ctx context.Context, conn *connection.Conn) error {
	left, err := movingExecutions(ctx, conn)
	for _, execution := range left {
		if execution.isFleet {
			return nil
		}
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	return parallel.Each(left, func(_ int, execution moving) error {
		pause := run.Command{ID: uuid.NewString(), Action: release.ActionPause, Interrupted: true}
		pause.By = "the engine"
		pause.Reason = "the command of its CI job is gone"
		return conn.Update(ctx, client.UpdateWorkflowOptions{
			WorkflowID: execution.GetWorkflowId(),
			RunID:      execution.GetRunId(),
			UpdateName: run.UpdateDecide,
			Args:       []any{pause},
		}, nil)
	})
}
