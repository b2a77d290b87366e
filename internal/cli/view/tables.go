package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func phase(line release.Revision) string {
	if line.OwnerLost {
		return string(line.Phase) + " (owner lost)"
	}
	return cmp.Or(string(line.Phase), "?")
}

func why(line release.Revision) string {
	if line.Cause != nil && line.Phase != release.Succeeded {
		return line.Cause.Message
	}
	return line.Description
}

// List prints releases.
func (s Screen) List(lines []release.Revision) {
	var rows [][]string
	for _, l := range lines {
		rows = append(rows, []string{l.Release, l.Namespace, strconv.Itoa(l.Revision), phase(l), l.UpdatedAt.Local().Format(time.DateTime), l.Chart, why(release.Revision{Cause: l.Cause})})
	}
	s.table("NAME NAMESPACE REVISION PHASE UPDATED CHART CAUSE", rows)
}

// History prints a release's revisions, and then their decisions.
func (s Screen) History(lines []release.Revision) {
	var rows, decisions [][]string
	for _, l := range lines {
		revision := strconv.Itoa(l.Revision)
		rows = append(rows, []string{revision, l.UpdatedAt.Local().Format(time.DateTime), phase(l), cmp.Or(l.HelmStatus, "-"), l.Chart, why(l)})
		for _, d := range l.Decisions {
			if d.Claimed {
				d.By += " (not verified)"
			}
			if d.Refused != "" {
				d.Refused = "refused: " + d.Refused
			}
			decisions = append(decisions, []string{revision, d.At.Local().Format(time.DateTime), string(d.Action), d.By, d.Reason, cmp.Or(d.Refused, "done")})
		}
	}
	if s.table("REVISION UPDATED PHASE HELM CHART DESCRIPTION", rows); len(decisions) > 0 {
		fmt.Fprintln(s)
		s.table("REVISION DECIDED DECISION BY REASON RESULT", decisions)
	}
}

// Plan prints the diff, and then the steps.
func (s Screen) Plan(plan release.Plan) {
	s.changes(plan.Changes)
	subject := fmt.Sprintf("The %s of %s", plan.Operation, plan.Release)
	if plan.Operation != release.Uninstall {
		subject += fmt.Sprint(" to revision ", plan.Revision)
	}
	s.line(bold, "%s would change %s, and leave %d unchanged.", subject, text.Count(len(plan.Changes), "object"), plan.Unchanged)
	var steps []string
	for _, step := range plan.Steps {
		if !isBookkeeping(step) {
			steps = append(steps, step.ID)
		}
	}
	s.field("Steps", steps...)
	s.field("Note", plan.Warnings...)
}

func (s Screen) changes(changes []release.Change) {
	for _, change := range changes {
		title := string(change.Action) + " " + change.Object
		if change.NeedsApproval {
			title += " (destroys data, and needs approval)"
		}
		s.line(bold, "%s", title)
		for line := range strings.Lines(change.Diff) {
			s.line(map[byte]colour{'+': green, '-': red, '@': cyan}[line[0]], "  %s", strings.TrimSuffix(line, "\n"))
		}
		if change.Diff != "" {
			fmt.Fprintln(s)
		}
	}
}
