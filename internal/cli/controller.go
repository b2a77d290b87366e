package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/controller"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
)

func (a *app) controller() *cobra.Command {
	var config controller.Config
	command := &cobra.Command{
		Use:   "controller",
		Short: "Run the controller, which deploys BelayRelease resources",
		Long: "Run the controller for BelayRelease resources. " +
			"It does everything as each resource's service account.\n" +
			"It has an engine of its own, unless --temporal-address names a Temporal. Its replicas elect a leader\n" +
			"in the namespace that -n names, or in their own. It also sends the reminders of the cluster's policy,\n" +
			"and notes them in a ConfigMap there.",
		Args: argsBetween(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			config.OwnNamespace = cmp.Or(a.namespace, a.kubeTarget().Namespace())
			return a.runController(command.Context(), config)
		},
	}
	f := command.Flags()
	f.StringVar(&config.Listen, "listen", "", "the `address` for /healthz, /readyz and /metrics, such as :8080")
	f.StringSliceVar(&config.Namespaces, "namespaces", nil, "act only in the namespaces of these `names`")
	f.IntVar(&config.Concurrent, "concurrent", 20, "how many runs begin at once")
	f.BoolVar(&config.ElectsLeader, "leader-elect", true, "act only while this replica is the leader")
	f.StringVar(&config.UIURL, "ui-url", "", "the `URL` of an external Temporal's web UI, for links")
	f.StringVar(&config.RemindersAccount, "reminders-account", "",
		"look for runs that need a reminder as the service account of this `name`, in the controller's namespace")
	notifyFlags(f, &config.Notify)
	command.AddCommand(&cobra.Command{
		Use:   "ui",
		Short: "Print the address of Temporal's web UI in a controller on this machine, or in this pod",
		Args:  argsBetween(0, 0),
		RunE:  func(*cobra.Command, []string) error { return printControllerUI() },
	})
	return command
}

// runController completes the configuration from the global flags, and works until ctx ends.
func (a *app) runController(ctx context.Context, config controller.Config) error {
	if config.Concurrent < 1 {
		return errors.New("--concurrent must be 1 or more")
	}
	temporal, external, err := a.temporalSettings().External()
	if err := cmp.Or(err, checkDriver()); err != nil {
		return err
	}
	config.Temporal, config.TaskQueue = temporal, a.config.TaskQueue
	if !external {
		dir, err := controllerDir()
		if err != nil {
			return err
		}
		config.UIURL = ""
		config.Embed = func(ctx context.Context, work func(context.Context, *connection.Conn) error) error {
			return a.embedded.Embed(ctx, dir, work)
		}
	}
	config.Cluster, config.InCluster, err = a.workerCluster()
	if err != nil {
		return err
	}
	config.Cluster.QPS, config.Cluster.Burst = a.config.QPS, a.config.Burst
	config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	return controller.Run(ctx, config)
}

// controllerDir keeps the controller's engine apart from that of the commands on the same machine.
func controllerDir() (enginedir.Dir, error) {
	home, err := enginedir.Find("")
	return enginedir.Dir(home.Path("controller")), err
}

func printControllerUI() error {
	dir, err := controllerDir()
	if err != nil {
		return err
	}
	engine, isRunning := dir.Running()
	if !isRunning {
		return errors.New("no controller is running its engine here; run this command in the leader's pod or, " +
			"if the controller uses your own Temporal, open that Temporal's web UI")
	}
	conn := connection.Conn{Engine: engine, Namespace: enginedir.Namespace}
	fmt.Println(conn.UIAddress(""))
	if address, err := url.Parse(engine.UI); err == nil && os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		pod, _ := os.Hostname() // it is only a part of a hint
		fmt.Fprintf(os.Stderr, "To reach it from your machine: kubectl port-forward pod/%s %s\n", pod, address.Port())
	}
	return nil
}
