package runs

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

const (
	journalPoll = 300 * time.Millisecond
	// patience is how long a follower goes without any answer before it gives up.
	patience        = 2 * time.Minute
	completeTimeout = 5 * time.Second
)

// follower is one Follow in progress.
type follower struct {
	*Run
	each func(release.Status) bool
	// watched gives the latest copy of the journal, or nil.
	watched func() *journal.Journal
	// last is the latest status, and dismissed is set once each has returned false.
	last      release.Status
	dismissed bool
}

// Follow passes each change to each, until the run goes on hold or ends, or each returns false.
// It resumes a run whose owner is lost.
func (r *Run) Follow(ctx context.Context, each func(release.Status) bool) (release.Status, error) {
	if r.skipped != nil {
		return *r.skipped, nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watched := func() *journal.Journal { return nil }
	if r.journal != nil {
		watched = r.journal.Watch(ctx)
	}
	f := &follower{Run: r, each: each, watched: watched}
	for {
		if r.execution == nil {
			if err := f.followJournal(ctx); err != nil || r.execution == nil {
				return f.last, err
			}
		}
		err := r.execution.follow(ctx, f.seeOnceItHasLease)
		switch {
		case errors.Is(err, errElsewhere) && r.journal != nil:
			r.execution = nil
		case err != nil, f.dismissed:
			return f.last, err
		default:
			return r.complete(ctx, f.last, watched()), nil
		}
	}
}

// see takes in a status, and reports whether to continue. The caller of Follow gets the last one as its result instead.
func (f *follower) see(status release.Status) (goOn bool) {
	moving := status.Phase.Moving()
	if moving && !reflect.DeepEqual(status, f.last) {
		f.dismissed = !f.each(status)
	}
	f.last = status
	return moving && !f.dismissed
}

// seeOnceItHasLease passes over the blank status of an execution that is taking over a run which is under way.
// To the others it adds the hooks' output, which stays out of Temporal.
func (f *follower) seeOnceItHasLease(status release.Status) (goOn bool) {
	if !f.startedHere && !hasLease(status) {
		return true
	}
	if slices.ContainsFunc(status.Steps, hookHasBegun) {
		if j := f.watched(); j != nil {
			status.Output = j.Output
		}
	}
	return f.see(status)
}

func hookHasBegun(step release.Step) bool { return step.Runs && step.State != release.StepPending }

// hasLease reports whether a status is about the run, and not that of an execution that is still waiting for its
// lease.
func hasLease(status release.Status) bool {
	claimIsDone := len(status.Steps) > 0 && status.Steps[0].State == release.StepDone
	return claimIsDone || status.Cause != nil
}

// followJournal polls the journal until there is no more to follow, or until the run has an execution here.
func (f *follower) followJournal(ctx context.Context) error {
	lastAnswer := time.Now()
	return apiwait.PollUntilContextCancel(ctx, journalPoll, true, func(ctx context.Context) (done bool, _ error) {
		goOn, err := f.readJournal(ctx)
		switch {
		case err == nil:
			lastAnswer = time.Now()
			return !goOn || f.execution != nil, nil
		case !mayPass(err) || ctx.Err() != nil:
			return false, err
		case time.Since(lastAnswer) > patience:
			return false, fmt.Errorf("%w with the cluster: %w", ErrLostContact, err)
		default:
			logs.Dropped(ctx, "following the journal", err)
			return false, nil
		}
	})
}

// readJournal reads it once. It then attaches to the run's execution if that is here, or takes the run over if its
// owner has gone quiet.
func (f *follower) readJournal(ctx context.Context) (goOn bool, _ error) {
	f.execution = nil
	j, err := f.reread(ctx)
	if errors.Is(err, journal.ErrGone) {
		return f.see(f.vanished(ctx)), nil
	}
	if err != nil {
		return false, err
	}
	if !f.see(j.Status(f.controller.Cluster.Now())) {
		return false, nil
	}
	attach := f.attachIfConnected
	if f.controller.Temporal.IsLocalEngine(j.State.Lease.Temporal) { // the run comes back with that engine
		attach = f.attach
	}
	if here, err := attach(ctx); here || err != nil {
		return true, err
	}
	if f.controller.hasGoneQuiet(j) {
		return true, f.takeOver(ctx)
	}
	return true, nil
}

// withEnding adds how a run on hold has ended, if the run that has taken its number knows.
func (r *Run) withEnding(ctx context.Context, status release.Status) release.Status {
	next, _, err := journal.Find(ctx, r.controller.Cluster, status.Namespace, status.Release)
	logs.Dropped(ctx, "looking for the next run", err)
	if next == nil || r.state.Hold == nil {
		return status
	}
	if ended, isKnown := next.ReplacedWith(r.state.Hold.ID); isKnown {
		status.Phase = ended.Phase
		status.Cause = ended.Cause
		status.Holds = ended.Holds
		status.Decisions = ended.Decisions
	}
	return status
}

// vanished is the status of a run whose journal is gone, which for an uninstall is the good ending.
func (r *Run) vanished(ctx context.Context) release.Status {
	state := r.state.Snapshot()
	state.Overtake(journal.ErrGone.Error())
	if state.Operation != release.Uninstall {
		return r.withEnding(ctx, state.Status())
	}
	index, err := journal.ListRevisions(ctx, r.controller.Cluster, state.Namespace, state.Release)
	logs.Dropped(ctx, "looking for what an uninstall has left", err)
	if err == nil && len(index.Records) == 0 {
		state.Phase = release.Succeeded
		state.Evidence = run.Evidence{}
	}
	return state.Status()
}

// complete adds what only the journal has. A refusal that has reached whoever asked leaves nothing behind.
func (r *Run) complete(ctx context.Context, status release.Status, watched *journal.Journal) release.Status {
	ctx, cancel := context.WithTimeout(ctx, completeTimeout)
	defer cancel()
	switch {
	case r.journal == nil:
	case status.Phase == release.Refused && r.startedHere:
		logs.Dropped(ctx, "deleting a refused run's journal", r.journal.Delete(ctx)) // the next run clears it too
	case watched != nil && watched.State.Phase.Ended() && len(watched.Undelivered) == 0:
		watched.Complete(&status)
	default:
		j, err := r.journal.Read(ctx)
		logs.Dropped(ctx, "reading the logs and notes of a run", err)
		if err == nil {
			j.Complete(&status)
		}
	}
	return status
}
