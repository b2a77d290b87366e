package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
)

// errReset is met by an execution that repeats the history of another one.
var errReset = errors.New(run.WasReset)

// checkExecution fails unless the activity belongs to the execution that its input names. A reset copies a history, claim and all,
// into an execution with another ID.
func checkExecution(ctx context.Context, named string) error {
	if activity.GetInfo(ctx).WorkflowExecution.RunID != named {
		return errReset
	}
	return nil
}

// try does the work once, behind a checkpoint. No try relies on an earlier one's, however recent.
func (s *session) try(ctx context.Context, do work) (wait.Result, error) {
	defer func() { s.tries++ }()
	if s.state.Claim.Epoch == 0 { // the claim is what makes an owner
		return do(s, ctx)
	}
	err := parallel.Do(
		func() error { return s.checkpoint(ctx) },
		func() error { return s.loadBundle(ctx) })
	if err != nil {
		return wait.Result{}, err
	}
	if requests := s.journal.Waiting(); len(requests) > 0 && s.mayGiveWay() {
		verdict := run.Stopped
		if s.tries == 0 && activity.GetInfo(ctx).Attempt == 1 {
			verdict = run.Declined
		}
		return wait.Result{Outcome: run.Outcome{Verdict: verdict, Requests: requests}}, nil
	}
	if err := s.syncRecord(ctx); err != nil {
		return wait.Result{}, err
	}
	return do(s, ctx)
}

// checkpoint writes to the journal, which only its owner can, and lists the records, to see that nothing else has written to the release.
func (s *session) checkpoint(ctx context.Context) error {
	err := s.checkOwner(ctx, func(j *journal.Journal) {
		if s.task.Fix == nil { // a fix's state is the run's only once the workflow has adopted it
			j.Set(s.state)
		}
	})
	if why := s.shelf.Overtaken(s.state); err == nil && why != "" {
		return overtaken(why)
	}
	return err
}

// checkOwner edits the journal as its owner, and meanwhile looks at the release.
func (s *session) checkOwner(ctx context.Context, edit func(*journal.Journal)) error {
	return parallel.Do(
		func() error { return s.update(ctx, edit) },
		func() error { return s.look(ctx) })
}

// mayGiveWay reports whether the step can stop here for a request. It is too late once Helm's record says that the run is over.
func (s *session) mayGiveWay() bool {
	own := s.shelf.Own(s.state)
	finished := own.UID == "" || own.Status == record.Deployed || own.Status == record.Uninstalled
	return s.task.Fix == nil && (s.step().Kind != run.KindFinish || !finished)
}
