package activities

import (
	"cmp"
	"context"
	"errors"

	"go.temporal.io/sdk/activity"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/execution"
	"github.com/belay/belay/internal/fleet/site"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
)

// site is this process's way to a fleet's clusters. credentials names the embedded engine's, by context.
func (a *activities) site(credentials map[string]string) site.Site {
	reach := func(context, namespace string) (runs.Controller, error) {
		controller := runs.Controller{Temporal: connection.Established(a.temporal)}
		if a.temporal.EngineDir != "" {
			controller.Credentials = cmp.Or(credentials[context], site.NoCredentials)
		}
		var err error
		controller.Cluster, err = a.env.Cluster(namespace, run.Lease{Credentials: controller.Credentials})
		return controller, err
	}
	return site.Site{Reach: reach, Webhook: a.env.Webhook(), Cache: a.cache.fleets}
}

func (a *activities) atFleetHome(ctx context.Context, call fleet.Call) (fleet.Reply, error) {
	ctx = logs.Into(ctx, a.env.Logger())
	return a.site(map[string]string{call.Home.Context: call.Credentials}).AtHome(ctx, call), nil
}

// doFleetTask fails only where Temporal is to try the task again.
func (a *activities) doFleetTask(ctx context.Context, task fleet.Task) (fleet.Result, error) {
	if task.Kind == fleet.Sync && checkExecution(ctx, task.Execution) != nil {
		return fleet.Result{Found: []fleet.Observation{{Outcome: fleet.Deferred}}}, nil
	}
	ctx, stop := context.WithCancelCause(logs.Into(ctx, a.env.Logger()))
	defer stop(nil)
	go a.heartbeat(ctx, stop)
	here := a.site(task.Credentials)
	if a.temporal.EngineDir == "" && task.Home.TaskQueue != a.temporal.TaskQueue {
		here.RemoteHome = &site.RemoteHome{
			Hands: execution.Errands{Conn: a.temporal},
			Confirm: func(ctx context.Context) error {
				return a.temporal.RecordActivityHeartbeat(ctx, activity.GetInfo(ctx).TaskToken)
			},
		}
	}
	result := here.Do(ctx, task)
	if why := task.StillWaitsFor(result); why != nil {
		return result, errors.New("still waiting: " + why.Message)
	}
	return result, ctx.Err() // a worker that is stopping has found nothing out
}
