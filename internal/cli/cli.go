// Package cli is the belay command. It drives runs through package starter alone.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/starter"
)

// exit is an error that is only an exit code: all that there is to say has been printed.
type exit int

// The exit codes are a contract.
const (
	exitRefused exit = 1
	exitChanges exit = 2
	exitHeld    exit = 3
	exitEnded   exit = 4
	exitLate    exit = 5
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// RunEngine is the embedded engine. It is passed in, so that this package does not link the Temporal server.
type RunEngine func(context.Context, enginedir.Dir) error

// app is what all commands share.
type app struct {
	config    starter.Config
	namespace string
	colour    string
	debug     bool
	klog      []*pflag.Flag
	output    string
	helm      helmPaths
	runEngine RunEngine

	stdin func() *bufio.Reader
}

// signalled is the cause of a context that a signal ended.
type signalled struct{ os.Signal }

func (s signalled) Error() string { return "stopped by the signal " + s.String() }

// byPerson tells Ctrl-C on a terminal from a cancelled pipeline.
func (s signalled) byPerson() bool {
	return s.Signal == os.Interrupt && (isTerminal(os.Stdin) || isTerminal(os.Stderr))
}

// Main runs the command line, and returns the exit code.
func Main(runEngine RunEngine) int {
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() { stop(signalled{<-signals}) }() // later ones are ignored: a pipeline sends SIGINT and then SIGTERM, while the pause is being recorded

	err := Command(runEngine).ExecuteContext(ctx)
	if err == nil {
		return 0
	} else if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	} else if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	fmt.Fprintln(os.Stderr, "Error:", text.Clean(err.Error()))
	if open, ok := errors.AsType[*starter.OpenRunError](err); ok && open.Status.Phase.Held() {
		return int(exitHeld)
	}
	return int(exitRefused)
}

// Command is the tree of commands.
func Command(runEngine RunEngine) *cobra.Command {
	a := &app{runEngine: runEngine, stdin: sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(os.Stdin) })}
	root := &cobra.Command{
		Use:   "belay",
		Short: "Install and upgrade on Kubernetes; when something fails, pause with the evidence",
		Long: `Belay installs and upgrades Helm charts, Kustomize folders and plain YAML. When something
fails it pauses, says why, and goes on from that step once you decide. It never rolls back by itself.

Exit codes: 0 succeeded, 1 refused or lost contact, 2 plan found changes, 3 held,
4 aborted or superseded, 5 finished with objects not ready.`,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.begin() },
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if refused, ok := errors.AsType[refusedFlag](err); ok {
			return refused
		}
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	a.globalFlags(root.PersistentFlags())
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	cobra.EnableCommandSorting = false
	group("Release", a.install(), a.upgrade(), a.plan(), a.rollback(), a.uninstall())
	group("Look", a.status(), a.watch(), a.history(), a.list(), a.ui())
	group("Decide", append(a.decisions(), a.fix())...)
	group("Operate", a.fleet(), a.engine(), a.worker())
	root.AddCommand(a.version())
	return root
}

func (a *app) begin() error {
	if driver := os.Getenv("HELM_DRIVER"); driver != "" && driver != "secret" && driver != "secrets" {
		return fmt.Errorf("HELM_DRIVER=%s is not supported: Belay keeps records in Secrets, which is Helm's default; unset it", driver)
	}
	if a.colour != "auto" && a.colour != "always" && a.colour != "never" {
		return fmt.Errorf("--color must be auto, always or never, not %q", a.colour)
	}
	if a.output = cmp.Or(a.output, "table"); a.output != "table" && a.output != "json" && a.output != "yaml" {
		return fmt.Errorf("-o must be table, json or yaml, not %q", a.output)
	}
	// Libraries log what Belay reports in its own words, and Helm's may log values.
	if klog.SetSlogLogger(slog.New(slog.DiscardHandler)); a.debug || slices.ContainsFunc(a.klog, func(flag *pflag.Flag) bool { return flag.Changed }) {
		klog.ClearLogger()
		slog.SetLogLoggerLevel(slog.LevelDebug)
	} else {
		log.SetOutput(io.Discard)
	}
	a.config.Stdin, a.config.Progress = os.Stdin, os.Stderr
	a.config.Program, _ = os.Executable() // failing that, PATH is searched
	return nil
}

// withClient makes a command's RunE.
func (a *app) withClient(do func(context.Context, *starter.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		client, err := starter.New(a.config)
		if err != nil {
			return err
		}
		defer client.Close()
		a.namespace = cmp.Or(a.namespace, client.Namespace())
		return do(command.Context(), client, args)
	}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// interactive reports whether a person is there to ask.
func interactive() bool {
	return isTerminal(os.Stdin) && isTerminal(os.Stderr) && os.Getenv("CI") == ""
}

func (a *app) screen(file *os.File) view.Screen {
	screen := view.Screen{Writer: file}
	if os.Getenv("TERM") != "dumb" {
		screen.Width, screen.Height, _ = term.GetSize(int(file.Fd())) // a pipe has no size
	}
	screen.Colour = a.colour == "always" || a.colour == "auto" && screen.Width > 0
	return screen
}

// result prints to stdout: as JSON or YAML if that was asked for, and otherwise for people.
func result[T any](a *app, value T, forPeople func(view.Screen)) error {
	if a.output == "table" {
		forPeople(a.screen(os.Stdout))
		return nil
	}
	data, err := json.MarshalIndent(value, "", "  ")
	if data = append(data, '\n'); err == nil && a.output == "yaml" {
		data, err = yaml.JSONToYAML(data)
	}
	if err == nil {
		_, err = os.Stdout.Write(data)
	}
	return err
}

// takes checks the number of arguments, and says what they are.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("got %s; the usage is: %s", text.Count(len(args), "argument"), command.UseLine())
		}
		return nil
	}
}

// completeRelease completes the first argument with the names of releases.
func (a *app) completeRelease(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var names []string
	_ = a.withClient(func(ctx context.Context, client *starter.Client, _ []string) error { // with no cluster, there is nothing to offer
		lines, err := client.List(ctx, a.namespace)
		for _, line := range lines {
			names = append(names, line.Release+"\t"+string(line.Phase))
		}
		return err
	})(command, args)
	return names, cobra.ShellCompDirectiveNoFileComp
}
