package cli

import (
	"fmt"
	"html"
	"os"
	"strings"

	"github.com/belay/belay/internal/notify"
	"github.com/belay/belay/internal/view"
	"github.com/belay/belay/release"
)

// annotate writes a hold as an annotation and a job summary, in GitHub Actions.
func annotate(status release.Status) {
	if os.Getenv("GITHUB_ACTIONS") != "true" || !status.Phase.Held() {
		return
	}
	level := "error"
	if status.Phase == release.AwaitingApproval {
		level = "warning"
	}
	// The runner reads commands from stderr too, and stdout may be JSON. A summary is one line, so only % needs escaping.
	fmt.Fprintf(os.Stderr, "::%s title=Belay is holding %s::%s\n", level, status.Release, strings.ReplaceAll(notify.Summary(status), "%", "%25"))
	summary, err := os.OpenFile(os.Getenv("GITHUB_STEP_SUMMARY"), os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return // the annotation has the gist
	}
	defer summary.Close()
	var report strings.Builder
	view.Screen{Writer: &report}.Status(status, "")
	fmt.Fprintf(summary, "### Belay is holding %s\n\n<pre>\n%s</pre>\n\n", status.Release, html.EscapeString(report.String()))
}
