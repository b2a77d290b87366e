package cli

import (
	"fmt"
	"html"
	"os"
	"strings"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func annotate(status release.Status) {
	tellGitHub(status.Release, status.Phase, notify.Summary(status), func(screen view.Screen) { screen.Status(status, "") })
}

func annotateFleet(status release.FleetStatus) {
	line := status.Why
	if len(status.Causes) > 0 {
		line += ": " + status.Causes[0].Message
	}
	tellGitHub(status.Name, status.Phase, text.Line(line, 1000), func(screen view.Screen) { screen.Fleet(status, "") })
}

// tellGitHub writes a hold as an annotation and a job summary, in GitHub Actions.
func tellGitHub(name string, phase release.Phase, line string, show func(view.Screen)) {
	if os.Getenv("GITHUB_ACTIONS") != "true" || !phase.Held() {
		return
	}
	level := "error"
	if phase == release.AwaitingApproval {
		level = "warning"
	}
	// The runner reads commands from stderr too, and stdout may be JSON. A summary is one line, so only % needs escaping.
	fmt.Fprintf(os.Stderr, "::%s title=Belay is holding %s::%s\n", level, name, strings.ReplaceAll(line, "%", "%25"))
	summary, err := os.OpenFile(os.Getenv("GITHUB_STEP_SUMMARY"), os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return // the annotation has the gist
	}
	defer summary.Close()
	var report strings.Builder
	show(view.Screen{Writer: &report})
	fmt.Fprintf(summary, "### Belay is holding %s\n\n<pre>\n%s</pre>\n\n", name, html.EscapeString(report.String()))
}
