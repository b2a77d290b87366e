package journal

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// A run that ends before it has a record, as at its approval gate, gives its number to the next one. That one's journal
// keeps what is to be said of it.

const mostReplaced = 10

// RowOf is a run's row in a list or a history.
func RowOf(status release.Status) release.Revision {
	row := release.Revision{
		Release:     status.Release,
		Namespace:   status.Namespace,
		Revision:    status.Revision,
		Phase:       status.Phase,
		OwnerLost:   status.OwnerLost,
		Chart:       status.Chart,
		ChartDigest: status.ChartDigest,
		UpdatedAt:   status.UpdatedAt,
		Cause:       status.Cause,
		Decisions:   status.Decisions,
		StartedBy:   status.StartedBy,
		CIURL:       status.CIURL,
		Replaced:    status.Replaced,
		Late:        status.Late,
		LeftOut:     status.LeftOut,

		StartedAt:       status.StartedAt,
		Operation:       status.Operation,
		Target:          status.Target,
		Reason:          status.Reason,
		ManagedBy:       status.ManagedBy,
		NotApprovableBy: status.Prospects.NotApprovableBy,
	}
	for _, hold := range status.Holds {
		hold.Events = nil
		hold.Logs = nil
		row.Holds = append(row.Holds, hold)
	}
	if status.Operation == release.Uninstall {
		row.Description = "Uninstall, which makes no revision"
	}
	return row
}

// inherit gives a new run what is to be kept of the journal that has its number.
func (j *Journal) inherit(ctx context.Context, cluster *kube.Cluster, x RevisionIndex) {
	ref := j.State.Ref()
	head, isCurrent := x.LastJournal()
	if !isCurrent || head.Revision != ref.Revision {
		return
	}
	ended, err := head.Store(cluster, ref.Namespace).Read(ctx)
	if err != nil {
		logs.Dropped(ctx, "reading an ended run's journal", err)
		return
	}
	j.Replaced, j.Carried = ended.Replaced, ended.entriesToCarry()
	status := ended.Status(cluster.Now())
	if len(status.Holds) == 0 && status.Phase != release.Aborted {
		return
	}
	row := RowOf(status)
	row.Description = status.Description
	row.Replaced = nil
	j.Replaced = append(ended.Replaced[max(0, len(ended.Replaced)+1-mostReplaced):], row)
}

// ReplacedWith finds the run that has had the hold, among those that this one has replaced.
func (j *Journal) ReplacedWith(hold string) (release.Revision, bool) {
	for _, row := range j.Replaced {
		if slices.ContainsFunc(row.Holds, func(past release.PastHold) bool { return past.ID == hold }) {
			return row, true
		}
	}
	return release.Revision{}, false
}
