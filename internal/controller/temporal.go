package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/log"
	"k8s.io/apimachinery/pkg/util/wait"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/belay/belay/activities"
	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/upgrade"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/workflows"
)

// drainTimeout is how long steps in flight may continue after a stop. The next leader takes up those that need longer.
const drainTimeout = 3 * time.Second

// runTemporal carries runs out, for as long as this replica is the leader.
func (r *reconciler) runTemporal(ctx context.Context) error {
	ctx = logs.Into(ctx, r.config.Logger)
	if r.config.Embed != nil {
		return r.config.Embed(ctx, r.work)
	}
	conn, err := r.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.EnsureAttributes(ctx); err != nil {
		return err
	}
	return r.work(ctx, conn)
}

// dial waits for a Temporal that does not answer. The task queue is this controller's alone, since a worker or another
// cluster's controller would carry its runs out with the wrong rights.
func (r *reconciler) dial(ctx context.Context) (conn *connection.Conn, err error) {
	queue := r.config.TaskQueue
	if queue == "" {
		id := r.own.ID(ctx)
		if !id.IsKnown() {
			return nil, errors.New("the cluster does not say which one it is; give its controller a --task-queue")
		}
		queue = fmt.Sprintf("%s-%.13s", r.config.name(), id)
	}
	options := r.config.Temporal
	options.Logger = log.NewStructuredLogger(r.config.Logger)
	err = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		conn, err = connection.Dial(ctx, options, queue)
		if connection.IsUnreachable(err) {
			logs.Dropped(ctx, "waiting for Temporal", err)
			return false, nil
		}
		return true, err
	})
	return conn, err
}

func (r *reconciler) work(ctx context.Context, conn *connection.Conn) error {
	r.conn = conn
	r.env = service.NewEnvironment(conn, service.Config{
		Reach: func(namespace string, lease run.Lease) (*kube.Cluster, error) {
			return r.reach(ctx, namespace, lease)
		},
		UIURL:   r.config.UIURL,
		Notify:  r.config.Notify,
		Logger:  r.config.Logger,
		Metrics: metrics.Registry,
	})
	upgrader := upgrade.New(ctx, conn, r.env.Cluster)
	worker := conn.NewWorker(drainTimeout, upgrader)
	workflows.Register(worker)
	activities.Register(worker, conn, r.env)
	if err := worker.Start(); err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	defer worker.Stop()
	go upgrader.Sweep()
	close(r.working)
	r.config.Logger.Info("Leading", "taskQueue", conn.TaskQueue)
	<-ctx.Done()
	return nil
}

// reach connects as a run's service account. Whoever can reach Temporal can name one in a workflow's input, so it must
// be one that a resource in the run's namespace has named.
func (r *reconciler) reach(ctx context.Context, namespace string, lease run.Lease) (*kube.Cluster, error) {
	if _, isNamed := r.named.Load(kube.ServiceAccountUser(namespace, lease.Account)); !isNamed {
		var resources v1alpha1.BelayReleaseList
		err := r.cached.List(ctx, &resources, kubeclient.InNamespace(namespace))
		namesIt := func(one v1alpha1.BelayRelease) bool { return string(one.Spec.ServiceAccountName) == lease.Account }
		if !slices.ContainsFunc(resources.Items, namesIt) {
			t := trouble.New(trouble.Final, "NoCredentials",
				"the controller carries out only the runs of BelayReleases")
			return nil, cmp.Or[error](err, t.WithCode(run.CodeCredentials))
		}
	}
	return r.as(namespace, lease.Account)
}

// as connects as the service account that a resource names.
func (r *reconciler) as(namespace, account string) (*kube.Cluster, error) {
	user := kube.ServiceAccountUser(namespace, account)
	if user == r.ownName || user == r.config.remindersUser() {
		return nil, trouble.Bad("serviceAccountName is the controller's own account, which no release may use")
	}
	r.named.Store(user, true)
	return r.accounts.As(namespace, account)
}
