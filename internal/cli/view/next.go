package view

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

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
	action, options := fittingDecision(status)
	others := slices.DeleteFunc(slices.Clone(status.Hold.Choices),
		func(choice release.Action) bool { return choice == action })
	suggestion := s.commandFor(string(action), status, flags) + options
	return append(s.withAside(suggestion, "(or: "+text.List(others, 10)+")"), s.commandFor("ui", status, flags))
}

// withAside puts a remark beside a command or, if the terminal has no room for that, below it.
func (s Screen) withAside(command, aside string) []string {
	line := command + "      " + aside
	if s.Width > 0 && labelWidth+len(line) >= s.Width {
		return []string{command, aside}
	}
	return []string{line}
}

// hintedOption finds the option that a hint names, with its value. Only what is safe to paste can match.
var hintedOption = regexp.MustCompile(
	`--(force-conflicts|take-ownership|(replace-object|prune-first|delete-pod) [\w./-]+|(checks|readiness) FILE)`)

// inTheRelease are the reasons that the same input would most likely bring back.
var inTheRelease = []string{
	"CrashLoopBackOff", "JobFailed", "PodFailed", "LivenessProbeFailed", "Restarted", "CheckFailed", "StillRunning",
}

// fittingDecision is the choice that is most likely to get past the cause, with its options.
func fittingDecision(status release.Status) (_ release.Action, options string) {
	hold := status.Hold
	hasHealed := len(status.Now) > 0 &&
		!slices.ContainsFunc(status.Now, func(now release.Standing) bool { return !now.Ready })
	if status.Phase != release.Paused || status.Cause == nil || hasHealed {
		return hold.Choices[0], ""
	}
	mayFix := slices.Contains(hold.Choices, release.ActionFix)
	// What stops a hook that is running is for a person to think of, and not to paste.
	stopsHook := slices.Contains([]string{"EarlierHookRunning", "HookStarted"}, status.Cause.Reason)
	switch option := hintedOption.FindString(status.Cause.Hint); {
	case strings.HasSuffix(option, " FILE") && mayFix:
		return release.ActionFix, " " + option
	case option != "" && !strings.HasSuffix(option, " FILE") && !stopsHook:
		return release.ActionRetry, " " + option
	case hold.Suggested == release.ActionFix, mayFix && slices.Contains(inTheRelease, status.Cause.Reason):
		return release.ActionFix, " --set …"
	default:
		return hold.Choices[0], ""
	}
}
