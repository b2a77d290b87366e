package releases

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Diff says what has changed between two revisions. A zero to means the latest, and a zero from the one before to.
func (r Reader) Diff(ctx context.Context, namespace, name string, from, to int) (release.Diff, error) {
	index, revisions, err := r.readAll(ctx, namespace, name)
	if err != nil {
		return release.Diff{}, err
	}
	last := index.LastRecord().Revision
	result := release.Diff{Release: name, Namespace: namespace, Changes: []release.Change{}}
	meansTheNext := cmp.Or(from, last) == last && cmp.Or(to, last+1) == last+1
	if planned := plannedAtGate(revisions[last+1].journal); planned != nil && meansTheNext {
		result.From = last
		result.To = last + 1
		result.Changes = planned
		return result, nil
	}
	result.To = cmp.Or(to, last)
	result.From = cmp.Or(from, revisionBefore(index, result.To))
	before, err := contentsAt(revisions, name, result.From)
	if err != nil {
		return result, err
	}
	after, err := contentsAt(revisions, name, max(result.To, 1))
	if err != nil {
		return result, err
	}
	mask := maskOf(ctx, r.records(namespace, name), revisions, result.From, max(result.To, 1))
	for _, pair := range slices.Concat(
		diff.Changed(before.Hooks, after.Hooks, namespace), diff.Changed(before.Objects, after.Objects, namespace),
	) {
		change := pair.Change(namespace)
		change.Diff = pair.Unified(mask)
		if result.From == revisionBefore(index, result.To) {
			change.NoEffect = noEffect(change, pair.Before.Object, revisions[result.To].journal)
		}
		result.Changes = append(result.Changes, change)
	}
	return result, nil
}

// noEffect says why a revision's run has not made a change that its record shows. made is nil for one of Helm's.
func noEffect(change release.Change, before manifest.Object, made *journal.Journal) string {
	isDeletion := change.Action == release.Delete && change.Hook == ""
	switch {
	case isDeletion && manifest.Kept(before):
		return "kept by its resource policy"
	case made == nil:
		return ""
	}
	for _, omission := range made.State.Omissions() {
		kind := made.State.Step(omission.Step).Kind
		isAboutIt := omission.Object == change.Object || isDeletion && kind == run.KindPrune && omission.Object == ""
		if isAboutIt && kind != run.KindWait {
			return omission.Detail
		}
	}
	if prune := made.State.Step("prune"); isDeletion && prune != nil && prune.Attempts == 0 {
		return "not deleted"
	}
	return ""
}

// plannedAtGate is the changes of a run that awaits approval, and so has no record yet. It is nil for any other.
func plannedAtGate(j *journal.Journal) []release.Change {
	if j == nil || j.State.Phase != release.AwaitingApproval || j.State.RecordUID != "" {
		return nil
	}
	return append([]release.Change{}, j.Changes[j.State.Plan.Fingerprint]...)
}

func revisionBefore(index journal.RevisionIndex, revision int) (before int) {
	for _, head := range index.Records {
		if head.Revision < revision {
			before = head.Revision
		}
	}
	return before
}

// contentsAt reads a revision's record. Revision zero is empty.
func contentsAt(revisions map[int]stored, name string, revision int) (diff.Contents, error) {
	found := revisions[revision]
	if found.record == nil && revision != 0 {
		return diff.Contents{}, cmp.Or(found.damage, noRevision(name, revision))
	}
	contents, err := diff.ContentsOf(found.record)
	if err != nil {
		return contents, fmt.Errorf("reading revision %d: %w", revision, err)
	}
	return contents, nil
}

// maskOf hides the secrets of the revisions with those numbers, and the sensitive values of all that are kept.
func maskOf(ctx context.Context, records record.Store, revisions map[int]stored, numbers ...int) text.Mask {
	var sensitive []string
	var contents []*record.Release
	for number, revision := range revisions {
		if revision.journal != nil {
			sensitive = append(sensitive, revision.journal.Sensitive...)
		}
		if slices.Contains(numbers, number) {
			contents = append(contents, revision.record)
		}
	}
	return records.Mask(ctx, sensitive, contents...)
}

func (r Reader) records(namespace, name string) record.Store {
	return record.Store{Cluster: r.Runs.Cluster, Namespace: namespace, Release: name}
}
