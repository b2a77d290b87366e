package view

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Plan prints the diff, and then the steps.
func (s Screen) Plan(plan release.Plan) {
	s.changes(plan.Changes)
	s.line(bold, "%s", planHeadline(plan))
	s.field("On hold", heldLines(plan)...)
	s.field("Steps", stepsToShow(plan.Steps)...)
	s.field("Note", plan.Warnings...)
}

func stepsToShow(steps []release.Step) (ids []string) {
	for _, step := range steps {
		if !words.IsBookkeeping(step) {
			ids = append(ids, step.ID)
		}
	}
	return ids
}

func planHeadline(plan release.Plan) string {
	subject := fmt.Sprintf("The %s of %s", plan.Operation, plan.Release)
	switch plan.Operation {
	case release.Uninstall:
	case release.Rollback:
		subject += fmt.Sprintf(" to revision %d, as revision %d,", plan.Target, plan.Revision)
	default:
		subject += fmt.Sprint(" to revision ", plan.Revision)
	}
	if plan.Refused != "" {
		return subject + " would be refused."
	}
	return fmt.Sprintf("%s would change %s, and leave %d unchanged.", subject, countChanges(plan.Changes),
		plan.Unchanged)
}

// countChanges is as in "2 objects and 1 hook".
func countChanges(changes []release.Change) string {
	hooks := 0
	for _, change := range changes {
		if change.Hook != "" {
			hooks++
		}
	}
	if hooks == 0 {
		return text.Count(len(changes), "object")
	}
	return text.Count(len(changes)-hooks, "object") + " and " + text.Count(hooks, "hook")
}

func heldLines(plan release.Plan) []string {
	held := plan.Held
	if held == nil {
		return nil
	}
	why := "its Belay process has died"
	if !held.OwnerLost && held.Cause != nil {
		why = words.Describe(*held.Cause)
	}
	lines := []string{fmt.Sprintf("revision %d: %s", held.Revision, why)}
	if plan.Operation == release.Install || plan.Operation == release.Upgrade {
		lines = append(lines, "a new run replaces that one if it has --supersede, and is otherwise refused")
	}
	return lines
}

// Diff prints what has changed between two revisions.
func (s Screen) Diff(diff release.Diff) {
	s.changes(diff.Changes)
	s.line(bold, "%s", diffHeadline(diff))
}

func diffHeadline(diff release.Diff) string {
	if diff.From == 0 {
		return fmt.Sprintf("Revision %d of %s has no revision before it, and creates %s.", diff.To, diff.Release,
			countChanges(diff.Changes))
	}
	return fmt.Sprintf("From revision %d to %d, %s changes %s.", diff.From, diff.To, diff.Release,
		countChanges(diff.Changes))
}

func (s Screen) changes(changes []release.Change) {
	for _, change := range changes {
		s.line(bold, "%s", words.ChangeTitle(change))
		for line := range strings.Lines(change.Diff) {
			s.verbatim(diffColour(line), "  "+strings.TrimSuffix(line, "\n"))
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
