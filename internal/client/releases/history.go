package releases

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/store/audit"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// stored is what the cluster has of one revision. Either part may be nil, and damage says why one could not be read.
type stored struct {
	record  *record.Release
	journal *journal.Journal
	damage  error
}

// History lists a release's revisions, oldest first, with their decisions.
func (r Reader) History(ctx context.Context, namespace, name string) ([]release.Revision, error) {
	index, revisions, err := r.readAll(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	return r.historyRows(namespace, name, index, revisions), nil
}

func (r Reader) historyRows(
	namespace, name string, index journal.RevisionIndex, revisions map[int]stored,
) (history []release.Revision) {
	for _, number := range slices.Sorted(maps.Keys(revisions)) {
		row := r.historyRow(revisions[number], index, number)
		row.Release = name
		row.Namespace = namespace
		history = append(history, row)
	}
	return history
}

// WholeHistory puts the revisions that only the audit trail still has before those of History.
func (r Reader) WholeHistory(ctx context.Context, namespace, name string) ([]release.Revision, error) {
	secrets, err := r.secretsOf(ctx, namespace, name, "owner in ("+journal.Owners+","+audit.Owner+")")
	if err != nil {
		return nil, err
	}
	index, revisions := decodeAll(secrets)
	trail := slices.DeleteFunc(secrets, func(s core.Secret) bool { return !audit.Is(s.ObjectMeta) })
	entries, err := entriesIn(trail, release.AuditQuery{})
	history := append(archivedRows(inOrder(entries), index), r.historyRows(namespace, name, index, revisions)...)
	if len(history) == 0 && err == nil {
		err = journal.NoRelease(namespace, name)
	}
	return history, err
}

func (r Reader) secretsOf(ctx context.Context, namespace, name, selector string) ([]core.Secret, error) {
	secrets, err := r.Runs.Cluster.ListSecrets(ctx, namespace, selector+",name="+name)
	if err != nil {
		return nil, fmt.Errorf("reading the history of %s: %w", name, err)
	}
	return secrets, nil
}

// readAll reads all of a release's records and journals, in one request.
func (r Reader) readAll(ctx context.Context, namespace, name string) (journal.RevisionIndex, map[int]stored, error) {
	secrets, err := r.secretsOf(ctx, namespace, name, journal.Selector)
	index, revisions := decodeAll(secrets)
	if err == nil && len(revisions) == 0 {
		err = journal.NoRelease(namespace, name)
	}
	return index, revisions, err
}

// decodeAll continues past a damaged Secret, which spoils only its own revision.
func decodeAll(secrets []core.Secret) (journal.RevisionIndex, map[int]stored) {
	var index journal.RevisionIndex
	revisions := map[int]stored{}
	for _, secret := range secrets {
		index.Add(secret.ObjectMeta)
		if journal.HasJournal(secret.ObjectMeta) {
			number := journal.HeadOf(secret.ObjectMeta).Revision
			revision := revisions[number]
			j, err := journal.Decode(&secret)
			revision.journal = j
			revision.damage = errors.Join(revision.damage, err)
			revisions[number] = revision
		}
		if journal.IsRecord(secret.ObjectMeta) {
			number := record.HeadOf(secret.ObjectMeta).Revision
			revision := revisions[number]
			content, err := record.Decode(&secret)
			revision.record = content
			revision.damage = errors.Join(revision.damage, err)
			revisions[number] = revision
		}
	}
	return index, revisions
}

func (r Reader) historyRow(revision stored, index journal.RevisionIndex, number int) release.Revision {
	head := index.Record(number)
	row := release.Revision{Revision: number, UpdatedAt: head.Modified, Decisions: []release.Decision{}}
	switch j := revision.journal; {
	case j != nil && !numberWasReused(j, head):
		row = journal.RowOf(r.statusOfJournal(j, index))
	case revision.record != nil:
		row = journal.RowOf(statusOfRecord(revision.record))
	}
	if revision.record != nil {
		row = withRecord(row, revision.record)
	}
	if revision.damage != nil {
		row.HelmStatus = head.Status.String()
		row.Cause = unreadable(revision.damage)
		row.Description = row.Cause.Message
	}
	return row
}

// statusOfJournal allows for a run that Helm has overtaken, and that has not found that out.
func (r Reader) statusOfJournal(j *journal.Journal, index journal.RevisionIndex) release.Status {
	if !j.State.Phase.Ended() && !index.AgreesWith(j) {
		j.State.Overtake(index.CheckNotOvertaken(j.State.Ref()).Error())
	}
	return r.Runs.StatusOf(j)
}

// numberWasReused reports whether Helm has since used the number of a run that wrote no record.
func numberWasReused(j *journal.Journal, head record.Head) bool {
	return head.Exists() && head.Run != j.State.ID && string(head.UID) != j.State.RecordUID
}
