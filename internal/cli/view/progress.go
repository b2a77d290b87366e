package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Progress shows a run as it moves. A finished step is printed once. On a terminal the step in flight is redrawn
// below those; in a pipe it gets a plain line when its cause changes.
type Progress struct {
	Screen
	// printed is what was last printed for each step or member, so that it is not printed again.
	printed map[string]string
	// NoLogs leaves out the output of hooks. logged counts the lines of each container that have been dealt with.
	NoLogs bool
	logged map[string]int
	// liveLines counts the lines at the bottom of a terminal that the next status replaces.
	liveLines int
}

// Show takes the next status.
func (p *Progress) Show(status release.Status) {
	p.Clear()
	for _, step := range status.Steps {
		if step.State != release.StepPending && !words.IsBookkeeping(step) {
			p.showOutput(step, status.Output)
			p.showStep(step, status.Cause)
		}
	}
}

// showOutput prints the lines that a step's hook has logged since the last status.
func (p *Progress) showOutput(step release.Step, outputs []release.Output) {
	if p.logged == nil {
		p.logged = map[string]int{}
	}
	for _, output := range outputs {
		life := fmt.Sprint(output.Pod, "/", output.Container, "/", output.Restarts)
		end := output.Before + len(output.Lines)
		if p.NoLogs || output.Step != step.ID || end <= p.logged[life] {
			continue
		}
		if missed := output.Before - p.logged[life]; missed > 0 {
			p.verbatim(dim, fmt.Sprintf("  %s │ (%s left out)", output.Container, text.Count(missed, "line")))
		}
		for _, line := range output.Lines[max(0, p.logged[life]-output.Before):] {
			p.verbatim(dim, "  "+output.Container+" │ "+line)
		}
		p.logged[life] = end
	}
}

func (p *Progress) showStep(step release.Step, cause *release.Cause) {
	switch {
	case !isInFlight(step):
		p.once(step.ID, fmt.Sprint(step.State, step.Attempts), func() { p.step(step) })
	case p.Width > 0:
		p.redraw(step, cause)
	case cause != nil:
		p.once(step.ID, string(step.State)+cause.Message, func() {
			p.step(step)
			p.line(yellow, "%s", causeLine(step, *cause))
		})
	case step.Detail != "":
		p.once(step.ID, "waiting", func() { p.step(step) })
	}
}

func causeLine(step release.Step, cause release.Cause) string {
	if step.State == release.StepRetrying {
		return "  Retrying: " + words.Describe(cause)
	}
	return "  Waiting: " + words.Describe(cause)
}

// once calls show, unless the last call for this ID had the same content.
func (p *Progress) once(id, content string, show func()) {
	if p.printed == nil {
		p.printed = map[string]string{}
	}
	if p.printed[id] != content {
		p.printed[id] = content
		show()
	}
}

// redraw prints the step in flight on a terminal, until the next Clear.
func (p *Progress) redraw(step release.Step, cause *release.Cause) {
	c, line := stepLine(step)
	p.liveLine(c, line)
	if cause != nil {
		p.liveLine(c, causeLine(step, *cause))
	}
}

// liveLine breaks the line itself, and stays within the screen: what wrapped or scrolled away could not be cleared.
func (p *Progress) liveLine(c colour, line string) {
	width := max(p.Width-1, 10)
	height := max(p.Height-1, 2)
	oneLine := strings.ReplaceAll(text.Clean(line), "\n", " ")
	for _, words := range wrap(oneLine, width) {
		for part := range slices.Chunk([]rune(words), width) {
			if p.liveLines >= height {
				return
			}
			p.verbatim(c, string(part))
			p.liveLines++
		}
	}
}

// Clear removes the step in flight from a terminal.
func (p *Progress) Clear() {
	if p.liveLines > 0 {
		fmt.Fprintf(p, "\x1b[%dF\x1b[J", p.liveLines)
		p.liveLines = 0
	}
}
