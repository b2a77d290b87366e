// Command belay installs and upgrades software on Kubernetes, and pauses, with the evidence, when something fails.
package main

import (
	"os"

	"github.com/belay/belay/internal/cli"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/util/quickstart"
)

func main() {
	quickstart.Done()
	os.Exit(cli.Main(&cli.Engine{Run: engine.Run, Embed: engine.Embed}))
}
