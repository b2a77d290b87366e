package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/worker"
)

func (a *app) worker() *cobra.Command {
	var config worker.Config
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker for one cluster, against your own Temporal",
		Args:  argsBetween(0, 0),
		RunE:  func(command *cobra.Command, _ []string) error { return a.runWorker(command.Context(), config) },
	}
	f := command.Flags()
	f.StringVar(&config.Listen, "listen", "", "the `address` for /healthz, /readyz and /metrics, such as :8080")
	f.StringVar(&config.ServiceAccount, "impersonate-service-account", "",
		"act as the service account of this `name` in each release's namespace")
	f.StringVar(&config.UIURL, "ui-url", "", "the `URL` of Temporal's web UI, for links in notifications")
	notifyFlags(f, &config.Notify)
	return command
}

// runWorker completes the configuration from the global flags, and works until ctx ends.
func (a *app) runWorker(ctx context.Context, config worker.Config) error {
	temporal, external, err := a.temporalSettings().External()
	if err != nil {
		return err
	}
	if !external {
		return errors.New("a worker needs a Temporal: pass --temporal-address, or set TEMPORAL_ADDRESS")
	}
	cluster, inCluster, err := a.workerCluster()
	if err != nil {
		return err
	}
	cluster.QPS = a.config.QPS
	cluster.Burst = a.config.Burst

	config.Temporal = temporal
	config.TaskQueue = a.config.TaskQueue
	config.Cluster = cluster
	config.InCluster = inCluster
	config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	return worker.Run(ctx, config)
}

// workerCluster is the cluster of the worker's pod, unless there is no pod or a kubeconfig is named.
func (a *app) workerCluster() (config *rest.Config, inCluster bool, err error) {
	target := a.kubeTarget()
	if config, isPod := target.InPod(); isPod {
		return config, true, nil
	}
	credentials, err := target.Capture()
	if err != nil {
		return nil, false, err
	}
	config, err = credentials.Config()
	return config, false, err
}

func (a *app) kubeTarget() kube.Target {
	c := a.config
	return kube.Target{
		Kubeconfig: c.Kubeconfig,
		Context:    c.KubeContext,
		Server:     c.KubeAPIServer,
		Token:      c.KubeToken,
		CAFile:     c.KubeCAFile,
		ServerName: c.KubeTLSServerName,
		Insecure:   c.KubeInsecure,
		AsUser:     c.KubeAsUser,
		AsGroups:   c.KubeAsGroups,
	}
}
