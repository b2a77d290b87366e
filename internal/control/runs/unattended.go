package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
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

// skipIfUnchanged returns a run that is over before it began, if that is asked for and there is nothing to do.
func (s *starting) skipIfUnchanged(ctx context.Context) (*Run, error) {
	spec := s.request.Spec
	deployed := s.index.LastRecord()
	if !spec.SkipUnchanged || s.request.undoes() || deployed.Status != record.Deployed {
		return nil, nil
	}
	latest, err := s.index.ReadCurrent(ctx, s.Cluster, spec.Namespace)
	if err != nil || latest != nil && !latest.State.Phase.Ended() {
		return nil, err
	}
	if isWhole, err := s.wasDeployedWhole(ctx, deployed); !isWhole || err != nil {
		return nil, err
	}
	if err := s.index.CheckNoneNewer(s.opening.YieldsAfter()); err != nil {
		return nil, err
	}
	plan, err := s.plan(ctx, s.request, planOptions{})
	logs.Dropped(ctx, "looking for changes", err)
	if err != nil || len(plan.Changes) > 0 || len(spec.ReplaceObjects) > 0 {
		return nil, nil //nolint:nilerr // the run reports what is wrong
	}
	if stands, err := s.confirm(ctx, latest); !stands || err != nil {
		return nil, err
	}
	return &Run{controller: s.Controller, skipped: skippedStatus(deployed)}, nil
}

// wasDeployedWhole is false if the revision's run went on without a step or an object, or without seeing it ready.
// The same input again is then the way to finish it.
func (s *starting) wasDeployedWhole(ctx context.Context, deployed record.Head) (bool, error) {
	at := slices.IndexFunc(s.index.Journals, func(head journal.Head) bool { return head.Run == deployed.Run })
	if at < 0 { // Helm has made it
		return true, nil
	}
	j, err := s.index.Journals[at].Store(s.Cluster, deployed.Namespace).Read(ctx)
	if err != nil {
		return false, err
	}
	spec := s.request.Spec
	if j.State.Options.NoHooks && !spec.NoHooks || j.State.SawNothingReady() && !spec.WaitForHooksOnly {
		return false, nil
	}
	return len(j.State.Unanswered())+len(j.State.Omissions()) == 0, nil
}

// confirm keeps older commands that still wait from changing what this one has found right. It reports whether the
// release still stands as it was found.
func (s *starting) confirm(ctx context.Context, latest *journal.Journal) (stands bool, _ error) {
	if latest != nil && s.request.Spec.LockTimeout > 0 {
		err := s.runOf(latest).journal.Confirm(ctx, s.opening.AskedAt)
		if err != nil && !errors.Is(err, journal.ErrGone) {
			return false, err
		}
	}
	before := s.index
	if err := s.listRevisions(ctx); err != nil {
		return false, err
	}
	was, _ := before.LastJournal()
	is, _ := s.index.LastJournal()
	return was.UID == is.UID && before.LastRecord().UID == s.index.LastRecord().UID, nil
}

func skippedStatus(deployed record.Head) *release.Status {
	return &release.Status{
		Release:   deployed.Release,
		Namespace: deployed.Namespace,
		Revision:  deployed.Revision,
		Phase:     release.Succeeded,
		Skipped:   true,
		// In JSON, these are empty lists and not null.
		Late:      []string{},
		Steps:     []release.Step{},
		Events:    []release.Event{},
		Decisions: []release.Decision{},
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
