package workflows

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// page is Markdown for the web UI. The UI does not strip HTML, so all that comes from outside is escaped.
type page struct{ strings.Builder }

// openness says whether a workflow still takes signals.
type openness bool

const (
	isOpen   openness = true
	isClosed openness = false
)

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

// refusals are the last ones since a decision was carried out. A signal has no other answer.
func (p *page) refusals(decisions []release.Decision) {
	const most = 3
	for i, decision := range slices.Backward(decisions) {
		if decision.Refused == "" || i < len(decisions)-most {
			return
		}
		p.line("**Refused:** the %s by %s had no effect: %s\n",
			string(decision.Action), decision.By, words.WithKeysForFlags(decision.Refused))
	}
}

func (p *page) decisions(decisions []release.Decision) {
	section(p, "Decisions", decisions, func(decision release.Decision) {
		p.line("- %s", words.WithKeysForFlags(decision.String()))
	})
}

// console links to a page there, or else names the command that opens it.
func (p *page) console(what, address, command string) {
	if text.IsWebAddress(address) {
		fmt.Fprintf(p, "%s are in [the console](%s).\n\n", what, address)
	} else {
		p.line(what+" are in the console, which **%s** opens.\n", command)
	}
}

// signal offers one, with a payload to paste.
func (p *page) signal(action release.Action, payload release.FleetAnswer) {
	payload.By = "YOUR NAME"
	payload.Reason = "WHY"
	if action == release.ActionFix {
		payload.Values = release.Values{"KEY": release.Values{"INNER": "VALUE"}}
	}
	var encoded strings.Builder
	_ = json.NewEncoder(&encoded).Encode(payload) // it is plain data, on one line and with < and > escaped
	fmt.Fprintf(p, "**%s** %s\n\n```json\n%s```\n\n", action, meanings[action], encoded.String())
}

var meanings = map[release.Action]string{
	release.ActionRetry:    "tries again, as it is.",
	release.ActionSkip:     "goes on without what has failed.",
	release.ActionFix:      "goes on with these values on top. What you type stays in history.",
	release.ActionApprove:  "lets it go on.",
	release.ActionPause:    "holds it.",
	release.ActionAbort:    "ends it, and leaves all as it is.",
	release.ActionRollback: "goes back to the earlier revision. It undoes no hook.",
}

const afterItsEnd = "A workflow that was cancelled or terminated takes no signal. To go on then, decide in the " +
	"console, or bring it back here with **%s**.\n"

func runPage(s release.Status, workflowIs openness) string {
	p := &page{}
	p.line("**%s** in %s, revision %s: **%s**\n", s.Release, s.Namespace, strconv.Itoa(s.Revision), string(s.Phase))
	p.refusals(s.Decisions)
	if s.Cause != nil {
		for _, cause := range append([]release.Cause{*s.Cause}, s.OtherCauses...) {
			cause.Hint = words.WithKeysForFlags(cause.Hint)
			p.line("**Cause:** %s\n", cause.String())
		}
	}
	section(p, "Changed by this revision", s.Changed, func(changed release.Difference) {
		p.line("- %s %s", changed.Object, changed.Field)
	})
	section(p, "Plan", s.Changes, func(change release.Change) {
		p.line("- %s", strings.TrimSuffix(words.ChangeTitle(change)+": "+change.Fields, ": "))
	})
	target := s.Release + " -n " + s.Namespace
	p.console("The diff and the logs", s.ConsoleURL, "belay console "+target)
	switch {
	case s.Phase.Ended():
	case workflowIs == isClosed:
		p.line("This workflow has closed, and the run has not ended. "+afterItsEnd, "belay ui "+target)
	default:
		p.runSignals(s)
		p.line(afterItsEnd, "belay ui "+target)
	}
	section(p, "Events", s.Events, func(event release.Event) {
		p.line("- %s %s ×%s, %s: %s", event.Type, event.Reason, strconv.Itoa(event.Count), event.Object, event.Message)
	})
	section(p, "Warnings", s.Warnings, func(warning string) {
		p.line("- %s", words.WithKeysForFlags(warning))
	})
	section(p, "Steps", s.Steps, func(step release.Step) {
		p.line("- %s: %s %s", string(step.State), step.ID, step.Detail)
	})
	p.decisions(s.Decisions)
	return p.String()
}

func (p *page) runSignals(s release.Status) {
	if s.Hold == nil {
		return
	}
	p.line("**Held at** %s. Nothing was rolled back. To decide, send one of these signals, with its payload.\n",
		s.Hold.Step)
	fitting, options := words.FittingDecision(s)
	for _, action := range s.Hold.Choices {
		var payload release.FleetAnswer
		if action == fitting {
			payload.Answer = words.HintedAnswer(options)
		}
		payload.Hold = s.Hold.ID
		p.signal(action, payload)
	}
}

func fleetPage(s release.FleetStatus) string {
	const mostCauses = 20
	p := &page{}
	wave := fmt.Sprintf("%d of %d", s.Wave, s.Waves)
	p.line("Fleet **%s**, wave %s: **%s**. %s\n", s.Name, wave, string(s.Phase), s.Why)
	p.refusals(s.Decisions)
	if s.Gate != nil {
		p.line("The approval is for %s.\n", text.List(s.Gate.Members, 10))
	}
	section(p, "Warnings", s.Warnings, func(warning string) { p.line("- %s", warning) })
	section(p, "Causes", s.Causes[:min(len(s.Causes), mostCauses)], func(cause release.FleetCause) {
		p.line("- %s (%s): %s. Held: %s", cause.ID, cause.Reason, cause.Message, text.List(cause.Members, 10))
	})
	p.console("The members and their diffs", s.ConsoleURL, "belay console "+s.Name)
	if !s.Phase.Ended() {
		p.line("To decide, send one of these signals, with its payload. To choose members, add %s or %s.\n",
			`"only": ["NAME"]`, `"cause": "ID"`)
		for _, action := range words.FleetChoices(s) {
			var payload release.FleetAnswer
			if action == release.ActionApprove && s.Gate != nil {
				payload.Hold = s.Gate.ID
			}
			p.signal(action, payload)
		}
		p.line(afterItsEnd, "belay ui "+s.Name)
	}
	p.decisions(s.Decisions)
	return p.String()
}
