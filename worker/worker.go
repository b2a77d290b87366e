// Package worker runs Belay's workflows and activities for one cluster, against a team's own Temporal.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/activities"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/upgrade"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
	"github.com/belay/belay/workflows"
)

// Config configures a worker.
type Config struct {
	Temporal client.Options
	// TaskQueue is the queue of this worker's cluster. The default is "belay".
	TaskQueue string
	Cluster   *rest.Config
	// InCluster is set if the worker can reach the cluster's Services directly.
	InCluster bool
	// ServiceAccount, if set, is impersonated in each release's own namespace.
	ServiceAccount string
	// Listen is the address for /healthz, /readyz and /metrics. Empty serves none.
	Listen string
	// UIURL is the address of Temporal's web UI, for the links in notifications.
	UIURL string
	// Notify is told of the runs that name no webhook of their own.
	Notify release.Webhook
	Logger *slog.Logger
}

// drainTimeout is how long steps in flight may continue after a stop. Longer ones are taken up by another worker.
const drainTimeout = 5 * time.Second

const redialEvery = 2 * time.Second

// Run works until ctx ends.
func Run(ctx context.Context, config Config) error {
	if config.Cluster == nil {
		return errors.New("a worker needs a cluster")
	}
	logger := cmp.Or(config.Logger, slog.Default())
	ctx = logs.Into(ctx, logger)
	config.Temporal.Logger = log.NewStructuredLogger(logger)
	config.Temporal.Namespace = cmp.Or(config.Temporal.Namespace, client.DefaultNamespace)
	cluster, err := kube.Connect(config.Cluster)
	if err != nil {
		return err
	}
	cluster.InCluster = config.InCluster
	health := newProbes(logger)
	if config.Listen != "" {
		server, err := serve(ctx, config.Listen, health.routes())
		if err != nil {
			return err
		}
		defer server.Close()
	}
	conn, err := dial(ctx, config)
	if ctx.Err() != nil && err != nil {
		return nil // it was stopped while it waited
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.EnsureAttributes(ctx); err != nil {
		return err
	}
	env := service.NewEnvironment(conn, service.Config{
		Reach:   reach(cluster, config.ServiceAccount),
		UIURL:   config.UIURL,
		Notify:  config.Notify,
		Logger:  logger,
		Metrics: health.registry,
	})
	upgrader := upgrade.New(ctx, conn, env.Cluster)
	w := conn.NewWorker(drainTimeout, upgrader)
	workflows.Register(w)
	activities.Register(w, conn, env)
	health.working.Store(conn)
	go upgrader.Sweep()
	stop := make(chan any)
	context.AfterFunc(ctx, func() { close(stop) })
	return w.Run(stop)
}

// reach gives every run the worker's own credentials. Nothing in a run's input can choose others.
func reach(own *kube.Cluster, account string) func(string, run.Lease) (*kube.Cluster, error) {
	accounts := service.NewAccounts(own)
	return func(namespace string, _ run.Lease) (*kube.Cluster, error) {
		if account == "" {
			return own, nil
		}
		return accounts.As(namespace, account)
	}
}

// dial waits for a Temporal that does not answer, if the worker has a readiness probe to say so.
func dial(ctx context.Context, config Config) (conn *connection.Conn, err error) {
	err = wait.PollUntilContextCancel(ctx, redialEvery, true, func(ctx context.Context) (bool, error) {
		conn, err = connection.Dial(ctx, config.Temporal, config.TaskQueue)
		if config.Listen != "" && connection.IsUnreachable(err) {
			logs.Dropped(ctx, "waiting for Temporal", err)
			return false, nil
		}
		return true, err
	})
	return conn, err
}
