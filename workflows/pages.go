package workflows

import (
	"strconv"
	"strings"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/release"
)

// openness says whether a workflow still takes signals.
type openness bool

const (
	isOpen   openness = true
	isClosed openness = false
)

func runPage(s release.Status, workflowIs openness) string {
	p := &flow.Page{}
	p.Line("**%s** in %s, revision %s: **%s**\n", s.Release, s.Namespace, strconv.Itoa(s.Revision), string(s.Phase))
	p.Refusals(s.Decisions)
	if s.Cause != nil {
		for _, cause := range append([]release.Cause{*s.Cause}, s.OtherCauses...) {
			cause.Hint = words.WithKeysForFlags(cause.Hint)
			p.Line("**Cause:** %s\n", cause.String())
		}
	}
	flow.Section(p, "Changed by this revision", s.Changed, func(changed release.Difference) {
		p.Line("- %s %s", changed.Object, changed.Field)
	})
	flow.Section(p, "Plan", s.Changes, func(change release.Change) {
		p.Line("- %s", strings.TrimSuffix(words.ChangeTitle(change)+": "+change.Fields, ": "))
	})
	target := s.Release + " -n " + s.Namespace
	p.Console("The diff and the logs", s.ConsoleURL, "belay console "+target)
	switch {
	case s.Phase.Ended():
	case workflowIs == isClosed:
		p.Line("This workflow has closed, and the run has not ended.")
		p.HowToReopen("belay ui " + target)
	default:
		offerSignals(p, s)
		p.HowToReopen("belay ui " + target)
	}
	flow.Section(p, "Events", s.Events, func(event release.Event) {
		p.Line("- %s %s ×%s, %s: %s", event.Type, event.Reason, strconv.Itoa(event.Count), event.Object, event.Message)
	})
	flow.Section(p, "Warnings", s.Warnings, func(warning string) {
		p.Line("- %s", words.WithKeysForFlags(warning))
	})
	flow.Section(p, "Steps", s.Steps, func(step release.Step) {
		p.Line("- %s: %s %s", string(step.State), step.ID, step.Detail)
	})
	p.Decisions(s.Decisions)
	return p.String()
}

func offerSignals(p *flow.Page, s release.Status) {
	if s.Hold == nil {
		return
	}
	p.Line("**On hold at** %s. Nothing was rolled back. To decide, send one of these signals, with its payload.\n",
		s.Hold.Step)
	fitting, options := words.FittingDecision(s)
	for _, action := range s.Hold.Choices {
		var payload release.FleetAnswer
		if action == fitting {
			payload.Answer = words.HintedAnswer(options)
		}
		payload.Hold = s.Hold.ID
		p.Signal(action, payload)
	}
}
