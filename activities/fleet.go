package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/parallel"
)

// sightTimeout is how long a cluster may take to answer before it counts as offline.
const sightTimeout = 10 * time.Second

func (a *activities) driver(at fleet.Address) (runs.Controller, error) {
	cluster, err := a.host.Cluster(at.Namespace, run.Claim{Credentials: at.Credentials})
	return runs.Controller{Cluster: cluster, Temporal: connection.Established(a.temporal), Credentials: at.Credentials}, err
}

// beating shows Temporal that the worker lives, until stop is called. The context ends if Temporal takes the activity away.
func (a *activities) beating(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go a.heartbeat(ctx, cancel)
	return ctx, func() { cancel(nil) }
}

// survey says how some members of a fleet stand.
func (a *activities) survey(ctx context.Context, survey fleet.ObserveRequest) ([]fleet.MemberObservation, error) {
	ctx, stop := a.beating(ctx)
	defer stop()
	found := make([]fleet.MemberObservation, len(survey.Members))
	err := parallel.Each(survey.Members, func(i int, at fleet.Address) (err error) {
		driver, err := a.driver(at)
		if err != nil {
			found[i] = runs.Unseen(err)
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, sightTimeout)
		defer cancel()
		if found[i] = driver.Sight(ctx, survey.Fleet, at.Namespace, survey.Release, true); !survey.Recover {
			found[i].Fixes = nil
		}
		for n, fix := range found[i].Fixes {
			if folder := a.temporal.EngineDir; folder != "" {
				found[i].Fixes[n].Data, err = nil, errors.Join(err, enginedir.FleetFiles{Dir: folder, Fleet: survey.Fleet}.Put(fix.Digest, fix.Data))
			}
		}
		return err
	})
	if survey.Insist && !slices.ContainsFunc(found, func(one fleet.MemberObservation) bool { return !one.Offline }) {
		return nil, errors.New("still offline: " + found[0].Trouble.Message)
	}
	return found, err
}

// visit brings one member of a fleet its order.
func (a *activities) visit(ctx context.Context, order fleet.SyncRequest) (fleet.MemberObservation, error) {
	if err := checkExecution(ctx, order.Execution); err != nil && order.Execution != "" { // an earlier release named none
		return runs.Unseen(err), nil
	}
	ctx, stop := a.beating(ctx)
	defer stop()
	driver, err := a.driver(order.Address)
	if err != nil {
		return runs.Unseen(err), nil
	}
	found := driver.Visit(ctx, order, supply{a, driver, order})
	return found, ctx.Err() // a worker that is stopping has found nothing out
}

// supply gets an order's layers from the order itself or, in the embedded engine, from the stash.
type supply struct {
	*activities
	driver runs.Controller
	order  fleet.SyncRequest
}

func (s supply) packed(layer fleet.Layer) (packed bundle.Packed, err error) {
	if layer.Digest == "" {
		return bundle.Pack(&bundle.Input{Values: layer.Values})
	}
	if packed = (bundle.Packed{Digest: layer.Digest, Data: layer.Data}); packed.Data == nil && s.temporal.EngineDir != "" {
		packed.Data, err = enginedir.FleetFiles{Dir: s.temporal.EngineDir, Fleet: s.order.Membership.Name}.Get(layer.Digest)
	}
	if err != nil {
		return packed, trouble.Bad("the engine no longer has the fleet's input; apply the file again")
	}
	return packed, nil
}

func (s supply) input(layer fleet.Layer) (*bundle.Input, error) {
	packed, err := s.packed(layer)
	if err != nil {
		return nil, err
	}
	return bundle.Unpack[bundle.Input](packed)
}

func (s supply) Fixes() ([]fleet.Fix, error) {
	fixes := slices.Clone(s.order.Fixes)
	for i, fix := range fixes {
		packed, err := s.packed(fix.Layer)
		if err != nil {
			return nil, err
		}
		fixes[i].Layer = fleet.Layer{Digest: packed.Digest, Data: packed.Data}
	}
	return fixes, nil
}

func (s supply) File(ctx context.Context) (*bundle.Input, error) {
	input, err := s.input(s.order.Shared)
	if err != nil {
		return nil, err
	}
	own, err := s.input(s.order.Own)
	if err == nil && input.Source == nil {
		input.Source, err = s.pinned(ctx)
	}
	if err != nil {
		return nil, err
	}
	spec := s.order.Spec
	spec.Values = source.Merge(input.Values, own.Values)
	input.Values, err = source.WithSecrets(ctx, s.driver.Cluster, spec)
	return input, err
}

// pinned fetches a remote source, and makes sure that it is the very one that the other members get.
func (s supply) pinned(ctx context.Context) (*bundle.Source, error) {
	if known, found := s.sources.Get(s.order.Pin); found {
		return known, nil
	}
	fetched, err := source.FetchRemote(ctx, s.driver.Cluster.Caller.Place(), s.order.Spec.Source)
	if err != nil {
		return nil, err
	} else if fetched.Pin() != s.order.Pin {
		return nil, trouble.Bad("the source has changed since the fleet was applied, and is not used; apply the file again to roll the new one out")
	}
	s.sources.Add(s.order.Pin, fetched)
	return fetched, nil
}
