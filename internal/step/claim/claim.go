// Package claim is the first step of every workflow execution. It finds the run's journal, so that the execution can
// take the lease on it. Starting, resuming and taking over a run therefore all use the same code.
package claim

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/newrun"
	"github.com/belay/belay/release"
)

// Locate finds the journal of a run whose request does not point at one, and opens it if the run is new.
// draft is the state that the execution began with.
func Locate(ctx context.Context, cluster *kube.Cluster, request run.Request, draft run.State) (run.Ref, error) {
	if err := cluster.CheckIdentity(ctx); err != nil { // no journal ties the run to its cluster yet
		return run.Ref{}, err
	}
	var found *journal.Journal
	var err error
	switch start := request.Start; {
	case start.Successor != nil:
		found, err = newrun.OpenSuccessor(ctx, cluster, *start.Successor)
	case start.Replaces != nil && start.Replaces.HasBegun:
		found, _, err = journal.Find(ctx, cluster, request.Namespace, request.Release)
		if err == nil && (found == nil || found.State.ID != draft.ID) {
			err = journal.ErrGone
		}
	default:
		found, err = open(ctx, cluster,
			newrun.Request{ID: draft.ID, Spec: request.Spec, By: draft.StartedBy, Membership: draft.Membership})
	}
	if _, busy := errors.AsType[journal.BusyError](err); busy || errors.Is(err, journal.ErrNoRelease) {
		return run.Ref{}, trouble.Bad("%v", err)
	}
	if err != nil {
		return run.Ref{}, err
	}
	return found.State.Ref(), nil
}

// open fetches the input of a run that was started from plain JSON. Opening the same run again finds its journal.
func open(ctx context.Context, cluster *kube.Cluster, request newrun.Request) (_ *journal.Journal, err error) {
	spec := request.Spec
	checkUnmanaged := managed.BeginCheck(ctx, cluster, spec)
	request.Input, err = fetchInput(ctx, cluster, spec)
	if err != nil {
		return nil, err
	}
	index, err := journal.ListRevisions(ctx, cluster, spec.Namespace, spec.Release)
	if err != nil {
		return nil, err
	}
	if err := checkUnmanaged(index); err != nil {
		return nil, err
	}
	return newrun.Open(ctx, cluster, index, request)
}

func fetchInput(ctx context.Context, cluster *kube.Cluster, spec release.Spec) (bundle.Packed, error) {
	switch {
	case spec.Operation == release.Rollback, spec.Operation == release.Uninstall:
		return bundle.Packed{}, nil
	case spec.PostRenderer != "":
		return bundle.Packed{}, newrun.ErrPostRenderer
	}
	fetched, err := source.FetchRemote(ctx, cluster.Caller.Environment(), spec.Source)
	if err != nil {
		return bundle.Packed{}, err
	}
	input, err := source.Input(ctx, cluster, fetched, spec)
	if err != nil {
		return bundle.Packed{}, err
	}
	return bundle.Pack(input)
}
