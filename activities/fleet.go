package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/control/members"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/fleetjournal"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/retry"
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
	keepEachFixOnce(found)
	return found, err
}

func keepEachFixOnce(found []fleet.MemberObservation) {
	isKept := map[string]bool{}
	for _, member := range found {
		for i, fix := range member.Fixes {
			if isKept[fix.Digest] {
				member.Fixes[i].Data = nil
			}
			isKept[fix.Digest] = true
		}
	}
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
	observe := member.ObserveAndResume
	if request.ResumesNothing {
		observe = member.Observe
	}
	found := observe(ctx)
	if !request.WithFixes {
		found.Fixes = nil
	}
	if a.temporal.EngineDir == "" {
		return found, nil
	}
	// The embedded engine keeps values out of history.
	for i := range found.Fixes {
		if err := a.fleetFiles(request.Fleet).Take(&found.Fixes[i].InputLayer); err != nil {
			return fleet.MemberObservation{}, err
		}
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
	found := members.Sync(ctx, controller, members.Order{
		Request:     request,
		Inputs:      a.inputs(ctx, request.Membership.Name),
		StillStands: func(ctx context.Context) error { return a.checkOrder(ctx, request.Home) },
	})
	return found, ctx.Err() // a worker that is stopping has found nothing out
}

// checkOrder asks whoever has the fleet's latest word: its journal, or else Temporal, which knows whether it still
// waits for this attempt.
func (a *activities) checkOrder(ctx context.Context, home fleet.HomeAddress) error {
	var err error
	if home.Namespace == "" {
		err = a.temporal.RecordActivityHeartbeat(ctx, activity.GetInfo(ctx).TaskToken)
	} else {
		err = a.atHome(home, func(store fleetjournal.Store) error { return store.CheckFence(ctx, home.Fence) })
	}
	if err != nil {
		logs.Dropped(ctx, "confirming a fleet's order", err)
		return members.ErrNotNow
	}
	return nil
}

// inputs finds a fleet's layers in the embedded engine's folder, or else asks the activity's workflow for them.
func (a *activities) inputs(ctx context.Context, fleetName string) members.Inputs {
	inputs := members.Inputs{Sources: a.cache.sources, Get: a.fleetFiles(fleetName).Input}
	if a.temporal.EngineDir == "" {
		inputs.Get = func(digest string) ([]byte, error) {
			return a.cache.input(digest, func() ([]byte, error) { return a.queryInput(ctx, digest) })
		}
	}
	return inputs
}

func (a *activities) queryInput(ctx context.Context, digest string) ([]byte, error) {
	execution := activity.GetInfo(ctx).WorkflowExecution
	var answer converter.EncodedValue
	mayPass := func(err error) bool { return !errors.As(err, new(*serviceerror.QueryFailed)) && ctx.Err() == nil }
	err := retry.OnError(apiwait.Backoff{Steps: 4, Duration: time.Second}, mayPass, func() (err error) {
		answer, err = a.temporal.QueryWorkflow(ctx, execution.ID, execution.RunID, fleet.QueryInput, digest)
		return err
	})
	if refusal, isRefused := errors.AsType[*serviceerror.QueryFailed](err); isRefused {
		return nil, trouble.Bad("%s", refusal.Message)
	}
	if err != nil {
		logs.Dropped(ctx, "asking a fleet for its input", err)
		return nil, members.ErrNotNow
	}
	var data []byte
	err = answer.Get(&data)
	return data, err
}

func (a *activities) fleetFiles(name string) enginedir.FleetFiles {
	return enginedir.FleetFiles{Dir: a.temporal.EngineDir, Fleet: name}
}

// planMember says what a sync would change.
func (a *activities) planMember(ctx context.Context, request fleet.PlanRequest) (fleet.MemberDiff, error) {
	ctx = a.loggingForMember(ctx, request.Membership.Name, request.Spec.Release, request.Address)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go a.heartbeat(ctx, stop)
	controller, err := a.controller(request.Address)
	if err != nil {
		return fleet.NotPlanned(request.Namespace, *members.Failure(err).Trouble), nil
	}
	order := members.Order{Request: request.SyncRequest, Inputs: a.inputs(ctx, request.Membership.Name)}
	diff := members.Plan(ctx, controller, order)
	if slices.Contains(request.Known, diff.Key) {
		diff.Changes = nil
	}
	return diff, ctx.Err()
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
