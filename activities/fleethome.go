package activities

import (
	"cmp"
	"context"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/store/fleetjournal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
)

func (a *activities) atHome(home fleet.HomeAddress, do func(fleetjournal.Store) error) error {
	cluster, err := a.env.Cluster(home.Namespace, run.Claim{Credentials: home.Credentials})
	if err != nil {
		return err
	}
	return do(fleetjournal.For(cluster, home.Namespace, home.Fleet))
}

// saveFleet journals a fleet's packed state, and brings back the commands that wait.
func (a *activities) saveFleet(ctx context.Context, packed []byte) (fleet.Saved, error) {
	state, err := fleet.Unpack(packed)
	if err != nil {
		return fleet.Saved{}, err
	}
	ctx = logs.Into(ctx, a.env.Logger().With("fleet", state.Name))
	files := a.fleetFiles(state.Name)
	var saved fleet.Saved
	err = a.atHome(state.HomeAddress(), func(store fleetjournal.Store) (err error) {
		saved, err = fleetjournal.Writer{Store: store, Engine: a.temporal.ID, Input: files.Input}.Save(ctx, state)
		return err
	})
	if err != nil {
		logs.Dropped(ctx, "writing the fleet's journal", err)
		t := trouble.Classify(err)
		return fleet.Saved{Trouble: text.Line(t.Message, 300), LacksCredentials: t.Fault == run.FaultCredentials}, nil
	}
	for i := range saved.Requests {
		if err := files.Take(&saved.Requests[i].Fix); err != nil {
			return fleet.Saved{}, err
		}
	}
	return saved, nil
}

// tendFleet renews the claim on a fleet's journal, or waits for its home. It ends when the journal should be written:
// a command waits there, the renewal has failed, or the home is back.
func (a *activities) tendFleet(ctx context.Context, request fleet.TendRequest) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go a.heartbeat(ctx, stop)
	return apiwait.PollUntilContextCancel(ctx, request.Every, false, func(ctx context.Context) (bool, error) {
		var hasRequests bool
		err := a.atHome(request.Home, func(store fleetjournal.Store) (err error) {
			if request.UntilOnline {
				return store.CheckWritable(ctx, request.CreateNamespace)
			}
			hasRequests, err = store.Renew(ctx, request.Home.Fence.Token)
			return err
		})
		if request.UntilOnline {
			return err == nil, ctx.Err()
		}
		return err != nil || hasRequests, ctx.Err()
	})
}

// announceFleet tells the webhook that the file was applied with, or else the worker's own.
func (a *activities) announceFleet(ctx context.Context, announcement fleet.Announcement) error {
	name := announcement.Status.Name
	ctx = logs.Into(ctx, a.env.Logger().With("fleet", name))
	hook := a.env.Webhook()
	var caller *kube.Credentials // whose proxy and authorities the embedded engine uses
	if a.temporal.EngineDir != "" {
		own, err := a.inputs(ctx, name).Webhook(announcement.Shared)
		if err != nil {
			return err
		}
		hook = cmp.Or(own, hook)
		if cluster, err := a.env.Cluster("", run.Claim{Credentials: announcement.Credentials}); err == nil {
			caller = cluster.Caller
		}
	}
	if hook.URL != "" {
		notify.AnnounceFleet(ctx, caller.Transport(), hook, announcement)
	}
	return nil
}
