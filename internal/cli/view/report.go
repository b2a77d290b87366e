package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Status prints the steps and the report.
func (s Screen) Status(status release.Status, flags string) {
	shown := false
	for _, step := range status.Steps {
		if !words.IsBookkeeping(step) {
			s.step(step)
			shown = true
		}
	}
	if shown {
		fmt.Fprintln(s)
	}
	if started := startedLines(status); len(started) > 0 {
		s.field("Started", started...)
		fmt.Fprintln(s)
	}
	s.Report(status, flags)
}

func startedLines(status release.Status) []string {
	if status.StartedAt.IsZero() {
		return nil
	}
	lines := []string{
		"by " + status.StartedBy + " at " + status.StartedAt.UTC().Format(time.RFC3339),
		status.Description,
		status.CIURL,
	}
	if status.ManagedBy != "" {
		lines = append(lines, "for the "+status.ManagedBy)
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

func changedLines(changed []release.Difference) (lines []string) {
	for _, difference := range changed {
		lines = append(lines, describeDifference(difference))
	}
	return lines
}

// earlierHolds says why the run was held before, where its present cause does not.
func earlierHolds(status release.Status) (lines []string) {
	const most = 5
	for _, hold := range status.Holds[max(0, len(status.Holds)-most):] {
		isOpen := status.Hold != nil && status.Hold.ID == hold.ID
		if !isOpen && (status.Cause == nil || *status.Cause != hold.Cause) {
			lines = append(lines,
				fmt.Sprintf("at %s, %s: %s", hold.Step, hold.Since.UTC().Format(time.RFC3339),
					words.Describe(hold.Cause)))
		}
	}
	return lines
}

// Report says where a run stands and why: the cause, what still serves, what already ran, and what could come next.
// flags are those that the next commands need in order to reach the same release.
// On a terminal, a hold's evidence is cut down until the cause and the next step are both on screen.
func (s Screen) Report(status release.Status, flags string) {
	if s.Width == 0 || !status.Phase.Held() {
		s.report(status, flags)
		return
	}
	s.changes(status.Changes) // above the rest, which they would push off the screen
	status.Changes = nil
	const forThePrompt = 3
	var report strings.Builder
	onScreen := Screen{Writer: &report, Colour: s.Colour, Width: s.Width, Program: s.Program}
	onScreen.report(status, flags)
	for _, most := range []int{12, 8, 5, 3, 2, 1, 0} {
		if s.rows(report.String()) <= s.Height-forThePrompt {
			break
		}
		report.Reset()
		onScreen.isCramped = most < 5 // the evidence comes first
		onScreen.report(shortened(status, most), flags)
		onScreen.verbatimField("More", s.commandFor("status", status, flags)+" | less")
	}
	fmt.Fprint(s, report.String())
}

// shortened is a status with at most that many lines of its first log, and fewer of all else.
func shortened(status release.Status, most int) release.Status {
	few := (most + 2) / 4
	status.OtherCauses = status.OtherCauses[:min(len(status.OtherCauses), few)]
	status.Events = status.Events[:min(len(status.Events), few)]
	status.Warnings = status.Warnings[:min(len(status.Warnings), few)]
	status.Decisions = status.Decisions[max(0, len(status.Decisions)-few):]
	status.Holds = status.Holds[max(0, len(status.Holds)-few):]
	status.Changed = status.Changed[:min(len(status.Changed), (most+1)/2)]
	status.Now = status.Now[:min(len(status.Now), (most+1)/2)]
	status.HookLogs = nil
	status.ToCommit = ""
	status.Logs = slices.Clone(status.Logs[:min(len(status.Logs), most, 1)])
	for i, log := range status.Logs {
		status.Logs[i].Text = text.Tail(log.Text, most, 200)
	}
	return status
}

func (s Screen) report(status release.Status, flags string) {
	s.line(bold, "%s", words.Headline(status))
	if status.Cause != nil {
		s.causes(append([]release.Cause{*status.Cause}, status.OtherCauses...))
	}
	if len(status.Freezes) > 0 && !words.IsFrozen(status) {
		s.field("Frozen", run.DescribeFreezes(status.Freezes))
	}
	if status.Phase == release.Succeeded && len(status.Late) > 0 {
		s.field("Not ready", text.List(status.Late, 10))
	}
	s.field("Changed", changedLines(status.Changed)...)
	s.evidence(status)
	if len(status.Unchecked) > 0 {
		s.field(
			"Unchecked",
			text.List(status.Unchecked, 10)+
				": not known to be ready, because Belay does not understand the status, "+
				"or nothing has written it since the change",
			"to add a rule: --readiness FILE, with [{apiVersion, kind, current: EXPRESSION IN CEL}]",
		)
	}
	s.field("Already", words.AlreadyRan(status)...)
	s.field("Note", status.Warnings...)
	s.field("Earlier", earlierHolds(status)...)
	s.decided(status.Decisions)
	if status.ToCommit != "" {
		s.verbatimField("Commit", append([]string{"# Add the fix to your values. A run that undoes it needs approval."},
			strings.Split(status.ToCommit, "\n")...)...)
	}
	s.verbatimField("Next", s.nextCommands(status, flags)...)
	if len(status.Changes) > 0 {
		fmt.Fprintln(s)
		s.changes(status.Changes)
	}
	if notes := strings.TrimSpace(status.Notes); notes != "" {
		s.line(plain, "\nNOTES:\n%s", notes)
		if len(status.LeftOut) > 0 {
			fmt.Fprintln(s)
		}
	}
	s.leftOut(status.LeftOut) // last, so that the end of a pipeline's log has it
}

func (s Screen) causes(causes []release.Cause) {
	var lines, hints []string
	for _, cause := range causes {
		lines = append(lines, words.Describe(cause))
		if cause.Hint != "" && !slices.Contains(hints, cause.Hint) {
			hints = append(hints, cause.Hint)
		}
	}
	s.field("Cause", lines...)
	s.field("Hint", hints...)
}

func (s Screen) leftOut(omissions []release.Omission) {
	const most = 20
	var lines []string
	for _, omission := range omissions[:min(len(omissions), most)] {
		lines = append(lines, omission.String())
	}
	if rest := len(omissions) - most; rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; -o json has them all", rest))
	}
	s.field("Skipped", lines...)
}

func (s Screen) decided(decisions []release.Decision) {
	const most = 5
	latest := decisions[max(0, len(decisions)-most):]
	var lines []string
	for _, decision := range latest {
		lines = append(lines, decision.String())
	}
	s.field("Decided", lines...)
}

func (s Screen) evidence(status release.Status) {
	s.field("Events", eventLines(status.Events)...)
	for _, log := range slices.Concat(status.Logs, status.HookLogs) {
		quoted := "│ " + strings.ReplaceAll(log.Text, "\n", "\n│ ")
		s.field("Log", fmt.Sprintf("%s, container %s:\n%s", log.Object, log.Container, quoted))
	}
	switch {
	case len(status.Now) == 0:
	case status.Hold == nil:
		s.field("Now", words.Standing(status)...)
	default:
		s.field("Paused", "at "+status.Hold.Since.UTC().Format(time.RFC3339)+"; the lines above are from that time")
		s.field("Now", words.Standing(status)...)
	}
}

// eventLines shows Normal events only where there is nothing more telling, which would come first. The JSON has them
// all.
func eventLines(events []release.Event) []string {
	const most = 5
	onlyNormal := len(events) > 0 && events[0].Type == "Normal"
	var lines []string
	for _, event := range events {
		if event.Type != "Normal" || onlyNormal {
			lines = append(lines, fmt.Sprintf("%s %s ×%d  %s", event.Type, event.Reason, event.Count, event.Message))
		}
	}
	return lines[:min(len(lines), most)]
}
