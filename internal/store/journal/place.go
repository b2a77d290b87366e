package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// ErrNoRelease means that there is no such release.
var ErrNoRelease = errors.New("release not found")

// NoReleaseError is ErrNoRelease for one name.
type NoReleaseError struct{ Namespace, Release string }

func (e *NoReleaseError) Error() string {
	return fmt.Sprintf("%v: there is no %s in namespace %s", ErrNoRelease, e.Release, e.Namespace)
}

func (e *NoReleaseError) Unwrap() error { return ErrNoRelease }

// NoRelease returns a NoReleaseError.
func NoRelease(namespace, name string) error { return &NoReleaseError{namespace, name} }

// Place works out a new run's operation and revision, or refuses it.
func (x RevisionIndex) Place(spec release.Spec) (run.Placement, error) {
	last := x.LastRecord()
	if spec.Operation == "" {
		spec.Operation = release.Upgrade
		if !last.IsInstalled() {
			spec.Operation = release.Install
			spec.ReuseName = true
		}
	}
	if err := x.checkOperation(spec); err != nil {
		return run.Placement{}, err
	}
	place := run.Placement{
		Operation: spec.Operation,
		Revision:  last.Revision + 1,
		BaseUID:   string(last.UID),
		LastGood:  x.LastGood(last.Revision + 1),
		Target:    spec.Revision,
	}
	if spec.Operation != release.Rollback {
		return place, nil
	}
	place.Target = cmp.Or(spec.Revision, x.LastGoodBeforeLatest())
	if place.Target == 0 {
		return place, trouble.Bad("%s has no earlier revision that succeeded; name a revision, or uninstall it",
			spec.Release)
	}
	if !x.Record(place.Target).Exists() {
		return place, trouble.Bad("%s has no revision %d; belay history lists those that are kept",
			spec.Release, place.Target)
	}
	return place, nil
}

// checkOperation refuses an operation that does not fit the release as it stands.
func (x RevisionIndex) checkOperation(spec release.Spec) error {
	last := x.LastRecord()
	operation := spec.Operation
	deploys := operation == release.Install || operation == release.Upgrade
	nameIsFree := !last.Exists() || spec.ReuseName && (!last.IsInstalled() || last.Status == record.Failed)
	switch {
	case operation == release.Upgrade && !last.IsInstalled():
		return fmt.Errorf("%w; to install it if it is missing, add --install", NoRelease(spec.Namespace, spec.Release))
	case operation == release.Uninstall && len(x.Journals) > 0:
		return nil // a first install that ended before its record has left a journal
	case operation != release.Install && !last.Exists():
		return NoRelease(spec.Namespace, spec.Release)
	case deploys && last.Status.IsPending() && !spec.Supersede:
		return trouble.Bad("revision %d of %s has been %s since %s, outside Belay. If that Helm process has died, "+
			"take over with: belay upgrade --supersede",
			last.Revision, spec.Release, last.Status, last.Modified.UTC().Format(time.RFC3339))
	case operation == release.Install && !nameIsFree:
		return trouble.Bad("the name %s is taken in namespace %s, by a release that is %s at revision %d; "+
			"use belay upgrade --install, or another name", spec.Release, spec.Namespace, last.Status, last.Revision)
	}
	return nil
}

// LastGoodBeforeLatest is the last revision that succeeded, other than the latest if that is deployed. It may be 0.
func (x RevisionIndex) LastGoodBeforeLatest() int {
	last := x.LastRecord()
	if last.Status == record.Deployed {
		return x.LastGood(last.Revision)
	}
	return x.LastGood(last.Revision + 1)
}

// RollbackTarget is where a rollback goes if it names no revision. It may be 0. If the latest revision is itself a
// rollback, even one that has failed, someone has given up the revisions since its target, and they are passed over.
func (x RevisionIndex) RollbackTarget(ctx context.Context, cluster *kube.Cluster) (int, error) {
	last := x.LastRecord()
	if !last.IsInstalled() {
		return x.LastGoodBeforeLatest(), nil
	}
	records := record.Store{Cluster: cluster, Namespace: last.Namespace, Release: last.Release}
	latest, err := records.Get(ctx, last.Revision)
	if err != nil {
		return 0, err
	}
	return cmp.Or(record.RolledBackTo(latest), x.LastGoodBeforeLatest()), nil
}
