package runs

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

const (
	journalPoll = 300 * time.Millisecond
	// suspicion is the silence after which a follower starts a takeover. The claim then waits out the full silence itself.
	suspicion = 2 * journal.RenewEvery
	// patience is how long a follower goes without any answer before it gives up.
	patience = 2 * time.Minute
)

// errElsewhere means that an execution has ended and its run has not.
var errElsewhere = errors.New("the run goes on elsewhere")

// Run is one run, followed through Temporal while its execution is here, and through its journal otherwise.
type Run struct {
	driver Controller
	state  run.State
	// store is nil if the cluster could not be asked.
	store     *journal.Store
	own       *execution
	ownerLost bool
	// found is when the caller first looked at the run.
	found time.Time
	// started is set for the caller that opened the run.
	started bool
}

func (d Controller) runOf(j *journal.Journal) *Run {
	return &Run{driver: d, state: j.State, store: journal.For(d.Cluster, j.State), ownerLost: d.statusFrom(j).OwnerLost, found: time.Now()}
}

// State is the run's state when it was found.
func (r *Run) State() run.State { return r.state }

// Watch finds a release's newest run.
func (d Controller) Watch(ctx context.Context, namespace, name string) (*Run, error) {
	r, err := d.newestRun(ctx, namespace, name)
	if err != nil {
		if r = d.unjournaled(ctx, namespace, name, err); r == nil {
			return nil, err
		}
	}
	return r, nil
}

// Page is the path of a release's run in the web UI. A run that nobody is moving is brought into this Temporal first.
func (d Controller) Page(ctx context.Context, namespace, name string) (string, error) {
	r, err := d.Watch(ctx, namespace, name)
	if err != nil {
		return "", err
	}
	claim := r.state.Claim
	switch {
	case r.own != nil:
	case r.state.Phase.Held() || r.ownerLost:
		err = r.awaitClaim(ctx)
	case d.Temporal.IsLocalEngine(claim.Temporal):
		r.own = &execution{workflowID: claim.WorkflowID, runID: claim.Execution}
	default:
		err = &RefusedError{fmt.Sprintf("the run of %s is %s on another machine, which has its history; `belay status` shows it from here", name, r.state.Phase)}
	}
	if err != nil {
		return "", err
	}
	return url.PathEscape(r.own.workflowID) + "/" + r.own.runID + "/user-metadata", nil
}

// Follow passes each change to each, until the run holds or ends, or each returns false. It resumes a run whose owner is lost.
func (r *Run) Follow(ctx context.Context, each func(release.Status) bool) (release.Status, error) {
	var last release.Status
	wanted := true
	see := func(status release.Status) bool {
		resting := !status.Phase.Moving()
		if !resting && !reflect.DeepEqual(status, last) {
			wanted = each(status)
		}
		last = status
		return wanted && !resting
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watched := func() *journal.Journal { return nil }
	if r.store != nil {
		watched = r.store.Watch(ctx)
	}
	for heard := time.Now(); ; {
		if r.own != nil {
			err := r.own.follow(ctx, func(status release.Status) bool { return !claimed(status) && !r.started || see(status) })
			if err == nil && wanted {
				return r.complete(ctx, last, watched()), nil
			} else if !errors.Is(err, errElsewhere) || r.store == nil {
				return last, err
			}
			r.own = nil
		}
		goesOn, err := r.glance(ctx, see)
		switch {
		case err == nil && !goesOn:
			return last, nil
		case err == nil:
			heard = time.Now()
		case !passes(err) || ctx.Err() != nil:
			return last, err
		case time.Since(heard) > patience:
			return last, fmt.Errorf("%w with the cluster: %w", ErrLostContact, err)
		}
		if r.own == nil {
			select {
			case <-ctx.Done():
				return last, ctx.Err()
			case <-time.After(journalPoll):
			}
		}
	}
}

// claimed reports whether a status is about the run, and not that of an execution that is still waiting for its claim.
func claimed(status release.Status) bool {
	return len(status.Steps) > 0 && status.Steps[0].State == release.StepDone || status.Cause != nil
}

// glance reads the journal once, and takes up the run if its execution is here or its owner has gone quiet.
func (r *Run) glance(ctx context.Context, see func(release.Status) bool) (goesOn bool, err error) {
	j, err := r.reread(ctx)
	if errors.Is(err, journal.ErrGone) {
		return see(r.vanished(ctx)), nil
	} else if err != nil {
		return false, err
	}
	if !see(j.Status(r.driver.Cluster.Now())) {
		return false, nil
	}
	if here, err := r.attach(ctx, r.driver.Temporal.IsLocalEngine(j.State.Claim.Temporal)); here || err != nil {
		return true, err
	}
	if r.driver.Cluster.Now().Sub(j.Renewed) > suspicion {
		err = r.takeUp(ctx)
	}
	return true, err
}

// vanished is the status of a run whose journal is gone, which for an uninstall is the good ending.
func (r *Run) vanished(ctx context.Context) release.Status {
	state := r.state.Snapshot()
	state.Overtake(journal.ErrGone.Error())
	if shelf, err := journal.ListRevisions(ctx, r.driver.Cluster, state.Namespace, state.Release); err == nil && state.Operation == release.Uninstall && len(shelf.Records) == 0 {
		state.Phase, state.Evidence = release.Succeeded, run.Evidence{}
	}
	return state.Status()
}

// complete adds what only the journal has. A refusal that has reached whoever asked leaves nothing behind.
func (r *Run) complete(ctx context.Context, status release.Status, watched *journal.Journal) release.Status {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if r.store == nil {
		return status
	}
	if status.Phase == release.Refused && r.started {
		_ = r.store.Delete(ctx) // failing that, the next run clears it
	} else if watched != nil && watched.State.Phase.Ended() {
		watched.Complete(&status)
	} else if j, err := r.store.Read(ctx); err == nil {
		j.Complete(&status)
	}
	return status
}

// awaitClaim takes the run up, and waits until an execution in this Temporal has it.
func (r *Run) awaitClaim(ctx context.Context) error {
	if err := r.takeUp(ctx); err != nil {
		return err
	}
	if r.own == nil {
		return errUndelivered
	}
	return r.own.follow(ctx, func(status release.Status) bool { return !claimed(status) })
}

// passes reports whether the cluster may well answer the next request.
func passes(err error) bool { return trouble.Classify(err).MayPass() }
