package releases

import (
	"cmp"
	"context"
	"maps"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

type releaseKey struct{ namespace, name string }

func compareKeys(a, b releaseKey) int {
	return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
}

// Rows keeps the rows of releases that rest, by the versions of their current Secrets, so that a list which is asked
// for again reads only what has changed.
type Rows = lru.Cache[string, release.Revision]

// NewRows has room for a large cluster's.
func NewRows() *Rows {
	rows, _ := lru.New[string, release.Revision](10_000) // it fails only for a size below one
	return rows
}

// List lists the newest revision of each release in a namespace, or in all if that is empty.
func (r Reader) List(ctx context.Context, namespace string, known *Rows) ([]release.Revision, error) {
	heads, err := r.headsToList(ctx, namespace, known)
	if err != nil {
		return nil, err
	}
	keys := slices.SortedFunc(maps.Keys(heads), compareKeys)
	rows := make([]release.Revision, len(keys))
	err = parallel.Each(keys, func(i int, key releaseKey) error {
		version := versionOf(heads[key])
		if row, isKnown := known.Get(version); isKnown {
			rows[i] = row
			return nil
		}
		var index journal.RevisionIndex
		for _, head := range heads[key] {
			index.Add(head)
		}
		row, err := r.listRow(ctx, key, index)
		if err == nil && !row.Phase.Moving() && version != "" {
			known.Add(version, row)
		}
		if kube.IgnoreNotFound(err) != nil { // one release that cannot be read must not hide the others
			row = release.Revision{Namespace: key.namespace, Release: key.name, Cause: unreadable(err)}
			row.Attention = row.Cause.Message
			row.Revision = index.LastRecord().Revision
		}
		rows[i] = row
		return nil
	})
	return slices.DeleteFunc(rows, func(row release.Revision) bool { return row.Release == "" }), err
}

// listRow is the zero Revision for a release that is not installed, and has no open run.
func (r Reader) listRow(ctx context.Context, key releaseKey, index journal.RevisionIndex) (release.Revision, error) {
	j, err := index.ReadCurrent(ctx, r.Runs.Cluster, key.namespace)
	if err != nil {
		return release.Revision{}, err
	}
	last := index.LastRecord()
	hasOpenRun := j != nil && !j.State.Phase.Ended()
	if !hasOpenRun && !last.IsInstalled() {
		return release.Revision{}, nil
	}
	// A run that has ended with no record of its own, or an uninstall that has deleted nothing, leaves all as it was.
	if !hasOpenRun && j != nil &&
		(j.State.RecordUID == "" || j.State.Revision > last.Revision && last.Status == record.Deployed) {
		index.Journals = index.Journals[:len(index.Journals)-1]
		return r.listRow(ctx, key, index)
	}

	var row release.Revision
	if j != nil {
		row = journal.RowOf(r.Runs.StatusOf(j))
		if last.Revision == j.State.Revision {
			row.HelmStatus = last.Status.String()
		}
	} else {
		content, err := r.readRecord(ctx, last)
		if err != nil {
			return release.Revision{}, err
		}
		row = withRecord(journal.RowOf(statusOfRecord(content)), content)
	}
	row.Live = inBrief(live(index, j))
	row.Attention = attention(row)
	row.Freezes = index.Freezes
	return row, nil
}

// attention says why a release needs a person, or is empty.
func attention(row release.Revision) string {
	var leftOut []string
	for _, omission := range row.LeftOut {
		leftOut = append(leftOut, omission.String())
	}
	switch {
	case row.OwnerLost:
		return "the Belay process that was running it has died"
	case row.Phase.Held(), row.Cause != nil && row.Cause.Reason == reasonHelmPending:
		return row.Cause.Message
	case row.Phase.Moving():
		return ""
	case row.Phase != release.Succeeded && row.Cause != nil:
		return "it was left unfinished: " + row.Cause.Message
	case row.Phase != release.Succeeded:
		return "it was left unfinished"
	case len(row.Late) > 0:
		return "not ready in time: " + text.List(row.Late, 3)
	case len(leftOut) > 0:
		return "skipped: " + text.List(leftOut, 3)
	default:
		return ""
	}
}
