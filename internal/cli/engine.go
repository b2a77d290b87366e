package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
)

func (a *app) engine() *cobra.Command {
	parent := &cobra.Command{
		Use: "engine", Short: "Manage the embedded engine", Args: cobra.NoArgs, RunE: showHelp,
		Long: "The embedded engine is a Temporal server and a worker, under $BELAY_HOME. The first command that needs it starts it,\nand it exits when it has been idle for ten minutes with no open run.",
	}
	add := func(use, short string, do func(context.Context, enginedir.Dir) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: takes(0, 0), RunE: func(command *cobra.Command, _ []string) error {
			folder, err := enginedir.Find("")
			if err != nil {
				return err
			}
			return do(command.Context(), folder)
		}}
		parent.AddCommand(command)
		return command
	}
	a.outputFlag(add("start", "Start the engine", func(ctx context.Context, folder enginedir.Dir) error {
		if _, err := a.ensureEngine(ctx, folder); err != nil {
			return err
		}
		return a.engineStatus(ctx, folder)
	}).Flags())
	a.outputFlag(add("status", "Say whether the engine is running", a.engineStatus).Flags())
	add("stop", "Stop the engine; its runs come back with it", func(ctx context.Context, folder enginedir.Dir) error {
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

func (a *app) ensureEngine(ctx context.Context, folder enginedir.Dir) (enginedir.Engine, error) {
	engine, started, err := folder.EnsureEngine(ctx, a.config.Program)
	if started && engine.Notice != "" {
		fmt.Fprintln(os.Stderr, engine.Notice)
	}
	return engine, err
}

func (a *app) engineStatus(_ context.Context, folder enginedir.Dir) error {
	status := struct {
		Running bool          `json:"running"`
		Home    enginedir.Dir `json:"home"`
		PID     int           `json:"pid,omitempty"`
		Address string        `json:"address,omitempty"`
		Since   time.Time     `json:"since,omitzero"`
	}{Home: folder}
	line := fmt.Sprintf("The engine in %s is not running.", folder)
	if engine, running := folder.Running(); running {
		status.Running, status.PID, status.Address, status.Since = true, engine.PID, engine.Address, engine.Since
		line = fmt.Sprintf("The engine in %s is running as process %d, at %s.", folder, engine.PID, engine.Address)
	}
	return result(a, status, func(screen view.Screen) { fmt.Fprintln(screen, line) })
}

func (a *app) engineEnv(ctx context.Context, folder enginedir.Dir) error {
	engine, err := a.ensureEngine(ctx, folder)
	if err != nil {
		return err
	}
	for _, variable := range [][2]string{
		{"TEMPORAL_ADDRESS", engine.Address}, {"TEMPORAL_NAMESPACE", enginedir.Namespace}, {"TEMPORAL_TLS_SERVER_NAME", enginedir.ServerName},
		{"TEMPORAL_TLS_SERVER_CA_CERT_PATH", folder.Certificate()}, {"TEMPORAL_TLS_CLIENT_CERT_PATH", folder.Certificate()}, {"TEMPORAL_TLS_CLIENT_KEY_PATH", folder.Key()},
		{connection.EngineVariable, engine.Address},
	} {
		fmt.Printf("export %s=%s\n", variable[0], quote(variable[1]))
	}
	return nil
}
