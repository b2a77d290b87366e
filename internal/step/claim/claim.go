// Package claim is the first step of every execution: it makes the execution the run's owner.
// So a start, a resume and a takeover are one path.
package claim

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/newrun"
	"github.com/belay/belay/release"
)

// Input is an execution that wants a run.
type Input struct {
	Journal *journal.Store
	Claim   run.Claim
	// GoneEpoch is an epoch whose owner is known to be gone, so that its silence need not be waited out.
	GoneEpoch int
}

// Result is the run as the journal has it.
type Result struct {
	State run.State
	// Requests are the decisions that were waiting for an owner.
	Requests []run.Command
}

// Run claims the journal. It fails with journal.ErrLost if the run has an owner that lives.
func Run(ctx context.Context, in Input) (Result, error) {
	claimed, err := in.Journal.Claim(ctx, in.Claim, in.GoneEpoch)
	if err != nil {
		return Result{}, err
	}
	requests := claimed.Waiting()
	for i := range requests {
		// An owner answers all that waits as it holds. What it has left must not act on a decision made since.
		requests[i].Stale = claimed.State.Phase.Held()
	}
	return Result{State: claimed.State, Requests: requests}, nil
}

// Open opens a run that has no journal yet: one that was started from plain JSON, or by a rollback signal.
// The request's input is fetched here. Opening the same run again finds its journal.
func Open(ctx context.Context, cluster *kube.Cluster, request newrun.Request) (run.Ref, error) {
	if err := cluster.CheckIdentity(ctx); err != nil { // no journal ties the run to its cluster yet
		return run.Ref{}, err
	}
	spec := request.Spec
	input, err := fetchInput(ctx, cluster, spec)
	if err != nil {
		return run.Ref{}, err
	}
	request.Input = input
	index, err := journal.ListRevisions(ctx, cluster, spec.Namespace, spec.Release)
	if err != nil {
		return run.Ref{}, err
	}
	opened, err := newrun.Open(ctx, cluster, index, request)
	if _, busy := errors.AsType[journal.BusyError](err); busy || errors.Is(err, journal.ErrNoRelease) {
		return run.Ref{}, trouble.Bad("%v", err)
	}
	if err != nil {
		return run.Ref{}, err
	}
	return opened.State.Ref(), nil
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
