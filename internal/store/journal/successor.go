package journal

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// PendingSuccessor is the rollback that has ended the run, if that is still to be opened. Otherwise it is nil.
func (j *Journal) PendingSuccessor() *run.Successor {
	if j.SuccessorOpened {
		return nil
	}
	return j.State.Successor
}

// MarkSuccessorOpened makes sure that the run's rollback is never opened again, even if its own journal is replaced.
func (s *Store) MarkSuccessorOpened(ctx context.Context) error {
	err := s.visit(ctx, func(j *Journal) { j.SuccessorOpened = true })
	if errors.Is(err, ErrGone) {
		return nil
	}
	return err
}

// SetSuccessorWebhook keeps the webhook of a rollback that is about to be decided, since it must stay out of history.
func (s *Store) SetSuccessorWebhook(ctx context.Context, hook release.Webhook) error {
	return s.visit(ctx, func(j *Journal) { j.SuccessorNotify = hook })
}
