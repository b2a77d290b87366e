package words

import (
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/release"
)

// hintedOption finds the option that a hint names, with its value. Only what is safe to paste can match.
var hintedOption = regexp.MustCompile(
	`--(force-conflicts|take-ownership|(replace-object|prune-first|delete-pod) [\w./-]+|(checks|readiness) FILE)`)

// inTheRelease are the reasons that the same input would most likely bring back.
var inTheRelease = []string{
	"CrashLoopBackOff", "JobFailed", "PodFailed", "LivenessProbeFailed", "Restarted", "CheckFailed", "StillRunning",
}

// HasHealed reports whether all that a paused run was waiting for has since become ready.
func HasHealed(status release.Status) bool {
	isUnready := func(now release.Standing) bool { return !now.Ready }
	return len(status.Now) > 0 && !slices.ContainsFunc(status.Now, isUnready)
}

// FittingDecision is the choice that is most likely to get past the cause, with its options.
func FittingDecision(status release.Status) (_ release.Action, options string) {
	hold := status.Hold
	if status.Phase != release.Paused || status.Cause == nil || HasHealed(status) {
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
	case mayFix && hold.Suggested == release.ActionFix, mayFix && slices.Contains(inTheRelease, status.Cause.Reason):
		return release.ActionFix, fixChoice(status).Options
	default:
		return hold.Choices[0], ""
	}
}

// HintedAnswer has the option for a retry that FittingDecision has given, if it is one.
func HintedAnswer(options string) (answer release.Answer) {
	switch flag, value, _ := strings.Cut(strings.TrimSpace(options), " "); flag {
	case "--force-conflicts":
		answer.ForceConflicts = true
	case "--take-ownership":
		answer.TakeOwnership = true
	case "--replace-object":
		answer.ReplaceObjects = []string{value}
	case "--prune-first":
		answer.PruneFirst = []string{value}
	case "--delete-pod":
		answer.DeletePods = []string{value}
	}
	return answer
}

var (
	flagWithName = regexp.MustCompile(`--(replace-object|prune-first|delete-pod) ([\w./-]*\w)`)
	listKeys     = map[string]string{
		"replace-object": "replaceObjects", "prune-first": "pruneFirst", "delete-pod": "deletePods",
	}
	bareFlags = strings.NewReplacer(
		"belay approve --override-freeze --reason TEXT", `approve, with "overrideFreeze": true and a "reason"`,
		"--force-conflicts", `"forceConflicts": true`,
		"--take-ownership", `"takeOwnership": true`,
		"--no-preflight", `"noPreflight": true`,
		"--skip-crds", `"skipCRDs": true`,
		"--create-namespace", `"createNamespace": true`,
		"--rerun-hooks", `"hooks": "rerun"`,
		"--keep-hooks", `"hooks": "keep"`,
		"--checks FILE", `"checks": […]`,
		"--readiness FILE", `"readiness": […]`,
		"--replace-object", `"replaceObjects"`,
	)
)

// WithKeysForFlags words a hint or a refusal for one who sends a signal's payload, and has no command line.
func WithKeysForFlags(message string) string {
	return bareFlags.Replace(flagWithName.ReplaceAllStringFunc(message, func(found string) string {
		parts := flagWithName.FindStringSubmatch(found)
		return `"` + listKeys[parts[1]] + `": ["` + parts[2] + `"]`
	}))
}
