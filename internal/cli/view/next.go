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
	if status.OwnerLost {
		return s.withAside(s.commandFor("retry", status, flags), "(it goes on from that step)")
	}
	if status.Hold == nil {
		return nil
	}
	action, options := words.FittingDecision(status)
	others := slices.DeleteFunc(slices.Clone(status.Hold.Choices),
		func(choice release.Action) bool { return choice == action })
	suggestion := s.commandFor(string(action), status, flags) + options
	page := cmp.Or(status.ConsoleURL, s.commandFor("console", status, flags))
	return append(s.withAside(suggestion, "(or: "+text.List(others, 10)+")"), page)
}

// withAside puts a remark beside a command or, if the terminal has no room for that, below it.
func (s Screen) withAside(command, aside string) []string {
	line := command + "      " + aside
	if s.Width > 0 && labelWidth+len(line) >= s.Width {
		return []string{command, aside}
	}
	return []string{line}
}
