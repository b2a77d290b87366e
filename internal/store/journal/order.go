package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/release"
)

// Runs that wait for a release keep their order by the times at which they were asked for. There is no queue: an older
// one that finds a newer one's journal gives up.

// ErrOutdated means that a run was not started, since one that was asked for later has come first.
var ErrOutdated = errors.New("a newer run has come first")

func (j *Journal) lastAskedAt() time.Time {
	if j.ConfirmedAt.After(j.State.AskedAt) {
		return j.ConfirmedAt
	}
	return j.State.AskedAt
}

// CheckNoneNewer fails with ErrOutdated if the release has had a run that was asked for after that time.
// A zero time yields to none.
func (x RevisionIndex) CheckNoneNewer(askedAt time.Time) error {
	for _, head := range x.Journals {
		if !askedAt.IsZero() && head.askedAt.After(askedAt) && head.Phase != release.Refused {
			return fmt.Errorf("%w: revision %d was asked for at %s, while this command was waiting. "+
				"Nothing was changed, since an older input never replaces a newer one",
				ErrOutdated, head.Revision, head.askedAt.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// Confirm notes that a command which was given at that time has found nothing to change, so that no older one does.
func (s *Store) Confirm(ctx context.Context, askedAt time.Time) error {
	_, err := s.swap(ctx, visitorManager, func(j *Journal) error {
		if askedAt.After(j.ConfirmedAt) {
			j.ConfirmedAt = askedAt
		}
		return nil
	})
	return err
}
