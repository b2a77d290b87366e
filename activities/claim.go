package activities

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/newrun"
	"github.com/belay/belay/release"
)

// claim begins every execution, so that a start, a resume and a takeover are one path.
func (s *session) claim(ctx context.Context) (wait.Result, error) {
	go func() { _, _ = s.cluster.Discover(ctx) }() // prepare will want it, and reports any failure
	if s.state.Claim.JournalUID == "" {
		if err := s.openJournal(ctx); err != nil {
			return wait.Result{}, err
		}
	}
	claim := s.state.Claim
	claim.Temporal, claim.Remote = s.temporal.ID, s.temporal.EngineDir == ""
	claimed, err := s.store.Claim(ctx, claim, s.task.Request.Start.GoneEpoch)
	if err != nil {
		return wait.Result{}, err
	}
	requests := claimed.Waiting()
	for i := range requests {
		// An owner answers all that waits as it holds. What it has left must not act on a decision made since.
		requests[i].Stale = claimed.State.Phase.Held()
	}
	return done(run.Outcome{Claimed: &claimed.State, Requests: requests}), nil
}

func done(outcome run.Outcome) wait.Result {
	outcome.Verdict = run.Done
	return wait.Result{Outcome: outcome}
}

// openJournal opens a run that was started from plain JSON, or by a rollback signal.
func (s *session) openJournal(ctx context.Context) (err error) {
	order := newrun.Request{ID: s.state.ID, Spec: s.task.Request.Spec, By: s.state.StartedBy, Fleet: s.state.Fleet}
	if order.Input, err = s.remoteInput(ctx, order.Spec); err != nil {
		return err
	}
	if err := s.look(ctx); err != nil {
		return err
	}
	var opened run.State
	err = newrun.Open(ctx, s.cluster, s.shelf, order, func(_ context.Context, j *journal.Journal) error {
		opened = j.State
		return nil
	})
	if _, busy := errors.AsType[journal.BusyError](err); busy || errors.Is(err, journal.ErrNoRelease) {
		return trouble.Bad("%v", err)
	} else if err != nil {
		return err
	}
	s.state.Revision, s.state.Claim.JournalUID = opened.Revision, opened.Claim.JournalUID
	s.useJournal()
	return nil
}

func (s *session) remoteInput(ctx context.Context, spec release.Spec) (bundle.Packed, error) {
	switch {
	case spec.Operation == release.Rollback, spec.Operation == release.Uninstall:
		return bundle.Packed{}, nil
	case spec.PostRenderer != "":
		return bundle.Packed{}, newrun.ErrPostRenderer
	}
	fetched, err := source.FetchRemote(ctx, s.cluster.Caller.Place(), spec.Source)
	if err != nil {
		return bundle.Packed{}, err
	}
	values, err := source.WithSecrets(ctx, s.cluster, spec)
	if err != nil {
		return bundle.Packed{}, err
	}
	return bundle.Pack(&bundle.Input{Source: fetched, Values: values})
}
