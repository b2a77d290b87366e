// Package releases reads the status and the history of releases, from Helm's release Secrets and the runs' journals. It
// writes nothing, and starts no engine.
package releases

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/step/soak"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const reasonHelmPending = "HelmPending"

// Reader reads the releases of one cluster.
type Reader struct{ Runs runs.Controller }

// Status reads a release's status.
func (r Reader) Status(ctx context.Context, namespace, name string) (release.Status, error) {
	j, index, err := journal.Find(ctx, r.Runs.Cluster, namespace, name)
	if err != nil {
		return r.Runs.StatusFromTemporal(ctx, namespace, name, err)
	}
	status, err := r.statusIn(ctx, namespace, name, j, index)
	if err == nil {
		status.Live, status.Restorable = live(index, j), restorable(index)
		if to := status.Prospects.RollbackTo; to > 0 && !slices.Contains(status.Restorable, to) {
			status.Restorable = append(status.Restorable, to) // as for an uninstall, which has no record of its own
		}
		r.addFreezes(ctx, &status, index)
	}
	return status, err
}

// addFreezes shows the release's own freeze. For a run that has met freezes, it says whether any is still in force.
func (r Reader) addFreezes(ctx context.Context, status *release.Status, index journal.RevisionIndex) {
	if len(index.Freezes) > 0 {
		status.OwnFreeze = &index.Freezes[0]
	}
	if !words.IsFrozen(*status) {
		status.Freezes = index.Freezes
		return
	}
	inForce, err := clusterpolicy.LoadFreezes(ctx, r.Runs.Cluster, status.Namespace, index)
	switch {
	case err != nil:
		logs.Dropped(ctx, "reading the policy's freezes", err)
	case len(inForce) == 0:
		status.Prospects.FreezeIsOver = true
		status.Warnings = append(status.Warnings, "no freeze is in force any more, so a retry would continue the run")
	case run.DescribeFreezes(inForce) != status.Cause.Message:
		status.Warnings = append(status.Warnings, "by now, "+run.DescribeFreezes(inForce))
		status.Prospects.FreezeHasChanged = slices.ContainsFunc(inForce, func(now release.Freeze) bool {
			isIt := func(met release.Freeze) bool { return met.Title() == now.Title() }
			return !slices.ContainsFunc(status.Freezes, isIt)
		})
	}
}

// statusIn takes the release's current journal, which may be nil.
func (r Reader) statusIn(
	ctx context.Context, namespace, name string, j *journal.Journal, index journal.RevisionIndex,
) (release.Status, error) {
	switch {
	case j != nil:
		status := r.Runs.StatusOf(j)
		status.Now = soak.AwaitedNow(ctx, r.Runs.Cluster, j)
		if j.State.Phase == release.Succeeded && j.State.Operation != release.Uninstall {
			r.addHowItStands(ctx, &status, j.State.Options.Readiness, j.Sensitive)
		}
		return r.withMaskedNotes(ctx, status, j.Sensitive), nil
	case len(index.Records) == 0:
		return release.Status{}, journal.NoRelease(namespace, name)
	}
	content, err := r.readRecord(ctx, index.LastRecord())
	if err != nil {
		return release.Status{}, err
	}
	status := statusOfRecord(content)
	if content.Info.Status == record.Deployed {
		r.addHowItStands(ctx, &status, nil, nil)
	}
	return r.withMaskedNotes(ctx, status, nil), nil
}

// withMaskedNotes masks notes that no run has masked, such as those of a revision that Helm has made. They are left out
// if its record cannot be read.
func (r Reader) withMaskedNotes(ctx context.Context, status release.Status, sensitive []string) release.Status {
	if status.Notes != "" || status.UnmaskedNotes == "" {
		return status
	}
	records := r.records(status.Namespace, status.Release)
	content, err := records.Get(ctx, status.Revision)
	logs.Dropped(ctx, "reading a record, to mask its notes", err)
	if err == nil {
		status.Notes = records.Mask(ctx, sensitive, content).Apply(status.UnmaskedNotes)
	}
	return status
}

// addHowItStands looks at a deployed release's objects, since "deployed" tells only of the end of its run.
func (r Reader) addHowItStands(
	ctx context.Context, status *release.Status, own []release.ReadinessRule, sensitive []string,
) {
	ctx, cancel := context.WithTimeout(ctx, soak.LookTimeout)
	defer cancel()
	of := run.Ref{Release: status.Release, Namespace: status.Namespace, Revision: status.Revision}
	deployed, err := soak.ReadDeployed(ctx, r.Runs.Cluster, of, own, sensitive)
	if err == nil {
		status.Now, err = deployed.Waiter.Deployed(ctx, deployed.Targets)
	}
	if err != nil {
		why := deployed.Waiter.Mask.Line(trouble.Classify(err).Message, 300)
		status.Warnings = append(status.Warnings, "the current state of its objects could not be read: "+why)
	}
}

func (r Reader) readRecord(ctx context.Context, head record.Head) (*record.Release, error) {
	return r.records(head.Namespace, head.Release).Get(ctx, head.Revision)
}

// StatusAt reads the status of any revision that is kept.
func (r Reader) StatusAt(ctx context.Context, namespace, name string, revision int) (release.Status, error) {
	index, revisions, err := r.readAll(ctx, namespace, name)
	if err != nil {
		return release.Status{}, err
	}
	found := revisions[revision]
	asPast := func(status release.Status) release.Status {
		status.IsPast, status.Restorable = true, restorable(index)
		status.Live = live(index, revisions[index.LastRecord().Revision].journal)
		return status
	}
	switch j := found.journal; {
	case revision == slices.Max(slices.Collect(maps.Keys(revisions))) && !numberWasTakenOver(found, index):
		return r.Status(ctx, namespace, name)
	case j != nil && !numberWasReused(j, index.Record(revision)):
		return asPast(r.withMaskedNotes(ctx, r.statusOfJournal(j, index), j.Sensitive)), nil
	case found.record != nil:
		return asPast(r.withMaskedNotes(ctx, statusOfRecord(found.record), nil)), nil
	case found.damage != nil:
		return release.Status{}, found.damage
	default:
		return release.Status{}, noRevision(name, revision)
	}
}

// numberWasTakenOver reports whether the newest journal is of a run that Helm has overtaken, and has no record.
func numberWasTakenOver(newest stored, index journal.RevisionIndex) bool {
	return newest.record == nil && newest.journal != nil && !index.AgreesWith(newest.journal)
}

func noRevision(name string, revision int) error {
	return trouble.Bad("%s has no revision %d; belay history lists those that are kept", name, revision)
}

// statusOfRecord is the status of a revision that Belay did not make.
func statusOfRecord(content *record.Release) release.Status {
	info := content.Info
	status := release.Status{
		Release:       content.Name,
		Namespace:     content.Namespace,
		Revision:      content.Version,
		Chart:         text.Line(record.Chart(content), 200),
		Phase:         release.Succeeded,
		UpdatedAt:     info.LastDeployed.UTC(),
		Description:   text.Line(info.Description, 2000),
		UnmaskedNotes: text.Clean(info.Notes),
		// In JSON, these are empty lists and not null.
		Late:      []string{},
		Steps:     []release.Step{},
		Events:    []release.Event{},
		Decisions: []release.Decision{},
	}
	message := text.Line(fmt.Sprintf("revision %d is %s, outside Belay, since %s: %s",
		content.Version, info.Status, status.UpdatedAt.Format(time.RFC3339), info.Description), 1000)
	switch {
	case info.Status == record.Failed:
		status.Phase = release.Aborted
		status.Cause = &release.Cause{Reason: run.ReasonHelmFailed, Message: message}
	case info.Status.IsPending(), info.Status == record.Uninstalling:
		status.Phase = release.Running
		status.Cause = &release.Cause{
			Reason:  reasonHelmPending,
			Message: message,
			Hint:    "if that Helm process has died, take over with: belay upgrade --supersede",
		}
	case info.Status == record.Uninstalled:
		status.Operation = release.Uninstall
	}
	return status
}

// withRecord adds what Helm's record says of the revision.
func withRecord(row release.Revision, content *record.Release) release.Revision {
	row.HelmStatus = content.Info.Status.String()
	row.Description = text.Line(content.Info.Description, 500)
	return row
}

func unreadable(err error) *release.Cause {
	return &release.Cause{Reason: "Unreadable", Message: text.Line(err.Error(), 1000)}
}
