package console

import (
	"errors"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

type runPage struct {
	At place
	release.Status
	Cluster  string
	Headline string
	Badge    badge
	// LiveNow says which revisions have objects in the cluster, and Standing how those objects stand.
	LiveNow  string
	Standing []string
	// Losses are the objects with data that the plan would delete.
	Losses  []string
	Already []string
	Causes  []release.Cause
	// Evidence has the logs of its trouble, and Printed those of its hooks.
	Evidence, Printed []shownLog
	Plots             []plot
	Timeline          []day
	// HasDiff is set once the revision has a record, and HasDrift if that is what the cluster should have.
	HasDiff, HasDrift bool
	// IsNamed is set for a revision that the address names. Nothing is decided there, but it may be rolled back to.
	IsNamed bool
	surroundings
	Decision panel
	Refusal  *problem
	Temporal temporalLink
}

func showRun(v *visit) error {
	readSurroundings := parallel.Begin(func() (surroundings, error) { return v.surroundings(), nil })
	revision := v.number("revision")
	of, err := v.readStatus(revision)
	around, _ := readSurroundings()
	if errors.Is(err, starter.ErrNotFound) {
		return v.showAbsent(around)
	}
	if err != nil {
		return err
	}
	page := runPageOf(of.status)
	page.At, page.Cluster, page.IsNamed = v.place, v.cluster.name, revision > 0
	page.surroundings, page.Refusal, page.Temporal = around, v.draft.Refusal, v.temporalLink(of.status.WorkflowID)
	page.Timeline = byDay(runEntries(v.place, rowWithEvidence(of.status)))
	page.HasDrift = page.HasDrift && !of.hasNoDeployer
	if page.ToCommit != "" && page.ManagedBy != "" {
		page.ToCommit = inSpec(page.ToCommit)
	}
	if !page.IsNamed {
		offers, err := of.offers()
		if err != nil {
			return err
		}
		page.Decision = v.panelOf(of.seen(), offers)
	}
	v.render(codeFor(page.Refusal), "run", v.Name+": "+page.Badge.Text, page)
	return nil
}

func runPageOf(status release.Status) runPage {
	page := runPage{
		Status:   status,
		Badge:    runBadge(status),
		LiveNow:  sentence(words.Live(status.Live)),
		Standing: words.Standing(status),
		Already:  words.AlreadyRan(status),
		Causes:   causesOf(status),
		Evidence: logsOf(status.Logs),
		Printed:  hookLogsOf(status),
		HasDiff:  hasRecord(status),
		HasDrift: !status.IsPast && status.Phase.Ended() && len(status.Live) > 0,
	}
	brief := status
	brief.Serving = "" // which has a line of its own
	page.Headline = words.Headline(brief)
	page.Steps = slices.DeleteFunc(slices.Clone(status.Steps), words.IsBookkeeping)
	if status.Phase.Ended() { // it says what served when the run was held
		page.Serving = ""
	}
	if status.Hold != nil && status.Hold.Step == run.ApprovalStep {
		page.Losses = words.DataLosses(status)
	}
	for _, series := range status.Checks {
		page.Plots = append(page.Plots, plotOf(series))
	}
	return page
}

func causesOf(status release.Status) []release.Cause {
	if status.Cause == nil {
		return nil
	}
	return append([]release.Cause{*status.Cause}, status.OtherCauses...)
}

func hasRecord(status release.Status) bool {
	isWritten := func(step release.Step) bool { return step.ID == "record" && step.State == release.StepDone }
	isHelms := len(status.Steps) == 0
	return status.Operation != release.Uninstall && (isHelms || slices.ContainsFunc(status.Steps, isWritten))
}
