// Package newrun opens a run: it locks the release with a journal, and uploads the run's input.
// Every run begins here, whether a command, the SDK, a fleet or a workflow asks for it.
package newrun

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// UploadPatience bounds the upload of a run's input.
const UploadPatience = time.Minute

// ErrPostRenderer refuses a post-renderer that would run on a worker.
var ErrPostRenderer = trouble.Bad("a worker runs no plugin that a run's input names; render with the post-renderer first, and install the YAML")

// Request is a run to open.
type Request struct {
	// ID is the run's. Opening the same order again finds its journal.
	ID   string
	Spec release.Spec
	// Input is empty for a rollback and an uninstall.
	Input bundle.Packed
	// By is who asks, and Confirmed is set if the cluster has confirmed that name.
	By        string
	Confirmed bool
	// Fleet and Fixes are set for a member of a fleet.
	Fleet *run.Membership
	Fixes []fleet.Fix
}

// Open opens the run, given a recent look at its release. A release that has an open run gives a journal.BusyError.
// Once the release is locked, begin is called beside the upload. If either fails, the lock is given up.
func Open(ctx context.Context, cluster *kube.Cluster, shelf journal.RevisionIndex, order Request, begin func(context.Context, *journal.Journal) error) error {
	var newest, opened *journal.Journal
	err := patiently(func() (err error) {
		if order.Spec.Operation == release.Rollback {
			if newest, err = shelf.Current(ctx, cluster, order.Spec.Namespace, order.Spec.Release); err != nil {
				return err
			}
		}
		opened, err = journal.Open(ctx, cluster, shelf, order.draft(newest, time.Now().UTC()))
		return err
	})
	if err != nil {
		return err
	}
	// A cancellation must not leave the release locked and its run half started.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), UploadPatience)
	defer cancel()
	upload := func() error { return bundle.Store{Cluster: cluster, State: opened.State}.Put(ctx, order.Input) }
	err = parallel.Do(
		func() error { return begin(ctx, opened) },
		func() error { return patiently(upload) })
	if err != nil {
		_ = journal.For(cluster, opened.State).Delete(ctx) // failing that, the run shows as "owner lost"
	}
	return err
}

// draft is the run's first journal. newest is the journal of the release's latest run, which only a rollback needs.
func (o Request) draft(newest *journal.Journal, now time.Time) journal.Journal {
	j := journal.Journal{State: run.New(o.ID, o.Spec, text.Line(o.By, 200), now), Notify: o.Spec.Notify, Fixes: o.Fixes}
	j.State.Input, j.State.Fleet = o.Input.Digest, o.Fleet
	var recorded string
	if newest != nil {
		if decision, rolledBack := newest.State.RolledBackBy(); rolledBack {
			j.State.FollowUp(newest.State, o.Spec.Limits)
			j.Notify, recorded = cmp.Or(j.Notify, newest.Notify), decision.Reason
		}
	}
	asked := run.Command{Action: release.ActionRollback, Answer: release.Answer{By: o.By, Reason: o.Spec.Reason}, Confirmed: o.Confirmed}
	if reason := asked.Decision(nil, now).Reason; o.Spec.Operation == release.Rollback && reason != "" && reason != recorded {
		j.State.Record(asked, nil, now)
	}
	return j
}

// patiently repeats an idempotent write that the cluster did not answer, since it may have landed.
func patiently(write func() error) error {
	var last error
	_ = wait.ExponentialBackoff(wait.Backoff{Steps: 4, Duration: 200 * time.Millisecond, Factor: 2}, func() (bool, error) {
		last = write()
		return last == nil || !trouble.Classify(last).MayPass(), nil
	})
	return last
}
