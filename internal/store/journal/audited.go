package journal

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// A journal knows whether the audit trail has all that it has to tell. Until then, the history reads the journal too,
// and the release's next run copies what is missing.

const auditedLabel = "audited"

// UnauditedSelector matches the journals that may have entries which the audit trail lacks.
const UnauditedSelector = "owner=" + ownerLabel + "," + auditedLabel + "!=true"

// AuditEntries tell of the run so far.
func (j *Journal) AuditEntries() []release.AuditEntry {
	return slices.Concat(j.Carried, j.State.AuditEntries(j.Refused...))
}

// entriesToCarry are those that must outlast the journal of a run which has ended with no record. A run that was
// refused at once, in a cluster with no trail, is not worth that.
func (j *Journal) entriesToCarry() []release.AuditEntry {
	const most = 500
	if j.IsAudited() {
		return nil
	}
	if j.State.Holds == 0 && j.State.Plan.Policy.AuditFor == 0 {
		return j.Carried
	}
	entries := j.AuditEntries()
	return entries[max(0, len(entries)-most):]
}

// IsAudited reports whether the audit trail has all of those.
func (j *Journal) IsAudited() bool { return j.Audited != "" && j.Audited == idOf(j.AuditEntries()) }

// NoteAudit records what has come of giving entries to the audit trail. failure is nil if it has taken them.
func (j *Journal) NoteAudit(given []release.AuditEntry, failure error) {
	if failure != nil {
		j.AuditFailure = text.Line(failure.Error(), 500)
	} else {
		j.Audited, j.AuditFailure = idOf(given), ""
	}
}

// NoteAudit writes that note, which takes no lease.
func (s *Store) NoteAudit(ctx context.Context, given []release.AuditEntry, failure error) error {
	return s.note(ctx, func(j *Journal) { j.NoteAudit(given, failure) })
}

func idOf(entries []release.AuditEntry) string {
	var ids []string
	for _, entry := range entries {
		ids = append(ids, entry.ID)
	}
	return manifest.Digest(ids)
}

// AuditWarning words a failure to write the audit trail.
func AuditWarning(why string) string {
	return "the audit trail lacks the latest entries of this run: " + why
}

func (j *Journal) auditWarnings() []string {
	if j.AuditFailure == "" {
		return nil
	}
	return []string{AuditWarning(j.AuditFailure) + "; the release's next run adds them"}
}
