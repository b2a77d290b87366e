package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/helm"
	"github.com/belay/belay/internal/util/text"
)

// Main runs the command line, and returns the exit code. The program has two: Belay's, and Helm's under Helm's name.
func Main(embedded *Engine) int {
	args := os.Args[1:]
	isHelm := calledAsHelm()
	besideHelm := belayBesideHelm()
	offerHelmToPlugins(isHelm)
	program := "belay"
	if isHelm {
		if optionalArg(args, 0) != "belay" {
			return mainAsHelm(embedded, besideHelm, args)
		}
		program = besideHelm
		args = args[1:]
	}
	root := newApp(embedded, program).root()
	command, rest, err := root.Find(withoutHelpVerb(args))
	switch {
	case err != nil && !isCobras(args):
		return runPluginOr(root, args)
	case command.Name() == "helm" && optionalArg(args, 0) != "help":
		if len(withoutHelpVerb(args)) < len(args) {
			rest = slices.Insert(rest, 0, args[0])
		}
		return mainAsHelm(embedded, besideHelm, rest)
	case command.GroupID == helmGroup && command.Name() != "helm":
		return runHelm(args, true)
	default:
		return execute(root, args)
	}
}

func calledAsHelm() bool {
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(os.Args[0])), ".exe")
	return name == "helm" || name == "belay-helm" || os.Args[0] == os.Getenv(helmPathVariable)
}

// withoutHelpVerb is the command that a line asks for help or completions with, or else the line.
func withoutHelpVerb(args []string) []string {
	verbs := []string{"help", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}
	if slices.Contains(verbs, optionalArg(args, 0)) {
		return args[1:]
	}
	return args
}

// isCobras reports whether the line has one of the commands that cobra adds only as it runs.
func isCobras(args []string) bool {
	return len(withoutHelpVerb(args)) < len(args) || optionalArg(args, 0) == "completion"
}

const helmGroup = "Helm's commands"

// helmsOwn lists the commands that Main hands to Helm's library. These stand for them in help.
func helmsOwn() (commands []*cobra.Command) {
	aliases := map[string][]string{"show": {"inspect"}, "pull": {"fetch"}, "dependency": {"dep", "dependencies"}}
	for _, one := range [][2]string{
		{"template", "Render a chart, a Kustomize folder or YAML"},
		{"get", "Print a revision's values, manifest, hooks or notes"},
		{"test", "Run a release's tests"},
		{"show", "Print a chart's definition, values or README"},
		{"search", "Search for charts"},
		{"pull", "Download a chart"},
		{"push", "Upload a chart to a registry"},
		{"verify", "Check a chart's signature"},
		{"create", "Start a new chart"},
		{"lint", "Check a chart for errors"},
		{"package", "Make an archive of a chart"},
		{"dependency", "Manage a chart's dependencies"},
		{"repo", "Manage chart repositories"},
		{"registry", "Log in to or out of a registry"},
		{"plugin", "Manage Helm's plugins"},
		{"env", "Print Helm's settings"},
		{"helm", "Run a Helm command with Helm's output, but pause on a failure"},
	} {
		commands = append(commands, &cobra.Command{
			Use: one[0], Short: one[1], Aliases: aliases[one[0]], DisableFlagParsing: true, RunE: showHelp,
		})
	}
	return commands
}

func parseHelm(args []string, asBelay bool) (*helm.Line, error) {
	return helm.Parse(args, helm.Options{Version: readVersions().Helm, AsBelay: asBelay})
}

func runHelm(args []string, asBelay bool) int {
	line, err := parseHelm(args, asBelay)
	if err != nil {
		fmt.Fprintln(os.Stderr, text.ErrorLine(err.Error()))
		return int(exitRefused)
	}
	return line.Run()
}

// runPluginOr runs a command that Belay does not have as a plugin, or else has root say that there is none.
func runPluginOr(root *cobra.Command, args []string) int {
	line, err := parseHelm(args, true)
	if err != nil || !line.IsPlugin() {
		return execute(root, args)
	}
	// A run that the plugin starts is still Belay's: it waits, and holds before it destroys data.
	setenv(variableFor("wait"), cmp.Or(os.Getenv(variableFor("wait")), "watcher"))
	setenv(variableFor("yes"), cmp.Or(os.Getenv(variableFor("yes")), "false"))
	return line.Run()
}
