package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
)

// version is set by the release build. Otherwise the module's is used.
var version string

// versions is the output of `belay version -o json`.
type versions struct {
	Version  string `json:"version"`
	Helm     string `json:"helm"`
	Temporal string `json:"temporal"`
	Go       string `json:"go"`
}

func (a *app) version() *cobra.Command {
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of Belay and of the libraries that decide its behaviour",
		Args:  argsBetween(0, 0),
	}
	short := command.Flags().
		Bool("short", false, "print only the version of Helm's library, followed by + and Belay's version")
	command.RunE = func(*cobra.Command, []string) error {
		v := readVersions()
		if *short {
			fmt.Println(v.Helm + "+belay." + strings.NewReplacer("+", ".", "(", "", ")", "").Replace(v.Version))
			return nil
		}
		return printResult(a, v, func(screen view.Screen) {
			fmt.Fprintf(screen, "belay %s (Helm %s, Temporal %s, %s)\n", v.Version, v.Helm, v.Temporal, v.Go)
		})
	}
	a.outputFlag(command.Flags())
	return command
}

func readVersions() versions {
	v := versions{Version: version, Go: runtime.Version()}
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return v
	}
	v.Version = cmp.Or(version, build.Main.Version)
	for _, dependency := range build.Deps {
		switch dependency.Path {
		case "helm.sh/helm/v4":
			v.Helm = dependency.Version
		case "go.temporal.io/server":
			v.Temporal = dependency.Version
		}
	}
	return v
}
