package releases

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// archivedRows has a row for each run in the audit trail that has made a revision or removed the release, and of which
// nothing else is kept. It takes the entries in order.
func archivedRows(entries []release.AuditEntry, index journal.RevisionIndex) (rows []release.Revision) {
	var runs []string
	byRun := map[string][]release.AuditEntry{}
	for _, entry := range entries {
		if entry.Run != "" && byRun[entry.Run] == nil {
			runs = append(runs, entry.Run)
		}
		byRun[entry.Run] = append(byRun[entry.Run], entry)
	}
	for _, id := range runs {
		row, recordUID := archivedRow(byRun[id])
		isKept := slices.ContainsFunc(index.Journals, func(head journal.Head) bool { return head.Run == id }) ||
			slices.ContainsFunc(index.Records, func(head record.Head) bool { return string(head.UID) == recordUID })
		if !isKept && (recordUID != "" || row.Phase == release.Succeeded) {
			rows = append(rows, row)
		}
	}
	return rows
}

func archivedRow(entries []release.AuditEntry) (row release.Revision, recordUID string) {
	// A run that has no ending was overtaken while it was on hold.
	row = release.Revision{Archived: true, Phase: release.Superseded, Decisions: []release.Decision{}}
	for _, entry := range entries {
		row.Release, row.Namespace, row.Revision = entry.Release, entry.Namespace, entry.Revision
		row.UpdatedAt, row.Chart, row.ChartDigest, row.CIURL = entry.At, entry.Chart, entry.ChartDigest, entry.CIURL
		recordUID = cmp.Or(entry.RecordUID, recordUID)
		if !run.IsStartOrEnd(entry) {
			row.Decisions = append(row.Decisions, decisionIn(entry))
			continue
		}
		row.StartedBy = entry.By
		row.Description = strings.TrimSuffix(strings.TrimSpace(entry.Action+" "+entry.Detail)+": "+entry.Reason, ": ")
		if entry.Result != release.AuditStarted {
			row.Phase = release.Phase(entry.Result)
		}
	}
	return row, recordUID
}

func decisionIn(entry release.AuditEntry) release.Decision {
	decision := release.Decision{
		Action: release.Action(entry.Action), By: entry.By, Claimed: entry.Claimed, At: entry.At, Reason: entry.Reason,
	}
	if entry.Result == string(release.Refused) {
		decision.Refused = "the audit trail does not say why"
	}
	return decision
}
