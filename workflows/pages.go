package workflows

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// page is Markdown for the web UI. The UI does not strip HTML, so all that comes from outside is escaped.
type page struct{ strings.Builder }

// line escapes each of the texts, and not the format.
func (p *page) line(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, t := range texts {
		args[i] = text.Markdown(t)
	}
	fmt.Fprintf(p, format+"\n", args...)
}

// section writes a title and the items, unless there are none.
func section[T any](p *page, title string, items []T, write func(T)) {
	if len(items) == 0 {
		return
	}
	p.line("**" + title + "**\n")
	for _, item := range items {
		write(item)
	}
	p.line("")
}

func (p *page) decisions(decisions []release.Decision) {
	section(p, "Decisions", decisions, func(decision release.Decision) { p.line("- %s", decision.String()) })
}

func runPage(s release.Status) string {
	p := &page{}
	p.line("**%s** in %s, revision %s: **%s**\n", s.Release, s.Namespace, strconv.Itoa(s.Revision), string(s.Phase))
	if s.Cause != nil {
		for _, cause := range append([]release.Cause{*s.Cause}, s.OtherCauses...) {
			p.line("**Cause:** %s\n", cause.String())
		}
	}
	if s.Hold != nil {
		p.line("**Held at** %s. Nothing was rolled back. "+
			"To decide, send one of these signals, with no payload: **%s**.\n",
			s.Hold.Step, text.List(s.Hold.Choices, 10))
		p.line("To say who and why, send %s. A fix also needs values.\n",
			fmt.Sprintf(`{"hold": %q, "by": "…", "reason": "…"}`, s.Hold.ID))
	}
	section(p, "Plan", s.Changes, func(change release.Change) {
		p.line("- %s %s", string(change.Action), change.Object)
	})
	section(p, "Events", s.Events, func(event release.Event) {
		p.line("- %s %s ×%s, %s: %s", event.Type, event.Reason, strconv.Itoa(event.Count), event.Object, event.Message)
	})
	section(p, "Warnings", s.Warnings, func(warning string) {
		p.line("- %s", warning)
	})
	section(p, "Steps", s.Steps, func(step release.Step) {
		p.line("- %s: %s %s", string(step.State), step.ID, step.Detail)
	})
	p.decisions(s.Decisions)
	return p.String()
}

func fleetPage(s release.FleetStatus) string {
	const mostCauses = 20
	p := &page{}
	wave := fmt.Sprintf("%d of %d", s.Wave, s.Waves)
	p.line("Fleet **%s**, wave %s: **%s**. %s\n", s.Name, wave, string(s.Phase), s.Why)
	if s.Gate != nil {
		p.line("The approval is for %s; belay fleet status shows their diffs. To approve just that, add %s.\n",
			text.List(s.Gate.Members, 10), fmt.Sprintf(`"hold": %q`, s.Gate.ID))
	}
	section(p, "Warnings", s.Warnings, func(warning string) { p.line("- %s", warning) })
	section(p, "Causes", s.Causes[:min(len(s.Causes), mostCauses)], func(cause release.FleetCause) {
		p.line("- %s (%s): %s. Held: %s", cause.ID, cause.Reason, cause.Message, text.List(cause.Members, 10))
	})
	p.line("To decide, send **retry, skip, approve, pause, abort** or **rollback** with no payload, "+
		"or **fix** with %s. To choose members, add %s or %s.\n",
		`{"values": {…}}`, `"only": ["NAME"]`, `"cause": "ID"`)
	p.decisions(s.Decisions)
	return p.String()
}
