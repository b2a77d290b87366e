// Package cli is the belay command. It starts and decides on runs only through package starter, as any other program
// would.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/subprocess"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/starter"
)

// Engine is the embedded engine. It is passed in, so that this package does not import the Temporal server.
type Engine struct {
	// Run runs it with a worker of its own, and Embed for the controller.
	Run   func(context.Context, enginedir.Dir) error
	Embed func(context.Context, enginedir.Dir, func(context.Context, *connection.Conn) error) error
}

// app is what all commands share: the global flags, and the process's input.
type app struct {
	config    starter.Config
	namespace string
	colour    string
	debug     bool
	klog      []*pflag.Flag
	output    string
	helm      helmPaths
	embedded  *Engine

	// program is how suggested commands call Belay.
	program string
	// asHelm is set under Helm's name. Standard output is then Helm's, in helmFormat, and Belay's own is a table.
	asHelm     bool
	helmFormat string

	// stdin is one reader for all prompts, so that no prompt buffers the answer to the next.
	stdin func() *bufio.Reader
}

func newApp(embedded *Engine, program string) *app {
	return &app{
		embedded: embedded,
		program:  program,
		stdin:    sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(os.Stdin) }),
	}
}

// execute runs one of Belay's own commands, and returns the exit code.
func execute(root *cobra.Command, args []string) int {
	ctx := cancelOnSignal()
	root.SetArgs(args)
	return conclude(ctx, root.ExecuteContext(ctx))
}

// conclude prints what is still to be said of a command's error, and returns the exit code.
func conclude(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	fmt.Fprintln(asText(os.Stderr), text.ErrorLine(text.Clean(err.Error())))
	if open, ok := errors.AsType[*starter.OpenRunError](err); ok && open.Status.Phase.Held() {
		return int(exitHeld)
	}
	if errors.Is(err, starter.ErrOutdated) {
		return int(exitEnded)
	}
	return int(exitRefused)
}

// Command is the tree of commands.
func Command(embedded *Engine) *cobra.Command { return newApp(embedded, "belay").root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "belay",
		Short: "Install and upgrade on Kubernetes, and pause when something fails",
		Long: `Belay installs and upgrades Helm charts, Kustomize folders and plain YAML. When something
fails, it pauses, says why, and continues from that step when you decide. It never rolls back by itself.

Exit codes: 0 succeeded, 1 refused or lost contact, 2 plan or drift found changes,
3 paused or awaiting approval, 4 aborted or superseded, 5 finished with objects not ready.`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: a.setUp,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if refused, ok := errors.AsType[refusedFlagError](err); ok {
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
	group("Release", a.install(), a.upgrade(), a.plan(), a.apply(), a.rollback(), a.uninstall())
	group("Inspect", a.status(), a.watch(), a.history(), a.diff(), a.drift(), a.list(), a.console(), a.ui())
	group("Decide", append(a.decisions(), a.fix(), a.freeze(), a.unfreeze())...)
	group("Operate", a.fleet(), a.controller(), a.convert(), a.policy(), a.engine(), a.worker(), a.serve())
	group(helmGroup, helmsOwn()...)
	root.AddCommand(a.version(), healthcheck())
	return root
}

// setUp checks the global flags and puts them into effect. It runs before every command.
func (a *app) setUp(command *cobra.Command, _ []string) error {
	a.output = cmp.Or(a.output, formatTable)
	if err := a.checkGlobalFlags(command.Flags()); err != nil {
		return err
	}
	if a.asHelm {
		a.helmFormat = a.output
		a.output = formatTable
		if err := takeHelmsDefaults(command.Flags()); err != nil {
			return err
		}
	}
	subprocess.LeaveRoomForChildren()
	tellPlugins(command.Flags())
	a.setUpLogs(command)
	a.config.Stdin = os.Stdin
	a.config.Progress = asText(os.Stderr)
	// Whoever sets how long the engine idles, or asks for its UI, means it to stay.
	a.config.ForCIJob = onRunner() && os.Getenv("BELAY_ENGINE_IDLE") == "" && command.Name() != "ui"
	a.config.Detached, _ = command.Flags().GetBool("detach") // most commands have no such flag
	a.config.Program, _ = os.Executable()                    // failing that, PATH is searched
	followsARun := command.Flag("detach") != nil || command.Name() == "watch"
	if followsARun && os.Getenv("GITHUB_ACTIONS") == "true" {
		go terminateIfOrphaned(os.Getppid())
	}
	return nil
}

func (a *app) checkGlobalFlags(f *pflag.FlagSet) error {
	if !slices.Contains([]string{"auto", "always", "never"}, a.colour) {
		return fmt.Errorf("--color must be auto, always or never, not %q", a.colour)
	}
	if !allowsFormat(f, a.output) && !slices.Contains([]string{formatTable, formatJSON, formatYAML}, a.output) {
		return fmt.Errorf("-o must be %s, not %q", f.Lookup("output").Usage, a.output)
	}
	return nil
}

// checkDriver refuses to act on releases that are kept where Belay would not see them.
func checkDriver() error {
	driver := os.Getenv("HELM_DRIVER")
	if slices.Contains([]string{"", "secret", "secrets"}, driver) {
		return nil
	}
	return fmt.Errorf("HELM_DRIVER=%s is not supported: Belay stores releases only in Secrets. "+
		"It would not see the releases in this driver's storage, and would install them a second time. "+
		"Use Helm for them, or first move them to Secrets as docs/reference/helm.md shows", driver)
}

// setUpLogs silences all logs but those that were asked for. Libraries log what Belay reports in its own words, and
// Helm's may log values.
func (a *app) setUpLogs(command *cobra.Command) {
	if a.debug {
		logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
		command.SetContext(logs.Into(command.Context(), logger))
	}
	klogFlagGiven := slices.ContainsFunc(a.klog, func(flag *pflag.Flag) bool { return flag.Changed })
	if a.debug || klogFlagGiven {
		klog.ClearLogger()
		slog.SetLogLoggerLevel(slog.LevelDebug)
		return
	}
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	log.SetOutput(io.Discard)
}

// clientCommand is the body of a command that acts on the releases of one cluster.
type clientCommand func(ctx context.Context, client *starter.Client, args []string) error

// withClient makes a command's RunE.
func (a *app) withClient(do clientCommand) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := checkDriver(); err != nil {
			return err
		}
		client, err := starter.New(a.config)
		if err != nil {
			return err
		}
		defer client.Close()
		a.namespace = cmp.Or(a.namespace, client.Namespace())
		setenv("HELM_NAMESPACE", a.namespace)
		return withNamespaceHint(command.Context(), client, do(command.Context(), client, args))
	}
}

// argsBetween checks the number of arguments, and says what they are.
func argsBetween(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("got %s, but the usage is: %s", text.Count(len(args), "argument"), command.UseLine())
		}
		return nil
	}
}

// optionalArg is the argument at the index, or "" if there are fewer.
func optionalArg(args []string, index int) string {
	if index >= len(args) {
		return ""
	}
	return args[index]
}

// completeRelease completes the first argument with the names of releases.
func (a *app) completeRelease(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var names []string
	list := a.withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
		releases, err := client.List(ctx, a.namespace)
		for _, found := range releases {
			names = append(names, found.Release+"\t"+string(found.Phase))
		}
		return err
	})
	_ = list(command, args) // with no cluster, there is nothing to offer
	return names, cobra.ShellCompDirectiveNoFileComp
}
