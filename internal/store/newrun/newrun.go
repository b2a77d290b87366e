// Package newrun begins a run. It locks the release by creating a journal, and uploads the run's source and values.
// Every run begins here, whether a command, the SDK, a fleet or a workflow asks for it.
package newrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// UploadTimeout bounds the upload of a run's input.
const UploadTimeout = time.Minute

// ErrPostRenderer refuses a post-renderer that would run on a worker.
var ErrPostRenderer = trouble.Bad(
	"a worker runs no plugin that a run's input names; render with the post-renderer first, and install the YAML")

// Request is a run to open.
type Request struct {
	// ID is the run's. Opening the same request again finds its journal.
	ID   string
	Spec release.Spec
	// Input is empty for a rollback and an uninstall.
	Input bundle.Packed
	// By is who asks, and Confirmed is set if the cluster has confirmed that name.
	By        string
	Confirmed bool
	// AskedAt is when the run was asked for, if that was not just now.
	AskedAt time.Time
	// Account is set for a run that Belay's controller carries out.
	Account string
	// Via is as in a decision.
	Via string
	// Membership is set by a fleet or a BelayRelease.
	Membership *run.Membership
	Amends     *run.Amendment
	// Begin, if set, is called once the release is locked, beside the upload. If it fails, the run is withdrawn.
	Begin func(context.Context, *journal.Journal) error
}

// Open opens the run, given a recent index of its release. A release that has an open run gives a journal.BusyError.
func Open(
	ctx context.Context, cluster *kube.Cluster, index journal.RevisionIndex, r Request,
) (*journal.Journal, error) {
	var opened *journal.Journal
	err := kube.RepeatIfUnanswered(func() (err error) {
		opened, err = r.lock(ctx, cluster, index)
		return err
	})
	if err != nil {
		return nil, err
	}
	// A cancellation must not leave the release locked and its run half started.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), UploadTimeout)
	defer cancel()
	begin := func() error {
		if err := r.checkStillNewest(ctx, cluster); err != nil {
			return err
		}
		if r.Begin == nil {
			return nil
		}
		return r.Begin(ctx, opened)
	}
	bundles := bundle.For(cluster, opened.State.Ref(), opened.State.Owner())
	upload := func() error {
		return kube.RepeatIfUnanswered(func() error { return bundles.Put(ctx, r.Input) })
	}
	if err := parallel.Do(begin, upload); err != nil {
		return withdraw(ctx, cluster, opened, err)
	}
	return opened, nil
}

// withdraw gives up a run whose start has failed. A request that failed may have been carried out all the same, and
// if the run has begun for that, it stands.
func withdraw(
	ctx context.Context, cluster *kube.Cluster, opened *journal.Journal, cause error,
) (*journal.Journal, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), journal.Silence)
	defer cancel()
	store := journal.For(cluster, opened.State.Ref())
	switch err := kube.RepeatIfUnanswered(func() error { return store.Withdraw(ctx) }); {
	case errors.Is(err, journal.ErrBegun):
		logs.Dropped(ctx, "starting the run", cause)
		return opened, nil
	case errors.Is(err, journal.ErrStopped):
		return nil, fmt.Errorf("%w. The run was kept, because %w; if it is paused, "+
			"abort it and start again", cause, err)
	case err != nil:
		logs.Dropped(ctx, "unlocking the release", err)
		return nil, fmt.Errorf("%w. The run could not be withdrawn and may have begun; see belay status", cause)
	default:
		return nil, cause
	}
}

// Turn is the request's place among the others for its release.
func (r Request) Turn() journal.Turn {
	return journal.Turn{AskedAt: r.AskedAt, PassesOpenRun: r.Spec.LockTimeout > 0 || r.Spec.Supersede}
}

// checkStillNewest follows the lock. A newer command may have found nothing to change since the index was listed.
func (r Request) checkStillNewest(ctx context.Context, cluster *kube.Cluster) error {
	if r.Spec.LockTimeout == 0 { // its index is from just before the lock
		return nil
	}
	index, err := journal.ListRevisions(ctx, cluster, r.Spec.Namespace, r.Spec.Release)
	if err != nil {
		return err
	}
	return index.CheckNoneNewer(r.Turn())
}

func (r Request) lock(
	ctx context.Context, cluster *kube.Cluster, index journal.RevisionIndex,
) (*journal.Journal, error) {
	var newest *journal.Journal
	if r.Spec.Operation == release.Rollback {
		current, err := index.ReadCurrent(ctx, cluster, r.Spec.Namespace)
		if err != nil {
			return nil, err
		}
		newest = current
	}
	draft := r.draft(newest, time.Now().UTC())
	if r.Spec.Operation == release.Rollback && draft.State.Target == 0 {
		target, err := index.RollbackTarget(ctx, cluster)
		if err != nil {
			return nil, err
		}
		draft.State.Target = target
	}
	return journal.Open(ctx, cluster, index, draft, r.Turn())
}

// draft is the run's first journal. newest is the journal of the release's latest run, which only a rollback needs.
func (r Request) draft(newest *journal.Journal, now time.Time) journal.Journal {
	j := journal.Journal{State: run.New(r.ID, r.Spec, text.Line(r.By, 200), now), Notify: r.Spec.Notify}
	j.State.AskedAt = cmp.Or(r.AskedAt, now)
	j.State.StarterUnverified = !r.Confirmed
	j.State.Input = r.Input.Digest
	j.State.Membership = r.Membership
	j.State.Amends = r.Amends
	j.State.Lease.Account = r.Account
	j.State.Via = r.Via
	if r.Spec.Operation != release.Rollback {
		return j
	}
	var recordedReason string
	if newest != nil {
		if decision, rolledBack := newest.State.RolledBackBy(); rolledBack {
			j.State.InheritFrom(newest.State, r.Spec.Limits)
			j.Notify = cmp.Or(j.Notify, newest.SuccessorNotify, newest.Notify)
			recordedReason = decision.Reason
		}
	}
	// A reason that no ended run has on record becomes a decision of the rollback's own.
	asked := run.Command{
		Action:    release.ActionRollback,
		Answer:    release.Answer{By: r.By, Reason: r.Spec.Reason},
		Confirmed: r.Confirmed,
		Via:       r.Via,
	}
	if reason := asked.Decision(nil, now).Reason; reason != "" && reason != recordedReason {
		j.State.Record(asked, nil, now)
	}
	return j
}
