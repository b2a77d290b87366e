package workflows

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// markdown is a page for the web UI. The UI does not strip HTML, so all that comes from outside is escaped.
type markdown struct{ strings.Builder }

func (m *markdown) line(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, t := range texts {
		args[i] = text.Markdown(t)
	}
	fmt.Fprintf(m, format+"\n", args...)
}

func (m *markdown) section(title string, items int, item func(int)) {
	if items > 0 {
		m.line("**" + title + "**\n")
		for i := range items {
			item(i)
		}
		m.line("")
	}
}

func details(s release.Status) string {
	var page markdown
	line, section := page.line, page.section
	line("**%s** in %s, revision %s: **%s**\n", s.Release, s.Namespace, fmt.Sprint(s.Revision), string(s.Phase))
	if s.Cause != nil {
		for _, cause := range append([]release.Cause{*s.Cause}, s.OtherCauses...) {
			line("**Cause:** %s\n", cause.String())
		}
	}
	if s.Hold != nil {
		line("**Held at** %s. Nothing was rolled back. To decide, send one of these signals, with no payload: **%s**.\n", s.Hold.Step, text.List(s.Hold.Choices, 10))
		line("To say who and why, send %s. A fix also needs values.\n", fmt.Sprintf(`{"hold": %q, "by": "…", "reason": "…"}`, s.Hold.ID))
	}
	section("Plan", len(s.Changes), func(i int) { line("- %s %s", string(s.Changes[i].Action), s.Changes[i].Object) })
	section("Events", len(s.Events), func(i int) {
		event := s.Events[i]
		line("- %s %s ×%s, %s: %s", event.Type, event.Reason, fmt.Sprint(event.Count), event.Object, event.Message)
	})
	section("Warnings", len(s.Warnings), func(i int) { line("- %s", s.Warnings[i]) })
	section("Steps", len(s.Steps), func(i int) { line("- %s: %s %s", string(s.Steps[i].State), s.Steps[i].ID, s.Steps[i].Detail) })
	section("Decisions", len(s.Decisions), func(i int) { line("- %s", s.Decisions[i].String()) })
	return page.String()
}

func fleetDetails(s release.FleetStatus) string {
	var page markdown
	page.line("Fleet **%s**, wave %s: **%s**. %s\n", s.Name, fmt.Sprint(s.Wave, " of ", s.Waves), string(s.Phase), s.Why)
	page.section("Causes", min(len(s.Causes), 20), func(i int) {
		cause := s.Causes[i]
		page.line("- %s (%s): %s. Held: %s", cause.ID, cause.Reason, cause.Message, text.List(cause.Members, 10))
	})
	page.line("To decide, send **retry, skip, approve, pause, abort** or **rollback** with no payload, or **fix** with %s. To choose members, add %s or %s.\n",
		`{"values": {…}}`, `"only": ["NAME"]`, `"cause": "ID"`)
	page.section("Decisions", len(s.Decisions), func(i int) { page.line("- %s", s.Decisions[i].String()) })
	return page.String()
}
