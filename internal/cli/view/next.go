package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func (s Screen) commandFor(verb string, status release.Status, flags string) string {
	return fmt.Sprintf("%s %s %s -n %s%s", cmp.Or(s.Program, "belay"), verb, status.Release, status.Namespace, flags)
}

func (s Screen) nextCommands(status release.Status, flags string) []string {
	isPartial := func(live release.Presence) bool { return live.InPart }
	isLeftHalfDone := status.Phase.Ended() && !status.IsPast && slices.ContainsFunc(status.Live, isPartial)
	if isLeftHalfDone && len(status.Restorable) > 0 {
		return s.explained(s.commandFor("rollback", status, flags), []words.Choice{words.RollbackChoice()}, nil)
	}
	if status.Hold == nil && !status.OwnerLost {
		return nil
	}
	choices := words.Choices(status)
	command := s.commandFor(string(choices[0].Action), status, flags) + choices[0].Options
	lines := s.explained(command, choices, status.Prospects.NotApprovableBy)
	if status.Hold == nil {
		return lines
	}
	return append(lines, cmp.Or(status.ConsoleURL, s.commandFor("console", status, flags)))
}

// explained follows the command of the first choice with what each choice does. barred are those who may not approve.
func (s Screen) explained(command string, choices []words.Choice, barred []string) []string {
	if when := choices[0].NotYet; when != "" {
		command = when + ": " + command
	}
	if s.isCramped && len(choices) > 1 {
		var others []release.Action
		for _, choice := range choices[1:] {
			if choice.Action != choices[0].Action && choice.Options != words.OverrideOptions {
				others = append(others, choice.Action)
			}
		}
		return s.withAside(command, "(or: "+text.List(others, 10)+")")
	}
	const indent = "  "
	lines := []string{command}
	for i, choice := range choices {
		if i > 0 && choice.NotYet != "" {
			continue
		}
		name, effect := string(choice.Action), choice.Effect
		if choice.Action == release.ActionRetry || choice.Options == words.OverrideOptions {
			name += choice.Options
		}
		if choice.Action == release.ActionApprove && len(barred) > 0 {
			effect += " It needs someone other than " + text.List(barred, 3) + "."
		}
		lead := indent
		for _, part := range wrap(name+": "+effect, max(0, s.Width-labelWidth-2*len(indent))) {
			lines, lead = append(lines, lead+part), indent+indent
		}
	}
	return lines
}

// withAside puts a remark beside a command or, if the terminal has no room for that, below it.
func (s Screen) withAside(command, aside string) []string {
	line := command + "      " + aside
	if s.Width > 0 && labelWidth+len(line) >= s.Width {
		return []string{command, aside}
	}
	return []string{line}
}
