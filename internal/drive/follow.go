package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/link"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/trouble"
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
	driver Driver
	state  run.State
	// store is nil if the cluster could not be asked.
	store     *journal.Store
	own       *execution
	ownerLost bool
	// started is set for the caller that opened the run.
	started bool
}

type execution struct {
	conn                         *link.Conn
	workflowID, runID, taskQueue string
}

func (d Driver) runOf(j *journal.Journal) *Run {
	return &Run{driver: d, state: j.State, store: journal.For(d.Cluster, j.State), ownerLost: j.OwnerLost(d.Cluster.Now())}
}

// State is the run's state when it was found.
func (r *Run) State() run.State { return r.state }

// Watch finds a release's newest run.
func (d Driver) Watch(ctx context.Context, namespace, name string) (*Run, error) {
	r, err := d.openRun(ctx, namespace, name)
	if err != nil {
		if r = d.unjournaled(ctx, namespace, name, err); r == nil {
			return nil, err
		}
	}
	return r, nil
}

// Page is the path of a release's run in the web UI. A run that nobody is moving is brought into this Temporal first.
func (d Driver) Page(ctx context.Context, namespace, name string) (string, error) {
	r, err := d.Watch(ctx, namespace, name)
	if err != nil {
		return "", err
	}
	claim := r.state.Claim
	switch {
	case r.own != nil:
	case r.state.Phase.Held() || r.ownerLost:
		if _, err = r.takeUp(ctx); err == nil {
			_, err = r.awaitClaim(ctx)
		}
	case d.Link.Owns(claim.Temporal):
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
		resting := status.Phase.Held() || status.Phase.Ended()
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
		case trouble.Classify(err).Kind != trouble.Unreachable || ctx.Err() != nil:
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
	j, err := r.store.Read(ctx)
	if errors.Is(err, journal.ErrGone) {
		return see(r.vanished(ctx)), nil
	} else if err != nil {
		return false, err
	}
	r.state, r.ownerLost = j.State, j.OwnerLost(r.driver.Cluster.Now())
	if !see(j.Status(r.driver.Cluster.Now())) {
		return false, nil
	}
	if here, err := r.attach(ctx, r.driver.Link.Owns(j.State.Claim.Temporal)); here || err != nil {
		return true, err
	}
	if r.driver.Cluster.Now().Sub(j.Renewed) > suspicion {
		_, err = r.takeUp(ctx)
	}
	return true, err
}

// vanished is the status of a run whose journal is gone, which for an uninstall is the good ending.
func (r *Run) vanished(ctx context.Context) release.Status {
	state := r.state.Snapshot()
	state.Overtake(journal.ErrGone.Error())
	if shelf, err := journal.Look(ctx, r.driver.Cluster, state.Namespace, state.Release); err == nil && state.Operation == release.Uninstall && len(shelf.Records) == 0 {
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

func (r *Run) awaitClaim(ctx context.Context) (last release.Status, err error) {
	err = r.own.follow(ctx, func(status release.Status) bool { last = status; return !claimed(status) })
	return last, err
}

func (e *execution) query(ctx context.Context) (status release.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	answer, err := e.conn.QueryWorkflow(ctx, e.workflowID, e.runID, run.QueryStatus)
	if err == nil {
		err = answer.Get(&status)
	}
	return status, err
}

func (e *execution) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	return e.conn.WhileAlive(ctx, fmt.Errorf("%w: the engine has stopped. Nothing was rolled back; `belay watch` or `belay retry` resumes the run", ErrLostContact))
}

// follow asks for the status whenever the history grows, until see returns false.
func (e *execution) follow(ctx context.Context, see func(release.Status) bool) error {
	ctx, stop := e.whileAlive(ctx)
	defer stop()
	moved, closed := make(chan struct{}, 1), make(chan struct{})
	go e.tail(ctx, moved, closed)
	for heard := time.Now(); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-closed:
			var status release.Status
			err := e.conn.GetWorkflow(ctx, e.workflowID, e.runID).GetWithOptions(ctx, &status, client.WorkflowRunGetOptions{DisableFollowingRuns: true})
			if err != nil {
				return cmp.Or(context.Cause(ctx), errElsewhere)
			}
			see(status)
			return nil
		case <-moved:
		case <-time.After(5 * time.Second):
		}
		status, err := e.query(ctx)
		switch {
		case err == nil && !see(status):
			return nil
		case err == nil:
			heard = time.Now()
		case ctx.Err() == nil && time.Since(heard) > patience:
			return fmt.Errorf("%w: no worker has answered for %s; the run goes on when one is back: %w", ErrLostContact, patience, err)
		}
	}
}

// tail long-polls the history.
func (e *execution) tail(ctx context.Context, moved chan<- struct{}, closed chan<- struct{}) {
	for ; ctx.Err() == nil; time.Sleep(journalPoll) {
		history := e.conn.GetWorkflowHistory(ctx, e.workflowID, e.runID, true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		var err error
		for err == nil && history.HasNext() {
			event, failed := history.Next()
			if err = failed; event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				select {
				case moved <- struct{}{}:
				default:
				}
			}
		}
		if err == nil {
			close(closed)
			return
		}
	}
}
