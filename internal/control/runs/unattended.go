package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// waitPoll is how often a command looks while it waits for another run, or for a person.
const waitPoll = time.Second

// sharedTime is a time of this machine's that can be compared with another's. The API server tells its own only to the
// second, so a clock that agrees with that is left as it is.
func (c Controller) sharedTime(local time.Time) time.Time {
	const agreement = 3 * time.Second
	if skew := time.Until(c.Cluster.Now()); skew.Abs() > agreement {
		return local.Add(skew).UTC()
	}
	return local.UTC()
}

// awaitTurn tries to start the run, again and again for as long as its lock timeout lets it wait for another.
func (s *starting) awaitTurn(ctx context.Context) (*Run, error) {
	deadline := time.Now().Add(time.Duration(s.request.Spec.LockTimeout))
	var announced time.Time
	for {
		r, err := s.try(ctx)
		open, isOpen := errors.AsType[*OpenRunError](err)
		if !isOpen || !s.mayWaitFor(open.Status) || time.Now().After(deadline) {
			return r, err
		}
		if status := open.Status; !status.StartedAt.Equal(announced) {
			announced = status.StartedAt
			s.notice("Waiting for the %s to revision %d that %s started at %s", status.Operation, status.Revision,
				text.Line(status.StartedBy, 200), status.StartedAt.UTC().Format(time.RFC3339))
		}
		if err := s.listAfterPause(ctx, deadline); err != nil {
			return nil, err
		}
	}
}

// mayWaitFor reports whether an open run will come out of the way with no person.
func (s *starting) mayWaitFor(open release.Status) bool {
	return open.Phase.Moving() && !open.OwnerLost || s.request.endsLostRun()
}

// listAfterPause bears an outage until the deadline.
func (s *starting) listAfterPause(ctx context.Context, deadline time.Time) error {
	return apiwait.PollUntilContextCancel(ctx, waitPoll, false, func(ctx context.Context) (done bool, _ error) {
		err := s.listRevisions(ctx)
		if err != nil && mayPass(err) && time.Now().Before(deadline) {
			logs.Dropped(ctx, "waiting for the release", err)
			return false, nil
		}
		return true, err
	})
}

func (c Controller) notice(format string, args ...any) {
	if notices := c.Temporal.Notices; notices != nil {
		fmt.Fprintf(notices, format+"\n", args...)
	}
}

// AwaitAnswer waits for a hold to be answered, from anywhere, and reports whether it was in time.
// The run can then be followed again.
func (r *Run) AwaitAnswer(ctx context.Context, hold string, timeout time.Duration) (answered bool, _ error) {
	if r.journal == nil {
		return false, nil
	}
	deadline := time.Now().Add(timeout)
	err := apiwait.PollUntilContextCancel(ctx, waitPoll, true, func(ctx context.Context) (done bool, _ error) {
		j, err := r.reread(ctx)
		switch {
		case errors.Is(err, journal.ErrGone):
			answered = true
		case err == nil:
			answered = j.IsPast(hold)
		case !mayPass(err):
			return false, err
		}
		return answered || time.Now().After(deadline), nil
	})
	r.execution = nil // whoever has answered may have taken the run over
	return answered, err
}
