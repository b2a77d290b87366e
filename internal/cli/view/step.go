package view

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// isBookkeeping reports whether a step is of no interest, as long as it goes well.
func isBookkeeping(step release.Step) bool {
	quiet := step.ID == "claim" || step.ID == "record" || step.ID == "finish" || strings.HasSuffix(step.ID, "/cleanup")
	return quiet && step.State != release.StepHeld && step.State != release.StepRetrying
}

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

// describe is a cause in one line, with where and how often it was seen.
func describe(cause release.Cause) string {
	var seen []string
	switch {
	case cause.Pod != "" && cause.Count > 1:
		seen = append(seen, fmt.Sprintf("%s and %d more", cause.Pod, cause.Count-1))
	case cause.Pod != "":
		seen = append(seen, cause.Pod)
	case cause.Count > 1:
		seen = append(seen, fmt.Sprintf("and %d more", cause.Count-1))
	}
	if cause.Attempts > 1 {
		seen = append(seen, text.Count(cause.Attempts, "attempt"))
	}
	cause.Hint = ""
	if len(seen) == 0 {
		return cause.String()
	}
	return fmt.Sprintf("%s (%s)", cause, strings.Join(seen, ", "))
}
