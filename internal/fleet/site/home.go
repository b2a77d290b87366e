package site

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/fleetjournal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// tendEvery is how often an owner looks for edits while the fleet moves.
const tendEvery = time.Second

// ReasonUnreadable is that of a journal which is there, and is damaged or too new.
const ReasonUnreadable = "Unreadable"

func (s Site) store(fleetName string, home fleet.Home) (*fleetjournal.Store, *kube.Cluster, error) {
	controller, err := s.Reach(home.Context, home.Namespace)
	if err != nil {
		return nil, nil, err
	}
	cluster := controller.Cluster
	store := fleetjournal.For(cluster, home.Namespace, fleetName)
	if known, found, _ := s.Cache.stores.PeekOrAdd(storeKey{cluster, home.Namespace, fleetName}, store); found {
		store = known
	}
	return store, cluster, nil
}

// AtHome reads or writes a fleet's journal. What goes wrong is in the reply.
func (s Site) AtHome(ctx context.Context, call fleet.Call) fleet.Reply {
	ctx = logs.Into(ctx, logs.From(ctx).With("fleet", call.Fleet))
	reply, err := s.atHome(ctx, call)
	if err != nil {
		logs.Dropped(ctx, "using the fleet's journal", err)
		reply = fleet.Reply{Error: causeOf(err)}
	}
	if _, isUnreadable := errors.AsType[fleetjournal.UnreadableError](err); isUnreadable {
		reply.Error = &release.Cause{Reason: ReasonUnreadable, Message: err.Error()}
	}
	return reply
}

func (s Site) atHome(ctx context.Context, call fleet.Call) (reply fleet.Reply, _ error) {
	store, cluster, err := s.store(call.Fleet, call.Home)
	if err != nil {
		return reply, err
	}
	switch {
	case call.Save != nil: // the stamp is that of one journal, so no other cluster can take it
		return store.Save(ctx, call.Save, call.Stamp)
	case call.Edit != nil:
		return edit(ctx, store, cluster, call)
	case len(call.Inputs) > 0:
		reply.Inputs, err = store.Inputs(ctx)
		isUnwanted := func(digest string, _ []byte) bool { return !slices.Contains(call.Inputs, digest) }
		maps.DeleteFunc(reply.Inputs, isUnwanted)
		return reply, err
	case call.KeepDiffs != nil:
		return reply, store.KeepDiffs(ctx, *call.KeepDiffs)
	case call.Forget:
		return reply, store.Forget(ctx)
	}
	err = parallel.Do(
		func() error { return cluster.CheckIdentity(ctx) },
		func() (err error) {
			reply, err = store.Read(ctx, call.WithDiffs)
			return err
		})
	reply.Now = cluster.SharedTime(time.Now())
	return reply, err
}

func edit(ctx context.Context, store *fleetjournal.Store, cluster *kube.Cluster, call fleet.Call) (fleet.Reply, error) {
	if err := cluster.CheckIdentity(ctx); err != nil {
		return fleet.Reply{}, err
	}
	var policy run.Policy
	var err error
	if call.Edit.NeedsPolicy() {
		policy, err = clusterpolicy.LoadForApproval(ctx, cluster)
		if err != nil {
			return fleet.Reply{}, err
		}
	}
	next := func(stored *fleet.State) (*fleet.State, error) {
		return call.Edit.Next(stored, policy, time.Now().UTC())
	}
	reply, err := store.Edit(ctx, next)
	if apierrors.IsNotFound(err) && call.Home.CreateNamespace {
		if err := cluster.EnsureNamespace(ctx, call.Home.Namespace); err != nil {
			return reply, err
		}
		reply, err = store.Edit(ctx, next)
	}
	if errors.Is(err, fleet.ErrOutdated) {
		reply.Outdated = true
		return reply, nil
	}
	return reply, err
}

// tend renews the owner's lease, and fails once the owner must read the journal.
func (s Site) tend(ctx context.Context, task fleet.Task) error {
	store, _, err := s.store(task.Fleet, task.Home)
	if err != nil {
		return err
	}
	return apiwait.PollUntilContextCancel(ctx, tendEvery, false, func(ctx context.Context) (done bool, _ error) {
		return false, store.Renew(ctx, task.Fence.Token)
	})
}

// errNotNow means that an order cannot be carried out just now, though nothing is wrong with it or with its member.
var errNotNow = errors.New("the order is deferred")

// checkOrder fails with errNotNow if the fleet has had a decision, a file or another owner since the task.
func (s Site) checkOrder(ctx context.Context, task fleet.Task) error {
	var err error
	if s.RemoteHome != nil {
		err = s.RemoteHome.Confirm(ctx)
	} else if store, _, storeErr := s.store(task.Fleet, task.Home); storeErr != nil {
		err = storeErr
	} else {
		err = store.CheckFence(ctx, task.Fence)
	}
	if err != nil {
		logs.Dropped(ctx, "confirming a fleet's order", err)
		return errNotNow
	}
	return nil
}
