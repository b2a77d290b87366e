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
	"github.com/belay/belay/internal/util/text"
)

func (a *app) engine() *cobra.Command {
	start := engineCommand("start", "Start the engine", a.startEngine)
	a.outputFlag(start.Flags())
	status := engineCommand("status", "Say whether the engine is running", a.printEngineStatus)
	a.outputFlag(status.Flags())
	stop := engineCommand("stop", "Stop the engine; its runs continue when it starts again", stopEngine)
	env := engineCommand("env", "Print the variables that connect Temporal's CLI to the engine", a.printEngineEnv)
	run := engineCommand("run", "Run the engine in the foreground", a.runEngine)
	run.Hidden = true

	parent := &cobra.Command{
		Use:   "engine",
		Short: "Manage the embedded engine",
		Args:  cobra.NoArgs,
		RunE:  showHelp,
		Long: "The embedded engine is a Temporal server and a worker, under $BELAY_HOME. " +
			"The first command that needs it starts it,\nand it exits when it has been idle for ten minutes with no " +
			"unfinished run.",
	}
	parent.AddCommand(start, status, stop, env, run)
	return parent
}

// engineCommand makes a command that acts on the engine's directory.
func engineCommand(use, short string, do func(context.Context, enginedir.Dir) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: argsBetween(0, 0)}
	command.RunE = func(command *cobra.Command, _ []string) error {
		dir, err := enginedir.Find("")
		if err != nil {
			return err
		}
		return do(command.Context(), dir)
	}
	return command
}

func (a *app) startEngine(ctx context.Context, dir enginedir.Dir) error {
	if _, err := a.ensureEngine(ctx, dir); err != nil {
		return err
	}
	return a.printEngineStatus(ctx, dir)
}

func (a *app) runEngine(ctx context.Context, dir enginedir.Dir) error {
	return a.embedded.Run(ctx, dir)
}

func stopEngine(ctx context.Context, dir enginedir.Dir) error {
	wasRunning, err := dir.Stop(ctx)
	if err != nil {
		return err
	}
	if wasRunning {
		fmt.Println("The engine has stopped. Its runs continue when it starts again.")
	} else {
		fmt.Println("The engine is not running.")
	}
	return nil
}

func showHelp(command *cobra.Command, _ []string) error { return command.Help() }

func (a *app) ensureEngine(ctx context.Context, dir enginedir.Dir) (enginedir.Engine, error) {
	engine, started, err := dir.EnsureEngine(ctx, a.config.Program, enginedir.UntilIdle)
	if started && engine.Notice != "" {
		fmt.Fprintln(os.Stderr, engine.Notice)
	}
	return engine, err
}

// engineStatus is the output of `belay engine status -o json`.
type engineStatus struct {
	Running bool          `json:"running"`
	Dir     enginedir.Dir `json:"home"`
	PID     int           `json:"pid,omitempty"`
	Address string        `json:"address,omitempty"`
	Since   time.Time     `json:"since,omitzero"`
}

func (a *app) printEngineStatus(_ context.Context, dir enginedir.Dir) error {
	status := engineStatus{Dir: dir}
	line := fmt.Sprintf("The engine in %s is not running.", dir)
	if engine, running := dir.Running(); running {
		status.Running = true
		status.PID = engine.PID
		status.Address = engine.Address
		status.Since = engine.Since
		line = fmt.Sprintf("The engine in %s is running as process %d, at %s.", dir, engine.PID, engine.Address)
	}
	return printResult(a, status, func(screen view.Screen) { fmt.Fprintln(screen, line) })
}

func (a *app) printEngineEnv(ctx context.Context, dir enginedir.Dir) error {
	engine, err := a.ensureEngine(ctx, dir)
	if err != nil {
		return err
	}
	export := func(name, value string) { fmt.Printf("export %s=%s\n", name, text.ShellWord(value)) }
	export("TEMPORAL_ADDRESS", engine.Address)
	export("TEMPORAL_NAMESPACE", enginedir.Namespace)
	export("TEMPORAL_TLS_SERVER_NAME", enginedir.ServerName)
	export("TEMPORAL_TLS_SERVER_CA_CERT_PATH", dir.Certificate())
	export("TEMPORAL_TLS_CLIENT_CERT_PATH", dir.Certificate())
	export("TEMPORAL_TLS_CLIENT_KEY_PATH", dir.Key())
	export(connection.EngineVariable, engine.Address)
	return nil
}
