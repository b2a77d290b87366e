package activities

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/trouble"
	"github.com/belay/belay/release"
)

// claim begins every execution, so that a start, a resume and a takeover are one path.
func (s *session) claim(ctx context.Context) (observe.Result, error) {
	go func() { _, _ = s.cluster.Discover(ctx) }() // prepare will want it, and reports any failure
	if s.state.Claim.JournalUID == "" {
		if err := s.openJournal(ctx); err != nil {
			return observe.Result{}, err
		}
	}
	claim := s.state.Claim
	claim.Temporal = s.temporal.ID
	claimed, err := s.store.Claim(ctx, claim, s.task.Request.Ticket.Vacant)
	if err != nil {
		return observe.Result{}, err
	}
	return done(run.Outcome{Claimed: &claimed.State, Requests: claimed.Requests}), nil
}

func done(outcome run.Outcome) observe.Result {
	outcome.Verdict = run.Done
	return observe.Result{Outcome: outcome}
}

// openJournal does for a run that was started from plain JSON what the SDK does for its own.
func (s *session) openJournal(ctx context.Context) error {
	spec, state := s.task.Request.Spec, s.task.State.Snapshot()
	state.Claim, state.Decisions, state.Evidence = run.Claim{}, nil, run.Evidence{}
	var packed bundle.Packed
	if spec.Operation != release.Rollback && spec.Operation != release.Uninstall {
		input, err := s.remoteInput(ctx, spec)
		if err != nil {
			return err
		}
		if packed, err = bundle.Pack(input); err != nil {
			return err
		}
		state.Input = packed.Digest
	}
	if err := s.look(ctx); err != nil {
		return err
	}
	opened, err := journal.Open(ctx, s.cluster, s.shelf, journal.Journal{State: state})
	if _, busy := errors.AsType[journal.BusyError](err); busy || errors.Is(err, journal.ErrNoRelease) {
		return trouble.Bad("%v", err)
	} else if err != nil {
		return err
	}
	if packed.Digest != "" {
		if err := (bundle.Store{Cluster: s.cluster, State: opened.State}).Put(ctx, packed); err != nil {
			return err
		}
	}
	s.state.Revision, s.state.Claim.JournalUID = opened.State.Revision, opened.State.Claim.JournalUID
	s.useJournal()
	return nil
}

func (s *session) remoteInput(ctx context.Context, spec release.Spec) (*bundle.Input, error) {
	if spec.PostRenderer != "" {
		return nil, trouble.Bad("a worker runs no plugin that a run's input names; render first, and install the YAML")
	}
	fetched, err := source.Loader{RemoteOnly: true}.Load(ctx, spec.Source)
	if err != nil {
		return nil, err
	}
	values, err := source.WithSecrets(ctx, s.cluster, spec)
	return &bundle.Input{Source: fetched, Values: values}, err
}
