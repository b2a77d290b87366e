package view

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/release"
)

// SetProgress shows all the releases of a set as they move. Each has the lines that a single run has in a pipe, after
// its name. On a terminal, a line for each step in flight is redrawn below those.
type SetProgress struct {
	Progress
	// of has each release's own progress, by its place in the set, and last the status that this has been shown.
	of   map[int]*Progress
	last map[int]*release.Status
}

// NewSetProgress prints nothing yet.
func NewSetProgress(screen Screen, noLogs bool) *SetProgress {
	return &SetProgress{
		Progress: Progress{Screen: screen, NoLogs: noLogs}, of: map[int]*Progress{}, last: map[int]*release.Status{},
	}
}

// HasShown reports whether any run has been seen moving.
func (p *SetProgress) HasShown() bool { return len(p.of) > 0 }

// Show takes the next status.
func (p *SetProgress) Show(set release.SetStatus) {
	p.Clear()
	names := columnOfNames(set.Releases)
	for i, one := range set.Releases {
		if one.Phase.Moving() && p.of[i] == nil {
			named := Screen{Writer: prefixed{p.Writer, p.paint(bold, names[i])}, Colour: p.Colour}
			p.of[i] = &Progress{Screen: named, NoLogs: p.NoLogs}
		}
		if own := p.of[i]; own != nil && one.Status != nil && one.Status != p.last[i] && one.Plan == nil {
			p.last[i] = one.Status
			own.Show(p.withoutLiveSteps(*one.Status))
		}
		if c, line := restLine(one, p.of[i] != nil); line != "" {
			p.once(names[i], line, func() { fmt.Fprintln(p, p.paint(bold, names[i])+p.paint(c, line)) })
		}
	}
	for i, one := range set.Releases {
		if p.Width == 0 || !one.Phase.Moving() || one.Status == nil {
			continue
		}
		for _, step := range one.Status.Steps {
			if c, line := stepLine(step); isInFlight(step) {
				if cause := one.Status.Cause; cause != nil {
					line += causeLine(step, *cause)
				}
				p.liveLine(c, names[i]+line)
			}
		}
	}
}

func isInFlight(step release.Step) bool {
	return step.State == release.StepRunning || step.State == release.StepRetrying
}

// withoutLiveSteps keeps a terminal from getting a lasting line for a step that has a live one.
func (p *SetProgress) withoutLiveSteps(status release.Status) release.Status {
	if p.Width > 0 {
		status.Cause, status.Steps = nil, slices.Clone(status.Steps)
		for i, step := range status.Steps {
			if isInFlight(step) {
				status.Steps[i].Detail = ""
			}
		}
	}
	return status
}

// restLine is empty unless the release has come to rest, or waits for another command's run.
func restLine(one release.SetRelease, hasMoved bool) (colour, string) {
	switch {
	case one.Phase == release.Succeeded:
		return green, "✓ deployed: " + words.SetDetail(one)
	case one.Phase == release.Unchanged && one.Status != nil:
		return dim, "= unchanged: " + words.SetDetail(one)
	case one.Phase == release.Pending && one.Status != nil && one.Cause != nil:
		return cyan, "… " + one.Cause.Message
	case hasMoved && !one.Phase.Moving():
		return yellow, fmt.Sprintf("⏸ %s: %s", one.Phase, words.SetDetail(one))
	default:
		return plain, ""
	}
}

// columnOfNames has names of one width, each with its namespace if another release has the same name.
func columnOfNames(releases []release.SetRelease) []string {
	counts := map[string]int{}
	for _, one := range releases {
		counts[one.Release]++
	}
	var names []string
	width := 0
	for _, one := range releases {
		name := one.Release
		if counts[name] > 1 {
			name = one.Namespace + "/" + name
		}
		names, width = append(names, name), max(width, len(name))
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("%-*s  ", width, name)
	}
	return names
}

// prefixed takes whole lines.
type prefixed struct {
	io.Writer
	prefix string
}

func (p prefixed) Write(lines []byte) (int, error) {
	for line := range strings.Lines(string(lines)) {
		if _, err := io.WriteString(p.Writer, p.prefix+line); err != nil {
			return 0, err
		}
	}
	return len(lines), nil
}
