package view

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Plan prints the diff, and then the steps.
func (s Screen) Plan(plan release.Plan) {
	s.changes(plan.Changes)
	subject := fmt.Sprintf("The %s of %s", plan.Operation, plan.Release)
	if plan.Operation != release.Uninstall {
		subject += fmt.Sprint(" to revision ", plan.Revision)
	}
	s.line(bold, "%s would change %s, and leave %d unchanged.",
		subject, text.Count(len(plan.Changes), "object"), plan.Unchanged)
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
			s.line(diffColour(line), "  %s", strings.TrimSuffix(line, "\n"))
		}
		if change.Diff != "" {
			fmt.Fprintln(s)
		}
	}
}

func diffColour(line string) colour {
	switch line[0] {
	case '+':
		return green
	case '-':
		return red
	case '@':
		return cyan
	}
	return plain
}
