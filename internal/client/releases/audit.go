package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/audit"
	"github.com/belay/belay/internal/store/freeze"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Audit lists what was done to releases, oldest first. It joins the audit trail with what only journals, freezes and
// Helm's own records tell, so it also works in a cluster that keeps no trail. Beside an error for Secrets that cannot
// be read, it returns all else.
func (r Reader) Audit(ctx context.Context, query release.AuditQuery) ([]release.AuditEntry, error) {
	var trail, journals, freezes []core.Secret
	var records []meta.PartialObjectMetadata
	var ofRelease string
	if query.Release != "" {
		ofRelease = ",name=" + query.Release
	}
	list := func(selector string, into *[]core.Secret) func() error {
		return func() (err error) {
			*into, err = r.Runs.Cluster.ListSecrets(ctx, query.Namespace, selector+ofRelease)
			return err
		}
	}
	// The journals come first, since one that is marked as audited meanwhile is in the trail by then.
	err := parallel.Do(
		func() error {
			return cmp.Or(list(journal.UnauditedSelector, &journals)(), list(audit.Selector(query.Since), &trail)())
		},
		list("owner="+freeze.Owner, &freezes),
		func() (err error) {
			records, err = r.Runs.Cluster.SecretMetadata(ctx, query.Namespace, "owner=helm"+ofRelease)
			return err
		})
	if err != nil {
		return nil, fmt.Errorf("reading the history: %w", err)
	}
	entries, unreadErr := entriesIn(slices.Concat(trail, journals, freezes), query)
	ofHelm, helmErr := r.helmsEntries(ctx, madeByHelm(records, entries, query.Since), query)
	entries = slices.DeleteFunc(append(entries, ofHelm...), func(entry release.AuditEntry) bool {
		return entry.At.Before(query.Since)
	})
	return inOrder(entries), errors.Join(unreadErr, helmErr)
}

// entriesIn reads segments of the trail, journals and freezes. It continues past one that is damaged.
func entriesIn(secrets []core.Secret, query release.AuditQuery) ([]release.AuditEntry, error) {
	each := make([][]release.AuditEntry, len(secrets))
	err := parallel.Each(secrets, func(i int, secret core.Secret) (err error) {
		switch {
		case audit.Is(secret.ObjectMeta):
			each[i], err = audit.Decode(&secret)
		case freeze.Is(secret.ObjectMeta):
			set := freeze.Of(secret.ObjectMeta)
			each[i] = []release.AuditEntry{freeze.AuditEntry(secret.Namespace, secret.Labels["name"], set)}
		default:
			var j *journal.Journal
			if j, err = journal.Decode(&secret); err == nil {
				each[i] = j.AuditEntries()
			}
		}
		return unlessOverlooked(err, secret.Namespace, query)
	})
	return slices.Concat(each...), err
}

func unlessOverlooked(damage error, namespace string, query release.AuditQuery) error {
	if damage != nil && query.Overlooks != nil && query.Overlooks(namespace) {
		return nil
	}
	return damage
}

// inOrder sorts by time. Of an entry that is there twice, it keeps the first.
func inOrder(entries []release.AuditEntry) []release.AuditEntry {
	type key struct{ namespace, name, id string }
	seen := make(map[key]bool, len(entries))
	var order []int
	for i, entry := range entries {
		if k := (key{entry.Namespace, entry.Release, entry.ID}); !seen[k] {
			seen[k] = true
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(entries[a].At.Compare(entries[b].At), a-b) })
	sorted := make([]release.AuditEntry, len(order))
	for to, from := range order {
		sorted[to] = entries[from]
	}
	return sorted
}

// madeByHelm picks the records from that time on that no run has made. Helm drops a run's mark from a record that it
// supersedes, and then only the entries tell.
func madeByHelm(records []meta.PartialObjectMetadata, entries []release.AuditEntry, since time.Time) []record.Head {
	ofRuns := map[string]bool{}
	for _, entry := range entries {
		ofRuns[entry.RecordUID] = true
	}
	var heads []record.Head
	for _, secret := range records {
		head := record.HeadOf(secret.ObjectMeta)
		if head.Run == "" && !ofRuns[string(head.UID)] && !head.Created.Before(since) {
			heads = append(heads, head)
		}
	}
	return heads
}

// helmsEntries tell of revisions that have bypassed Belay. Helm does not record who has made them.
func (r Reader) helmsEntries(
	ctx context.Context, heads []record.Head, query release.AuditQuery,
) ([]release.AuditEntry, error) {
	entries := make([]release.AuditEntry, len(heads))
	err := parallel.Each(heads, func(i int, head record.Head) error {
		entry := &entries[i]
		*entry = release.AuditEntry{
			At: head.Created.UTC(), Namespace: head.Namespace, Release: head.Release, Revision: head.Revision,
			Action: string(release.Upgrade), Result: string(release.Succeeded), By: "unknown", Source: "Helm",
			ID: string(head.UID), RecordUID: string(head.UID),
		}
		switch {
		case head.Status == record.Failed:
			entry.Result, entry.Detail = string(release.Aborted), run.ReasonHelmFailed
		case head.Status.IsPending():
			entry.Result = release.AuditStarted
		}
		content, err := r.readRecord(ctx, head)
		if err != nil {
			return unlessOverlooked(kube.IgnoreNotFound(err), head.Namespace, query)
		}
		entry.Chart = text.Line(record.Chart(content), 200)
		if target := record.RolledBackTo(content); target > 0 {
			entry.Action, entry.Detail = string(release.Rollback), fmt.Sprint("to revision ", target)
		} else if head.Revision == 1 {
			entry.Action = string(release.Install)
		}
		return nil
	})
	return entries, err
}
