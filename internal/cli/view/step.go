package view

import (
	"fmt"
	"strings"

	"github.com/belay/belay/release"
)

func (s Screen) step(step release.Step) {
	c, line := stepLine(step)
	s.line(c, "%s", line)
}

func stepLine(step release.Step) (colour, string) {
	detail := step.Detail
	if step.State == release.StepSkipped {
		detail = strings.TrimSuffix("skipped: "+detail, ": ")
	}
	_, hook, _ := strings.Cut(step.ID, "/")
	detail = strings.TrimPrefix(detail, hook+": ") // the title names the hook
	title := strings.Replace(step.ID, "/", " ", 1)
	c, mark := stepMark(step.State)
	return c, strings.TrimSpace(fmt.Sprintf("%s %-19s %s", mark, title, detail))
}

func stepMark(state release.StepState) (colour, string) {
	switch state {
	case release.StepDone:
		return green, "✓"
	case release.StepRunning:
		return cyan, "…"
	case release.StepRetrying:
		return yellow, "↻"
	case release.StepHeld:
		return yellow, "⏸"
	case release.StepSkipped:
		return dim, "-"
	default:
		return dim, "·"
	}
}
