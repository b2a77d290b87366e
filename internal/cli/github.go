package cli

import (
	"context"
	"fmt"
	"html"
	"os"
	"strings"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func annotateRun(ctx context.Context, status release.Status) {
	report := func(screen view.Screen) { screen.Status(status, "") }
	annotateHold(ctx, status.Release, status.Phase, notify.Summary(status), report)
}

// annotateSet has an annotation for each run on hold, and one for a plan that awaits approval.
func annotateSet(ctx context.Context, set release.SetStatus, next view.SetCommands) {
	for _, one := range set.Releases {
		if one.Status != nil && one.Plan == nil {
			annotateRun(ctx, *one.Status)
		}
	}
	if set.Proposal != nil {
		report := func(screen view.Screen) { screen.Set(set, next) }
		annotateHold(ctx, "the plan "+set.Proposal.ID, release.AwaitingApproval, words.SetHeadline(set), report)
	}
}

func annotateFleet(ctx context.Context, status release.FleetStatus) {
	summary := status.Why
	if len(status.Causes) > 0 {
		summary += ": " + status.Causes[0].Message
	}
	report := func(screen view.Screen) { screen.Fleet(status, "") }
	annotateHold(ctx, status.Name, status.Phase, text.Line(summary, 1000), report)
}

// annotateHold writes a hold as an annotation and a job summary. It does nothing outside GitHub Actions.
func annotateHold(ctx context.Context, name string, phase release.Phase, summary string, report func(view.Screen)) {
	if os.Getenv("GITHUB_ACTIONS") != "true" || !phase.Held() {
		return
	}
	level := "error"
	if phase == release.AwaitingApproval {
		level = "warning"
	}
	// A summary is one line, so only % needs escaping.
	escaped := strings.ReplaceAll(text.WithoutRunnerCommands(summary), "%", "%25")
	// The runner reads commands from stderr too, and stdout may be JSON.
	fmt.Fprintf(os.Stderr, "::%s title=Belay has put %s on hold::%s\n", level, name, escaped)

	err := appendJobSummary(name, report)
	logs.Dropped(ctx, "writing the job summary", err) // the annotation has the gist
}

func appendJobSummary(name string, report func(view.Screen)) error {
	file, err := os.OpenFile(os.Getenv("GITHUB_STEP_SUMMARY"), os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	var body strings.Builder
	report(view.Screen{Writer: &body})
	_, err = fmt.Fprintf(file, "### Belay has put %s on hold\n\n"+
		"<pre>\n%s</pre>\n\n", name, html.EscapeString(body.String()))
	return err
}
