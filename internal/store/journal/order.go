package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/release"
)

// Runs keep their order by the times at which they were asked for. There is no queue: an older
// one that finds a newer one's journal gives up.

// ErrOutdated means that a run was not started, since one that was asked for later has come first.
var ErrOutdated = errors.New("a newer run has come first")

// LastAskedAt is when the latest command began that has started the run, or has confirmed it.
func (j *Journal) LastAskedAt() time.Time {
	if j.ConfirmedAt.After(j.State.AskedAt) {
		return j.ConfirmedAt
	}
	return j.State.AskedAt
}

// Turn is when a run was asked for. The zero Turn gives way to none.
type Turn struct {
	AskedAt time.Time
	// PassesOpenRun is set if the run would wait for an open one, or end it. Any other is refused while one is open.
	PassesOpenRun bool
}

// CheckNoneNewer fails with ErrOutdated if the release has had a run that was asked for after that one.
func (x RevisionIndex) CheckNoneNewer(turn Turn) error {
	for _, head := range x.Journals {
		counts := head.Phase != release.Refused && (head.Phase.Ended() || turn.PassesOpenRun)
		if counts && !turn.AskedAt.IsZero() && head.askedAt.After(turn.AskedAt) {
			return fmt.Errorf("%w: revision %d was asked for at %s, after this command began. Nothing was changed, "+
				"because an older command never overwrites a newer one",
				ErrOutdated, head.Revision, head.askedAt.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// Confirm notes that a command which was given at that time has found nothing to change, so that no older one does.
func (s *Store) Confirm(ctx context.Context, askedAt time.Time) error {
	return s.visit(ctx, func(j *Journal) {
		if askedAt.After(j.ConfirmedAt) {
			j.ConfirmedAt = askedAt
		}
	})
}
