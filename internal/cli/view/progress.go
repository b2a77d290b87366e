package view

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Progress shows a run as it moves. A finished step is printed once. On a terminal the step in flight is redrawn
// below those; in a pipe it gets a plain line when its cause changes.
type Progress struct {
	Screen
	printed map[string]string
	// live counts the lines to redraw.
	live int
}

// Show takes the next status.
func (p *Progress) Show(status release.Status) {
	p.Clear()
	for _, step := range status.Steps {
		moving := step.State == release.StepRunning || step.State == release.StepRetrying
		switch {
		case step.State == release.StepPending, isBookkeeping(step):
		case moving && p.Width > 0:
			p.redraw(step, status.Cause)
		case moving && status.Cause != nil:
			p.once(step.ID, string(step.State)+status.Cause.Message, func() {
				p.step(step)
				p.line(yellow, "  %s: %s", causeWord(step), describe(*status.Cause))
			})
		case moving && step.Detail != "":
			p.once(step.ID, "waiting", func() { p.step(step) })
		case !moving:
			p.once(step.ID, fmt.Sprint(step.State, step.Attempts), func() { p.step(step) })
		}
	}
}

func causeWord(step release.Step) string {
	if step.State == release.StepRetrying {
		return "Retrying"
	}
	return "Waiting"
}

// isBookkeeping reports whether a step is of no interest, as long as it goes well.
func isBookkeeping(step release.Step) bool {
	quiet := step.ID == "claim" || step.ID == "record" || step.ID == "finish" || strings.HasSuffix(step.ID, "/cleanup")
	return quiet && step.State != release.StepHeld && step.State != release.StepRetrying
}

func (p *Progress) once(id, gist string, show func()) {
	if p.printed == nil {
		p.printed = map[string]string{}
	}
	if p.printed[id] != gist {
		p.printed[id] = gist
		show()
	}
}

// redraw keeps each line within the width, since one that wrapped could not be cleared.
func (p *Progress) redraw(step release.Step, cause *release.Cause) {
	c, line := stepLine(step)
	lines := []string{line}
	if cause != nil {
		lines = append(lines, "  "+causeWord(step)+": "+describe(*cause))
	}
	for _, line := range lines {
		for runes := []rune(strings.ReplaceAll(text.Clean(line), "\n", " ")); len(runes) > 0 && p.live < max(p.Height-1, 2); p.live++ {
			n := min(len(runes), max(p.Width-1, 10))
			p.line(c, "%s", string(runes[:n]))
			runes = runes[n:]
		}
	}
}

// Clear removes the step in flight from a terminal.
func (p *Progress) Clear() {
	if p.live > 0 {
		fmt.Fprintf(p, "\x1b[%dF\x1b[J", p.live)
		p.live = 0
	}
}

func (s Screen) step(step release.Step) {
	c, line := stepLine(step)
	s.line(c, "%s", line)
}

func stepLine(step release.Step) (colour, string) {
	c, mark := dim, "·"
	switch step.State {
	case release.StepDone:
		c, mark = green, "✓"
	case release.StepRunning:
		c, mark = cyan, "…"
	case release.StepRetrying:
		c, mark = yellow, "↻"
	case release.StepHeld:
		c, mark = yellow, "⏸"
	case release.StepSkipped:
		mark, step.Detail = "-", strings.TrimSuffix("skipped: "+step.Detail, ": ")
	}
	_, hook, _ := strings.Cut(step.ID, "/")
	detail := strings.TrimPrefix(step.Detail, hook+": ")
	return c, strings.TrimSpace(fmt.Sprintf("%s %-19s %s", mark, strings.Replace(step.ID, "/", " ", 1), detail))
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
	if cause.Hint = ""; len(seen) == 0 {
		return cause.String()
	}
	return fmt.Sprintf("%s (%s)", cause, strings.Join(seen, ", "))
}
