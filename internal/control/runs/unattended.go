package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// waitPoll is how often a command looks while it waits for another run, or for a person.
const waitPoll = time.Second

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
// The run can then be followed again. If the run is in this Temporal, an approval from another machine is passed on to
// it, so that the run stays here.
func (r *Run) AwaitAnswer(ctx context.Context, hold string, timeout time.Duration) (answered bool, _ error) {
	if r.journal == nil {
		return false, nil
	}
	deadline := time.Now().Add(timeout)
	r.attend(ctx, journal.Attendance{Hold: hold, Until: r.controller.Cluster.Now().Add(timeout)})
	err := apiwait.PollUntilContextCancel(ctx, waitPoll, true, func(ctx context.Context) (done bool, _ error) {
		j, err := r.reread(ctx)
		switch {
		case errors.Is(err, journal.ErrGone):
			answered = true
		case err == nil:
			answered = j.IsPast(hold) || r.passOn(ctx, j.Waiting())
		case !mayPass(err):
			return false, err
		}
		return answered || time.Now().After(deadline), nil
	})
	r.execution = nil // whoever has answered may have taken the run over
	return answered, err
}

// attend tells other machines to leave an approval in the inbox. Without that, they take the run over.
func (r *Run) attend(ctx context.Context, attendance journal.Attendance) {
	if _, err := r.reread(ctx); err != nil || !r.state.TakesApproval() {
		return
	}
	if here, _ := r.attachIfConnected(ctx); here { // if it is not known to be here, nothing can be passed on
		logs.Dropped(ctx, "attending a hold", r.journal.Attend(ctx, attendance))
	}
}

// passOn gives the run's execution the commands from the inbox that may stay with it, and reports whether one of them
// was carried out.
func (r *Run) passOn(ctx context.Context, inbox []run.Command) bool {
	for _, command := range inbox {
		if r.execution == nil || !mayStayWithOwner(command) {
			continue
		}
		err := r.send(ctx, command)
		if err == nil {
			return true
		}
		logs.Dropped(ctx, "passing a decision on", err) // its sender reads the answer in the journal
	}
	return false
}
