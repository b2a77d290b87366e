package checkpoint

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/audit"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// A run's entries reach the audit trail before its first change, and then whenever it is saved. The journal says
// whether they have, so none is lost unnoticed.

func (r Run) trail() audit.Trail {
	state := r.State
	return audit.Trail{
		Cluster: r.Cluster, Namespace: state.Namespace, Release: state.Release, Keep: state.Plan.Policy.AuditFor,
	}
}

// AuditStart comes before the run's first change, which is not made if it fails. It also copies what earlier runs have
// left only in their journals, since this run may remove those. keep is as the policy has it now, so this is also when
// old entries are removed.
//
// A rollback of a failed run goes ahead in any case, and so does an uninstall in a namespace with no room for a Secret.
func (r Run) AuditStart(ctx context.Context, view View, keep time.Duration) error {
	if keep == 0 {
		return nil
	}
	r.State.Plan.Policy.AuditFor = keep
	lacking, err := r.unaudited(ctx, view)
	if err == nil {
		err = r.audit(ctx, lacking...)
	}
	if err == nil && r.State.RecordUID == "" {
		logs.Dropped(ctx, "removing old audit entries", r.trail().Expire(ctx)) // the next run in the namespace does it
	}
	if r.State.Plan.Recovers || journal.InRecord(r.State.Ref()) {
		return nil // its next save tries again, and reports a failure
	}
	return err
}

// unaudited lists the release's journals that have entries for the trail, which includes the run's own.
func (r Run) unaudited(ctx context.Context, view View) ([]*journal.Journal, error) {
	heads := view.Revisions.Journals
	journals := make([]*journal.Journal, len(heads))
	err := parallel.Each(heads, func(i int, head journal.Head) (err error) {
		if head.IsAudited || head.Run == r.State.ID {
			return nil
		}
		journals[i], err = head.Store(r.Cluster, r.State.Namespace).Read(ctx)
		if err != nil && !trouble.Classify(err).MayPass() { // one that is gone or damaged has nothing to tell
			logs.Dropped(ctx, "reading an earlier journal for the audit trail", err)
			return nil
		}
		return err
	})
	journals = append(journals, view.Journal)
	return slices.DeleteFunc(journals, func(j *journal.Journal) bool { return j == nil || j.IsAudited() }), err
}

// audit gives the trail the entries of some of the release's journals, and notes in each what has come of that.
func (r Run) audit(ctx context.Context, journals ...*journal.Journal) error {
	var entries []release.AuditEntry
	for _, j := range journals {
		entries = append(entries, j.AuditEntries()...)
	}
	if len(entries) == 0 {
		return nil
	}
	failure := r.trail().Append(ctx, entries...)
	err := parallel.Each(journals, func(_ int, j *journal.Journal) error {
		store := r.Journal.Store
		if j.State.ID != r.State.ID {
			store = journal.For(r.Cluster, j.State.Ref())
		}
		return store.NoteAudit(ctx, j.AuditEntries(), failure)
	})
	logs.Dropped(ctx, "noting what the audit trail has", err) // the entries are then given once more
	return failure
}

// auditSaved follows a save. It returns the warning for a failure, which the journal has too.
func (r Run) auditSaved(ctx context.Context, j *journal.Journal) (warnings []string) {
	if r.trail().Keep == 0 || j.IsAudited() {
		return nil
	}
	if err := r.audit(ctx, j); err != nil {
		return []string{journal.AuditWarning(text.Line(err.Error(), 500))}
	}
	return nil
}

// auditSuccess comes before the journal has that ending, since an uninstall's journal does not outlast it. It returns
// the entries that the trail has taken, and fails only for an error that may pass.
func (r Run) auditSuccess(ctx context.Context) (given []release.AuditEntry, _ error) {
	trail := r.trail()
	if trail.Keep == 0 {
		return nil, nil
	}
	entries := r.State.AuditEntries() // auditSaved adds any others that the journal has
	err := trail.Append(ctx, entries...)
	if err != nil {
		if trouble.Classify(err).MayPass() {
			return nil, err
		}
		return nil, nil // auditSaved reports it
	}
	return entries, nil
}
