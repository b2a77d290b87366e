package set

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/proposal"
)

// An older input never replaces a newer one. Each command leaves the time at which it began in the journal or the
// proposal of each release that it reaches, and one that finds a later time there gives that release up.

func (s *Set) isNewer(p *proposal.Proposal) bool {
	return p != nil && p.AskedAt.After(s.runs.Cluster.SharedTime(s.askedAt))
}

// checkNewest fails if a command that began after this one has acted on the release, or has proposed another file.
func (s *Set) checkNewest(m *member, index journal.RevisionIndex) error {
	if s.termsFor(m).isOtherFile && s.isNewer(m.proposal) {
		return fmt.Errorf("%w: %s has planned another file after this command began", journal.ErrOutdated,
			m.proposal.Authors[0].Name)
	}
	return index.CheckNoneNewer(journal.Turn{AskedAt: s.runs.Cluster.SharedTime(s.askedAt), PassesOpenRun: true})
}

// checkAsFound is asked once the release is locked. Two commands with the same files must not both deploy them.
func (t *turn) checkAsFound(ctx context.Context) error {
	index, err := journal.ListRevisions(ctx, t.runs.Cluster, t.file.Namespace, t.file.Name)
	switch {
	case err != nil:
		return err
	case index.LastRecord().UID != t.found.Index.LastRecord().UID:
		return errOvertaken
	default:
		return t.checkNewest(t.member, index)
	}
}

// asNewest decides on the open run, unless a newer command has. It keeps older commands from doing so afterwards.
func (t *turn) asNewest(ctx context.Context, decide func() error) error {
	if err := t.checkNewest(t.member, t.found.Index); err != nil {
		return err
	}
	if err := t.confirm(ctx); err != nil {
		return err
	}
	return decide()
}

// confirm notes in the newest journal when this command began. An approval is no new input, and so notes nothing.
func (t *turn) confirm(ctx context.Context) error {
	if t.found.Journal == nil || t.isApproving {
		return nil
	}
	store := journal.For(t.runs.Cluster, t.found.Journal.State.Ref())
	err := store.Confirm(ctx, t.runs.Cluster.SharedTime(t.askedAt))
	if errors.Is(err, journal.ErrGone) {
		return errOvertaken
	}
	return err
}
