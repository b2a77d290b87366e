package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// These pages are too slow to be a part of a release's own. The script puts them there once they have come.

type diffPage struct {
	At place
	release.Diff
}

func showDiff(v *visit) error {
	diff, _, err := readAsEither(v, func(client *starter.Client) (release.Diff, error) {
		return client.Diff(v.ctx, v.Namespace, v.Name, v.number("from"), v.number("to"))
	})
	if err != nil {
		return err
	}
	v.render(http.StatusOK, "diff", v.Name+": changes", diffPage{v.place, diff})
	return nil
}

type driftPage struct {
	At place
	release.Drift
}

// showDrift never uses the console's own account, since a record can name any object.
func showDrift(v *visit) error {
	client, err := v.releases()
	if err != nil {
		return err
	}
	drift, err := client.Drift(v.ctx, v.Namespace, v.Name)
	if err != nil {
		return err
	}
	v.render(http.StatusOK, "drift", v.Name+": drift", driftPage{v.place, drift})
	return nil
}

type historyPage struct {
	At place
	// Revisions are newest first.
	Revisions []historyRow
}

type historyRow struct {
	release.Revision
	IsLive bool
	// Restore is the address of the question whether to roll back to it, if the visitor can.
	Restore string
}

func (v *visit) history() ([]release.Revision, error) {
	history, _, err := readAsEither(v, func(client *starter.Client) ([]release.Revision, error) {
		return client.History(v.ctx, v.Namespace, v.Name)
	})
	return history, err
}

func showHistory(v *visit) error {
	readHistory := parallel.Begin(v.history)
	of, err := v.readStatus(0)
	history, historyErr := readHistory()
	if err := cmp.Or(err, historyErr); err != nil {
		return err
	}
	offers, err := of.offers()
	if err != nil {
		return err
	}
	mayRollBack := slices.ContainsFunc(offers, func(one offer) bool {
		return one.Action == release.ActionRollback && one.withheld == nil
	})
	page := historyPage{At: v.place}
	for _, revision := range slices.Backward(history) {
		row := historyRow{Revision: revision}
		row.IsLive = slices.ContainsFunc(of.status.Live, func(p release.Presence) bool {
			return p.Revision == revision.Revision
		})
		if mayRollBack && slices.Contains(of.status.Restorable, revision.Revision) {
			asked := of.seen()
			asked.Key, asked.To = string(release.ActionRollback), revision.Revision
			row.Restore = asked.questionURL(v.place, "")
		}
		page.Revisions = append(page.Revisions, row)
	}
	v.render(http.StatusOK, "history", v.Name+": revisions", page)
	return nil
}

type timelinePage struct {
	At       place
	Timeline []day
}

func (v *visit) trail() ([]release.AuditEntry, error) {
	trail, _, err := readAsEither(v, func(client *starter.Client) ([]release.AuditEntry, error) {
		return client.Audit(v.ctx, release.AuditQuery{Namespace: v.Namespace, Release: v.Name})
	})
	if len(trail) > 0 { // the revisions name what is damaged
		logs.Dropped(v.ctx, "reading an audit trail", err)
		return trail, nil
	}
	return nil, err
}

func showTimeline(v *visit) error {
	readHistory, readTrail := parallel.Begin(v.history), parallel.Begin(v.trail)
	of, err := v.readStatus(0)
	history, historyErr := readHistory()
	trail, trailErr := readTrail()
	if err := cmp.Or(err, historyErr, trailErr); err != nil {
		return err
	}
	for i, row := range history {
		if row.Revision == of.status.Revision && !row.StartedAt.IsZero() && row.StartedAt.Equal(of.status.StartedAt) {
			history[i] = rowWithEvidence(of.status)
		}
	}
	page := timelinePage{At: v.place, Timeline: byDay(releaseEntries(v.place, history, trail))}
	v.render(http.StatusOK, "timeline", v.Name+": timeline", page)
	return nil
}
