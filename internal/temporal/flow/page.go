package flow

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Page is Markdown for the web UI. The UI does not strip HTML, so all that comes from outside is escaped.
type Page struct{ strings.Builder }

// Line escapes each of the texts, and not the format.
func (p *Page) Line(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, t := range texts {
		args[i] = text.Markdown(t)
	}
	fmt.Fprintf(p, format+"\n", args...)
}

// Section writes a title and the items, unless there are none.
func Section[T any](p *Page, title string, items []T, write func(T)) {
	if len(items) == 0 {
		return
	}
	p.Line("**" + title + "**\n")
	for _, item := range items {
		write(item)
	}
	p.Line("")
}

// Refusals are the last ones since a decision was carried out. A signal has no other answer.
func (p *Page) Refusals(decisions []release.Decision) {
	const most = 3
	for i, decision := range slices.Backward(decisions) {
		if decision.Refused == "" || i < len(decisions)-most {
			return
		}
		p.Line("**Refused:** the %s by %s had no effect: %s\n",
			string(decision.Action), decision.By, words.WithKeysForFlags(decision.Refused))
	}
}

// Decisions lists all of them.
func (p *Page) Decisions(decisions []release.Decision) {
	Section(p, "Decisions", decisions, func(decision release.Decision) {
		p.Line("- %s", words.WithKeysForFlags(decision.String()))
	})
}

// Console links to a page there, or else names the command that opens it.
func (p *Page) Console(what, address, command string) {
	if text.IsWebAddress(address) {
		fmt.Fprintf(p, "%s are in [the console](%s).\n\n", what, address)
	} else {
		p.Line(what+" are in the console, which **%s** opens.\n", command)
	}
}

// Signal offers one, with a payload to paste.
func (p *Page) Signal(action release.Action, payload release.FleetAnswer) {
	payload.By, payload.Reason = "YOUR NAME", "WHY"
	if action == release.ActionFix {
		payload.Values = release.Values{"KEY": release.Values{"INNER": "VALUE"}}
	}
	var encoded strings.Builder
	_ = json.NewEncoder(&encoded).Encode(payload) // it is plain data, on one line and with < and > escaped
	fmt.Fprintf(p, "**%s** %s\n\n```json\n%s```\n\n", action, meanings[action], encoded.String())
}

var meanings = map[release.Action]string{
	release.ActionRetry:    "tries the step again.",
	release.ActionSkip:     "continues without what has failed.",
	release.ActionFix:      "continues with these values on top. What you type stays in Temporal's history.",
	release.ActionApprove:  "lets it continue.",
	release.ActionPause:    "pauses it.",
	release.ActionAbort:    "ends it, and leaves the cluster as it is.",
	release.ActionRollback: "restores the earlier revision. It does not undo what hooks have done.",
}

// HowToReopen says what to do once the workflow has closed. command brings it back.
func (p *Page) HowToReopen(command string) {
	p.Line("A workflow that was cancelled or terminated accepts no signal. To continue it, decide in the console, "+
		"or bring it back here with **%s**.\n", command)
}
