package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
)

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
