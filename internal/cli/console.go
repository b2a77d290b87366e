package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/console"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/guard"
	"github.com/belay/belay/starter"
)

func (a *app) console() *cobra.Command {
	var printOnly bool
	var contexts []string
	var temporalUI string
	command := &cobra.Command{
		Use:               "console [NAME]",
		Short:             "Open a web page on which you can see runs and decide on them",
		Args:              argsBetween(0, 1),
		ValidArgsFunction: a.completeRelease,
		Long: "Serve the console on loopback, with your credentials, until this command is stopped. " +
			"It prints a link with a token, and on a terminal opens it. NAME is a release or a fleet.",
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			config, err := a.consoleConfig(temporalUI)
			if err != nil {
				return err
			}
			config.Clusters, err = a.consoleClusters(contexts)
			if err != nil {
				return err
			}
			page, err := a.firstPage(ctx, client, optionalArg(args, 0))
			if err != nil {
				return err
			}
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			address := listener.Addr().String()
			token := rand.Text()
			showAddress(ctx, "http://"+address+page+"?token="+token, printOnly)
			fmt.Fprintln(os.Stderr, "The console is served until you stop this command. Runs continue after that.")
			guarded := guard.Guard{Address: address, Token: token, Command: "belay console", Next: console.New(config)}
			return serveUntilStopped(ctx, listener, console.Protect(address, console.WithPublic(guarded)))
		}),
	}
	f := command.Flags()
	f.BoolVar(&printOnly, "no-browser", false, "only print the link")
	f.StringSliceVar(&contexts, "contexts", nil, "also show the kube contexts of these `names`")
	temporalUIFlag(f, &temporalUI)
	return command
}

func temporalUIFlag(f *pflag.FlagSet, into *string) {
	f.StringVar(into, "ui-url", "", "the `URL` of your own Temporal's web UI, for links to it")
}

// consoleConfig has all but the clusters, and who may do what.
func (a *app) consoleConfig(temporalUI string) (console.Config, error) {
	options, isExternal, err := a.temporalSettings().External()
	config := console.Config{HasOwnTemporal: isExternal, OpensEngineUI: !isExternal, Logger: slog.Default()}
	if temporalUI != "" {
		config.TemporalUI = connection.WorkflowsPage(temporalUI, cmp.Or(options.Namespace, "default"))
	}
	return config, err
}

func (a *app) temporalSettings() connection.Settings {
	c := a.config
	return connection.Settings{Address: c.TemporalAddress, Namespace: c.TemporalNamespace, Profile: c.TemporalProfile}
}

// consoleClusters begins with the command's own.
func (a *app) consoleClusters(others []string) (clusters []*console.Cluster, _ error) {
	contexts, err := a.kubeTarget().Contexts()
	if err != nil {
		return nil, err
	}
	if _, isExternal, _ := a.temporalSettings().External(); isExternal && len(others) > 0 {
		return nil, errors.New("with your own Temporal each cluster has its task queue, so open one console for each")
	}
	seen := map[string]bool{}
	for _, name := range append([]string{contexts.Current()}, others...) {
		if seen[name] {
			continue
		}
		seen[name] = true
		if _, err := contexts.Connect(name); err != nil {
			return nil, err
		}
		config := a.config
		config.KubeContext = name
		config.Stdin = nil
		config.ForCIJob = false // the runs that it resumes outlive it
		clusters = append(clusters, console.NewCluster(name, config, ""))
	}
	clusters[0].Namespace = a.namespace
	return clusters, nil
}

// firstPage is that of the release with that name, or else of the fleet, or the overview.
func (a *app) firstPage(ctx context.Context, client *starter.Client, name string) (string, error) {
	if name == "" {
		return "/", nil
	}
	_, err := client.History(ctx, a.namespace, name)
	if !errors.Is(err, starter.ErrNotFound) {
		return console.PagePath(run.ReleasePages, a.namespace, name), err
	}
	fleets := starter.NewFleets(a.config, starter.FleetOptions{Namespace: a.namespace})
	defer fleets.Close()
	rollouts, fleetErr := fleets.History(ctx, name)
	if fleetErr != nil {
		return "", err
	}
	latest := rollouts[len(rollouts)-1]
	return console.PagePath(run.FleetPages, run.PageNamespace(latest.Home), latest.Name), nil
}

// serveUntilStopped lets the decisions that are on their way arrive. To be stopped is no error.
func serveUntilStopped(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseBudget)
	defer cancel()
	_ = server.Shutdown(ctx) // what has not ended by then ends with the process
	return nil
}
