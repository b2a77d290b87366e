package cli

import (
	"cmp"
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/worker"
)

func (a *app) worker() *cobra.Command {
	var config worker.Config
	command := &cobra.Command{
		Use: "worker", Short: "Run a worker for one cluster, against your own Temporal", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			c := a.config
			var external bool
			config.Temporal, external, err = connection.Settings{Address: c.TemporalAddress, Namespace: c.TemporalNamespace, Profile: c.TemporalProfile}.External()
			if err != nil || !external {
				return cmp.Or(err, errors.New("a worker needs a Temporal: pass --temporal-address, or set TEMPORAL_ADDRESS"))
			}
			// A pod's own configuration reads its token afresh, which a captured one would not.
			config.Cluster, err = rest.InClusterConfig()
			if config.InCluster = err == nil && c.Kubeconfig == "" && os.Getenv("KUBECONFIG") == ""; !config.InCluster {
				credentials, err := kube.Target{
					Kubeconfig: c.Kubeconfig, Context: c.KubeContext, Server: c.KubeAPIServer, Token: c.KubeToken, CAFile: c.KubeCAFile,
					ServerName: c.KubeTLSServerName, Insecure: c.KubeInsecure, AsUser: c.KubeAsUser, AsGroups: c.KubeAsGroups,
				}.Capture()
				if err != nil {
					return err
				}
				if config.Cluster, err = credentials.Config(); err != nil {
					return err
				}
			}
			config.Cluster.QPS, config.Cluster.Burst = c.QPS, c.Burst
			config.TaskQueue, config.Logger = c.TaskQueue, slog.New(slog.NewJSONHandler(os.Stderr, nil))
			return worker.Run(command.Context(), config)
		},
	}
	f := command.Flags()
	f.StringVar(&config.Listen, "listen", "", "the `address` for /healthz, /readyz and /metrics, such as :8080")
	f.StringVar(&config.ServiceAccount, "impersonate-service-account", "", "act as the service account of this `name` in each release's namespace")
	f.StringVar(&config.UIURL, "ui-url", "", "the `URL` of Temporal's web UI, for links in notifications")
	notifyFlags(f, &config.Notify)
	return command
}
