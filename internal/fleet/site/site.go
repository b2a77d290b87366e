// Package site does a fleet's work in the clusters that one process can reach. It edits the fleet's journal, reads the
// state of members, and starts or decides on their runs. The rules are in package fleet.
package site

import (
	"context"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/fleetjournal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// NoCredentials names none that an embedded engine has. An empty name would mean those of its web UI.
const NoCredentials = "none"

// Site is one process's way to some of a fleet's clusters. It implements fleet.Hands.
type Site struct {
	// Reach connects to a context's cluster, in order to act in one of its namespaces. A worker has only its own.
	Reach func(context, namespace string) (runs.Controller, error)
	// RemoteHome is set if the home may be in a cluster that Reach does not lead to.
	RemoteHome *RemoteHome
	// Webhook is told of the fleets that name none.
	Webhook release.Webhook
	Cache   *Cache
}

// RemoteHome is a fleet's home as a member's worker sees it.
type RemoteHome struct {
	Hands fleet.Hands
	// Confirm stands in for the check of the fencing token. It fails once the fleet no longer waits for the task.
	Confirm func(context.Context) error
}

// Cache only saves requests. It is safe for concurrent use.
type Cache struct {
	stores *lru.Cache[storeKey, *fleetjournal.Store]
	// inputs and sources are kept by their digests.
	inputs  *lru.Cache[string, []byte]
	sources *lru.Cache[string, *bundle.Source]
	fetches singleflight.Group
}

type storeKey struct {
	cluster          *kube.Cluster
	namespace, fleet string
}

// NewCache returns an empty one.
func NewCache() *Cache {
	// New fails only for a size below one.
	stores, _ := lru.New[storeKey, *fleetjournal.Store](32)
	inputs, _ := lru.New[string, []byte](256)
	sources, _ := lru.New[string, *bundle.Source](8)
	return &Cache{stores: stores, inputs: inputs, sources: sources}
}

// Do does one task. What goes wrong is in the result.
func (s Site) Do(ctx context.Context, task fleet.Task) (result fleet.Result) {
	ctx = logs.Into(ctx, logs.From(ctx).With("fleet", task.Fleet, "release", task.Release))
	var err error
	switch task.Kind {
	case fleet.Look, fleet.Recheck, fleet.AwaitOnline, fleet.Inspect:
		result.Found = s.lookAtAll(ctx, task)
	case fleet.Sync:
		result.Found = []fleet.Observation{s.sync(ctx, task)}
	case fleet.Plan:
		result.Diff = s.plan(ctx, task)
	case fleet.Watch:
		result.Watched, err = s.watchAll(ctx, task)
	case fleet.Tend:
		err = s.tend(ctx, task)
	case fleet.AwaitHome:
		result.Error = s.AtHome(ctx, fleet.Call{Fleet: task.Fleet, Home: task.Home}).Error
	case fleet.Announce:
		err = s.announce(ctx, task)
	default:
		err = fmt.Errorf("this Belay knows no task %.40q", task.Kind)
	}
	if err != nil {
		result.Error = causeOf(err)
	}
	return result
}

// causeOf has the reason run.ReasonUnreachable for an outage, and for nothing else.
func causeOf(err error) *release.Cause {
	t := trouble.Classify(err)
	if _, isOpen := errors.AsType[*runs.OpenRunError](err); isOpen {
		t.Reason = "OpenRun"
		t.Message = "it has an unfinished run that the fleet did not start"
		t.Hint = "decide on that run, then: fleet retry"
	}
	if _, isRefused := errors.AsType[*runs.RefusedError](err); isRefused {
		t.Reason = run.ReasonBadInput
	}
	if t.ErrorCode == run.CodeOutage {
		t.Reason = run.ReasonUnreachable
	}
	return &trouble.Causes([]trouble.Trouble{t}, text.Mask{}, 1)[0]
}

// failure is the observation of a member that could not be looked at, or not be synced.
func failure(err error) fleet.Observation {
	return fleet.Observation{Error: causeOf(err), Offline: trouble.Classify(err).ErrorCode == run.CodeOutage}
}
