package runs

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/newrun"
)

// openSuccessor returns the rollback that has ended a run. The ended run's workflow continues as that rollback, so this
// usually only finds it.
func (c Controller) openSuccessor(ctx context.Context, successor run.Successor) (*Run, error) {
	opened, err := newrun.OpenSuccessor(ctx, c.Cluster, successor)
	if overtaken, is := errors.AsType[journal.OvertakenError](err); is {
		return nil, &RefusedError{overtaken.Error()}
	}
	if err != nil {
		return nil, fmt.Errorf("the run has ended, and its rollback has not begun yet; belay watch starts it: %w", err)
	}
	return c.runOf(opened), nil
}

// latestRun is the run in the journal or, if a rollback has ended that and has not begun, the rollback.
func (c Controller) latestRun(ctx context.Context, j *journal.Journal) (*Run, error) {
	if successor := j.PendingSuccessor(); successor != nil {
		return c.openSuccessor(ctx, *successor)
	}
	return c.runOf(j), nil
}
