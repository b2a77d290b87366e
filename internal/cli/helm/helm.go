// Package helm provides the part of the command line that is Helm's. It mounts the commands from Helm's library, and
// prints the result of a run in the form that Helm would.
package helm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	helmcmd "helm.sh/helm/v4/pkg/cmd"
	"helm.sh/helm/v4/pkg/kube"

	_ "github.com/belay/belay/internal/cli/helm/english" // for a quick start
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/util/text"
)

// RunCommands are Belay's runs under Helm's name. Their help and dry runs, and all other commands, are Helm's own.
var RunCommands = []string{"install", "upgrade", "rollback", "uninstall"}

// Line is one command line of Helm's. A process can have only one, since Helm keeps its settings in a global.
type Line struct {
	root *cobra.Command
	args []string
}

// Options say how a Line differs from Helm's.
type Options struct {
	// Version is that of the library in full, which itself knows only its first two numbers.
	Version string
	// AsBelay has help name the program belay, and has template take Kustomize folders and YAML too.
	AsBelay bool
}

// Parse loads Helm's commands and its plugins.
func Parse(args []string, options Options) (*Line, error) {
	kube.ManagedFieldsManager = fields.Manager       // it would go by the program's name
	line, err := parseWith(os.Stdout, args, options) // a plugin gets the terminal only if this is the file itself
	if err != nil {
		return nil, err
	}
	command := line.command()
	path := strings.TrimPrefix(command.CommandPath(), line.root.Name()+" ")
	switch path {
	case "version":
		return parseWith(versionWriter{os.Stdout, options.Version}, args, options)
	case "template":
		adaptSource(command, options.AsBelay)
	case "install", "upgrade", "show all", "show chart", "show crds", "show readme", "show values":
		adaptSource(command, false)
	}
	if slices.Contains(RunCommands, path) {
		allowOnlyDryRuns(command)
	}
	return line, nil
}

// allowOnlyDryRuns goes by the command's own reading of its flags, so that no line reaches Helm's rollback by mistake.
func allowOnlyDryRuns(command *cobra.Command) {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		value := command.Flag("dry-run").Value.String()
		if isOn, err := strconv.ParseBool(value); value == "none" || err == nil && !isOn {
			return errors.New("this command looked like a dry run to Belay, but not to Helm's library; " +
				"nothing was changed")
		}
		return run(command, args)
	}
}

func parseWith(out io.Writer, args []string, options Options) (*Line, error) {
	root, err := helmcmd.NewRootCmd(out, args, helmcmd.SetupLogging)
	if err != nil {
		return nil, err
	}
	root.SilenceErrors = true
	root.SetArgs(args)
	if options.AsBelay {
		root.Use = "belay"
	}
	return &Line{root, args}, nil
}

func (l *Line) command() *cobra.Command {
	found, _, _ := l.root.Find(l.args) // for an unknown one it is the root
	return found
}

// IsPlugin reports whether the line calls a plugin. Only those parse their own flags.
func (l *Line) IsPlugin() bool { return l.command().DisableFlagParsing }

// Ignoring has the line's command take some flags of another set, which mean nothing to it.
func (l *Line) Ignoring(names []string, from *pflag.FlagSet) *Line {
	for _, name := range names {
		if flag := from.Lookup(name); flag != nil {
			l.command().Flags().AddFlag(flag)
		}
	}
	return l
}

// Run carries the line out, and returns the exit code.
func (l *Line) Run() int {
	command, err := l.root.ExecuteC()
	if err == nil {
		return 0
	}
	user := command.Flag("username")
	message := source.ExplainRefusal(err.Error(), user != nil && user.Changed)
	ofPlugin, isOfPlugin := errors.AsType[helmcmd.CommandError](err)
	if !isOfPlugin || l.root.Name() == "helm" { // a plugin has printed an error of its own
		message = text.ErrorLine(message)
	}
	fmt.Fprintln(os.Stderr, message)
	if isOfPlugin {
		return ofPlugin.ExitCode
	}
	return 1
}
