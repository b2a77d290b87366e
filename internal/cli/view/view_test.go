package view

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/release"
)

var update = flag.Bool("update", false, "write the golden files in testdata")

var noon = time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC)

// TestMain sets a local zone other than UTC, so that the golden files show which of the two a time is in.
func TestMain(m *testing.M) {
	time.Local = time.FixedZone("UTC+1", 3600)
	m.Run()
}

// requireGolden compares output with a file in testdata. There, the escape character is written as ␛.
func requireGolden(t *testing.T, name, output string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	output = strings.ReplaceAll(output, "\x1b", "␛")
	if *update {
		require.NoError(t, os.MkdirAll("testdata", 0o755))
		require.NoError(t, os.WriteFile(path, []byte(output), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), output, "if the change is meant, run the test with -update")
}

func TestGoldenFiles(t *testing.T) {
	const flags = " --kube-context prod"
	for name, show := range map[string]func(Screen){
		"paused":         func(s Screen) { s.Status(pausedRun(), flags) },
		"approval":       func(s Screen) { s.Report(runAwaitingApproval(), "") },
		"left-out":       func(s Screen) { s.Report(runWithOmissions(), "") },
		"owner-lost":     func(s Screen) { s.Report(runWithOwnerLost(), flags) },
		"hostile":        func(s Screen) { s.Status(hostileRun(), "") },
		"list":           func(s Screen) { s.List(revisions()) },
		"history":        func(s Screen) { s.History(revisions()) },
		"plan":           func(s Screen) { s.Plan(upgradePlan()) },
		"plan-coloured":  func(s Screen) { Screen{Writer: s, Colour: true}.Plan(upgradePlan()) },
		"fleet":          func(s Screen) { s.Fleet(pausedFleet(), flags) },
		"fleet-gate":     func(s Screen) { s.Fleet(gatedFleet(), flags) },
		"fleet-list":     func(s Screen) { s.Fleets(fleetRollouts()[1:]) },
		"fleet-history":  func(s Screen) { s.FleetHistory(fleetRollouts()) },
		"fleet-members":  func(s Screen) { s.Members(pausedFleet()) },
		"fleet-plan":     func(s Screen) { s.FleetPlan(pausedFleet()) },
		"fleet-rollback": func(s Screen) { s.FleetRollbackWarning(pausedFleet()) },
		"fleet-fix":      func(s Screen) { s.FixLines(fleetFix()) },

		"paused-80x24": func(s Screen) { Screen{Writer: s, Width: 80, Height: 24}.Report(wordyRun(), flags) },
		"history-80":   func(s Screen) { Screen{Writer: s, Width: 80, Height: 24}.History(revisions()) },
		"fixed":        func(s Screen) { s.Status(fixedRun(), "") },
		"drift":        func(s Screen) { s.Drift(drifts()) },

		"markdown-plan":   func(s Screen) { Markdown{Writer: s}.Plan(upgradePlan()) },
		"markdown-status": func(s Screen) { Markdown{Writer: s}.Status(fixedRun()) },
		"markdown-drift":  func(s Screen) { Markdown{Writer: s}.Drift(drifts()) },

		"progress-pipe":     showProgress,
		"progress-terminal": func(s Screen) { showProgress(Screen{Writer: s, Width: 60, Height: 24}) },
		"progress-tiny":     func(s Screen) { showProgress(Screen{Writer: s, Width: 20, Height: 4}) },
		"progress-fleet":    showFleetProgress,
	} {
		t.Run(name, func(t *testing.T) {
			var output strings.Builder
			show(Screen{Writer: &output})
			requireGolden(t, name, output.String())
		})
	}
}

// showProgress shows each status twice, since a status that repeats must print nothing new in a pipe.
func showProgress(screen Screen) {
	progress := &Progress{Screen: screen}
	for _, wait := range []struct {
		state release.StepState
		cause *release.Cause
	}{
		{release.StepPending, nil},
		{release.StepRunning, nil},
		{release.StepRetrying, crashLoop()},
		{release.StepDone, nil},
	} {
		status := release.Status{Steps: steps(wait.state), Cause: wait.cause}
		progress.Show(status)
		progress.Show(status)
	}
	progress.Clear()
}

func showFleetProgress(screen Screen) {
	progress := &FleetProgress{Progress: Progress{Screen: screen}}
	status := pausedFleet()
	status.Phase = release.Running
	progress.Show(status)
	progress.Show(status)
	status.Wave++
	status.SoakUntil = noon
	progress.Show(status)
}

func TestTextFromAClusterCannotControlTheTerminal(t *testing.T) {
	status := hostileRun()
	history := []release.Revision{{Cause: status.Cause, Decisions: status.Decisions}}
	for name, show := range map[string]func(Screen){
		"status":   func(s Screen) { s.Status(status, "") },
		"progress": func(s Screen) { (&Progress{Screen: s}).Show(status) },
		"history":  func(s Screen) { s.History(history) },
		"plan":     func(s Screen) { s.Plan(release.Plan{Changes: []release.Change{{Diff: hostileText}}}) },
	} {
		t.Run(name, func(t *testing.T) {
			var output strings.Builder
			show(Screen{Writer: &output})
			require.Contains(t, output.String(), "visible")
			require.False(t, strings.ContainsAny(output.String(), "\x1b\x07\r\u202e"), "%q", output.String())
		})
	}
}

func TestEventsAreWhatChanged(t *testing.T) {
	retry := release.Decision{Action: release.ActionRetry, At: noon}
	running := release.Status{Phase: release.Running, Steps: steps(release.StepRunning)}
	for name, row := range map[string]struct {
		before, after release.Status
		want          []string
	}{
		"nothing": {before: running, after: running},
		"a pause": {
			before: running,
			after:  release.Status{Phase: release.Paused, Steps: steps(release.StepHeld), Cause: crashLoop()},
			want:   []string{"step", "phase", "cause", "status"},
		},
		"an equal decision at the same instant": {
			before: release.Status{Decisions: []release.Decision{retry}},
			after:  release.Status{Decisions: []release.Decision{retry, retry}},
			want:   []string{"decision"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var types []string
			for _, event := range Events(row.before, row.after) {
				types = append(types, event.Type)
			}
			require.Equal(t, row.want, types)
		})
	}
}

func TestNextOffersTheDecisionThatFitsTheCause(t *testing.T) {
	for want, cause := range map[string]release.Cause{
		"fix --set …":                      {Reason: "JobFailed"},
		"retry":                            {Reason: "EarlierHookRunning", Hint: "--replace-object Job/a stops it"},
		"retry --force-conflicts":          {Hint: "retry with --force-conflicts, or change it back"},
		"retry --replace-object Job/a.b-c": {Hint: "--replace-object Job/a.b-c; rm -rf"},
		"fix --checks FILE":                {Reason: "CheckFailed", Hint: "fix --checks FILE changes it"},
	} {
		status := pausedRun()
		status.Hold.Suggested = ""
		status.Cause = &cause
		action, options := words.FittingDecision(status)
		require.Equal(t, want, string(action)+options)
	}
}
