package activities

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/control/members"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
)

// observeMembers says how some members of a fleet stand.
func (a *activities) observeMembers(
	ctx context.Context, request fleet.ObserveRequest,
) ([]fleet.MemberObservation, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go a.heartbeat(ctx, stop)
	found := make([]fleet.MemberObservation, len(request.Members))
	err := parallel.Each(request.Members, func(i int, at fleet.Address) (err error) {
		found[i], err = a.observeMember(ctx, request, at)
		return err
	})
	isOnline := func(one fleet.MemberObservation) bool { return !one.Offline }
	if request.UntilOnline && !slices.ContainsFunc(found, isOnline) {
		return nil, errors.New("still offline: " + found[0].Trouble.Message)
	}
	return found, err
}

func (a *activities) observeMember(
	ctx context.Context, request fleet.ObserveRequest, at fleet.Address,
) (fleet.MemberObservation, error) {
	ctx = a.loggingForMember(ctx, request.Fleet, request.Release, at)
	controller, err := a.controller(at)
	if err != nil {
		return members.Failure(err), nil
	}
	member := members.Member{Runs: controller, Fleet: request.Fleet, Namespace: at.Namespace, Release: request.Release}
	found := member.ObserveAndResume(ctx)
	if !request.WithFixes {
		found.Fixes = nil
	}
	if a.temporal.EngineDir == "" {
		return found, nil
	}
	// The embedded engine keeps values out of history.
	files := enginedir.FleetFiles{Dir: a.temporal.EngineDir, Fleet: request.Fleet}
	for i, fix := range found.Fixes {
		if err := files.Put(fix.Digest, fix.Data); err != nil {
			return fleet.MemberObservation{}, err
		}
		found.Fixes[i].Data = nil
	}
	return found, nil
}

// syncMember brings one member of a fleet what the request says.
func (a *activities) syncMember(ctx context.Context, request fleet.SyncRequest) (fleet.MemberObservation, error) {
	if request.Execution != "" { // an earlier release named none
		if err := checkExecution(ctx, request.Execution); err != nil {
			return members.Failure(err), nil
		}
	}
	ctx = a.loggingForMember(ctx, request.Membership.Name, request.Spec.Release, request.Address)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go a.heartbeat(ctx, stop)
	controller, err := a.controller(request.Address)
	if err != nil {
		return members.Failure(err), nil
	}
	inputs := members.Inputs{EngineDir: a.temporal.EngineDir, Sources: a.cache.sources}
	found := members.Sync(ctx, controller, request, inputs)
	return found, ctx.Err() // a worker that is stopping has found nothing out
}

var errMemberWentBad = errors.New("another member has gone bad")

// watchMembers follows some members through the soak between two waves. It ends early if one goes bad, and then says
// nothing of those that it had not seen through.
func (a *activities) watchMembers(ctx context.Context, request fleet.WatchRequest) ([]*fleet.WatchResult, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go a.heartbeat(ctx, stop)
	results := make([]*fleet.WatchResult, len(request.Members))
	err := parallel.Each(request.Members, func(i int, of fleet.Watched) error {
		result, err := a.watchMember(ctx, request, of)
		if err != nil {
			return err
		}
		results[i] = &result
		if result.Bad != nil {
			stop(errMemberWentBad)
		}
		return nil
	})
	if errors.Is(context.Cause(ctx), errMemberWentBad) {
		return results, nil
	}
	return results, err
}

func (a *activities) watchMember(
	ctx context.Context, request fleet.WatchRequest, of fleet.Watched,
) (fleet.WatchResult, error) {
	controller, err := a.controller(of.Address)
	if err != nil {
		return fleet.WatchResult{Unseen: members.Failure(err).Trouble}, nil
	}
	member := members.Member{Runs: controller, Fleet: request.Fleet, Namespace: of.Namespace, Release: request.Release}
	return member.Watch(a.loggingForMember(ctx, request.Fleet, request.Release, of.Address), request, of)
}

func (a *activities) controller(at fleet.Address) (runs.Controller, error) {
	cluster, err := a.env.Cluster(at.Namespace, run.Claim{Credentials: at.Credentials})
	if err != nil {
		return runs.Controller{}, err
	}
	temporal := connection.Established(a.temporal)
	return runs.Controller{Cluster: cluster, Temporal: temporal, Credentials: at.Credentials}, nil
}

func (a *activities) loggingForMember(ctx context.Context, name, release string, at fleet.Address) context.Context {
	logger := a.env.Logger().With("fleet", name, "member", at.Member, "release", release, "namespace", at.Namespace)
	return logs.Into(ctx, logger)
}
