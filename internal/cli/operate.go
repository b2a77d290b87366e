package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/link"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/worker"
)

func (a *app) engine() *cobra.Command {
	parent := &cobra.Command{
		Use: "engine", Short: "Manage the embedded engine", Args: cobra.NoArgs, RunE: showHelp,
		Long: "The embedded engine is a Temporal server and a worker, under $BELAY_HOME. The first command that needs it starts it,\nand it exits when it has been idle for ten minutes with no open run.",
	}
	add := func(use, short string, do func(context.Context, home.Home) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: takes(0, 0), RunE: func(command *cobra.Command, _ []string) error {
			folder, err := home.Find("")
			if err != nil {
				return err
			}
			return do(command.Context(), folder)
		}}
		parent.AddCommand(command)
		return command
	}
	a.outputFlag(add("start", "Start the engine", func(ctx context.Context, folder home.Home) error {
		if _, err := a.ensureEngine(ctx, folder); err != nil {
			return err
		}
		return a.engineStatus(ctx, folder)
	}).Flags())
	a.outputFlag(add("status", "Say whether the engine is running", a.engineStatus).Flags())
	add("stop", "Stop the engine; its runs come back with it", func(ctx context.Context, folder home.Home) error {
		wasRunning, err := folder.Stop(ctx)
		if err == nil && wasRunning {
			fmt.Println("The engine has stopped. Its open runs come back with it.")
		} else if err == nil {
			fmt.Println("The engine is not running.")
		}
		return err
	})
	add("env", "Print the exports with which Temporal's own CLI reaches the engine", a.engineEnv)
	add("run", "Run the engine in the foreground", a.runEngine).Hidden = true
	return parent
}

func showHelp(command *cobra.Command, _ []string) error { return command.Help() }

func (a *app) ensureEngine(ctx context.Context, folder home.Home) (home.Engine, error) {
	engine, started, err := folder.Ensure(ctx, a.config.Program)
	if started && engine.Notice != "" {
		fmt.Fprintln(os.Stderr, engine.Notice)
	}
	return engine, err
}

func (a *app) engineStatus(_ context.Context, folder home.Home) error {
	status := struct {
		Running bool      `json:"running"`
		Home    home.Home `json:"home"`
		PID     int       `json:"pid,omitempty"`
		Address string    `json:"address,omitempty"`
		Since   time.Time `json:"since,omitzero"`
	}{Home: folder}
	line := fmt.Sprintf("The engine in %s is not running.", folder)
	if engine, running := folder.Running(); running {
		status.Running, status.PID, status.Address, status.Since = true, engine.PID, engine.Address, engine.Since
		line = fmt.Sprintf("The engine in %s is running as process %d, at %s.", folder, engine.PID, engine.Address)
	}
	return result(a, status, func(screen view.Screen) { fmt.Fprintln(screen, line) })
}

func (a *app) engineEnv(ctx context.Context, folder home.Home) error {
	engine, err := a.ensureEngine(ctx, folder)
	if err != nil {
		return err
	}
	for _, variable := range [][2]string{
		{"TEMPORAL_ADDRESS", engine.Address}, {"TEMPORAL_NAMESPACE", home.Namespace}, {"TEMPORAL_TLS_SERVER_NAME", home.ServerName},
		{"TEMPORAL_TLS_SERVER_CA_CERT_PATH", folder.Certificate()}, {"TEMPORAL_TLS_CLIENT_CERT_PATH", folder.Certificate()}, {"TEMPORAL_TLS_CLIENT_KEY_PATH", folder.Key()},
		{link.EngineVariable, engine.Address},
	} {
		fmt.Printf("export %s=%s\n", variable[0], quote(variable[1]))
	}
	return nil
}

func (a *app) worker() *cobra.Command {
	var config worker.Config
	command := &cobra.Command{
		Use: "worker", Short: "Run a worker for one cluster, against your own Temporal", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			c := a.config
			var external bool
			config.Temporal, external, err = link.Settings{Address: c.TemporalAddress, Namespace: c.TemporalNamespace, Profile: c.TemporalProfile}.External()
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

// version is set by the release build. Otherwise the module's is used.
var version string

func (a *app) version() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print the versions of Belay and of the libraries that decide its behaviour", Args: takes(0, 0)}
	command.RunE = func(*cobra.Command, []string) error {
		modules := map[string]string{}
		if build, ok := debug.ReadBuildInfo(); ok {
			modules[""] = build.Main.Version
			for _, dependency := range build.Deps {
				modules[dependency.Path] = dependency.Version
			}
		}
		v := struct {
			Version  string `json:"version"`
			Helm     string `json:"helm"`
			Temporal string `json:"temporal"`
			Go       string `json:"go"`
		}{cmp.Or(version, modules[""]), modules["helm.sh/helm/v4"], modules["go.temporal.io/server"], runtime.Version()}
		return result(a, v, func(screen view.Screen) {
			fmt.Fprintf(screen, "belay %s (Helm %s, Temporal %s, %s)\n", v.Version, v.Helm, v.Temporal, v.Go)
		})
	}
	a.outputFlag(command.Flags())
	return command
}

func postRender() *cobra.Command {
	return &cobra.Command{
		Use: render.PostRenderCommand, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return render.PostRender(command.Context(), args[0], args[1:], os.Stdin, os.Stdout)
		},
	}
}
