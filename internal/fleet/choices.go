package fleet

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const spreadsNoFurther = "A change that has failed on them needs approval before it reaches any other member."

// Choices lists the decisions that would work on a fleet as a whole. The one that fits comes first.
func Choices(s release.FleetStatus) (choices []words.Choice) {
	held := only(s.Members, func(m release.Member) bool { return GroupOf(m) == GroupHeld && !m.IsPausedDirectly })
	switch {
	case s.Phase == release.Superseded:
		return nil
	case s.Phase == release.Aborted:
		return append(rollbackChoice(s), words.Choice{
			Action: release.ActionRetry, Label: "Start again", Asks: true,
			Effect: "Rolls the same file out again, wave by wave, to the members that do not have it.",
		})
	case s.Phase == release.Succeeded:
		return slices.Concat(fixChoice(s, "all members"), rollbackChoice(s))
	case s.Gate != nil:
		choices = append(choices, words.Choice{
			Action: release.ActionApprove, Options: " --hold " + s.Gate.ID, Label: "Approve this wave", Fits: true,
			Effect: "Gives these changes to " + counted(s.Gate.Members) + ".",
		})
	case s.PausedBy != "" || s.OwnerLost:
		resume := words.Choice{Action: release.ActionRetry, Label: "Continue", Fits: len(held) == 0}
		resume.Effect = "Continues the rollout from where it stopped."
		if s.PausedBy != "" {
			resume.Effect = "Ends the fleet's pause, and continues the rollout."
		}
		if len(held) > 0 {
			resume.Effect += " " + retryChoice(held).Effect
		}
		choices = append(choices, resume)
	case s.Phase == release.Paused && len(held) > 0:
		choices = append(choices, retryChoice(held))
		choices = append(choices, skipChoice(held)...)
	case s.Phase == release.Paused && slices.ContainsFunc(s.Members, isPausedDirectly):
		// Only a decision on their cause ends those pauses.
	case s.Phase == release.Paused:
		choices = append(choices, words.Choice{
			Action: release.ActionRetry, Label: "Retry", Effect: "Tries the members that are not done again.",
		})
	default:
		choices = append(choices, words.Choice{
			Action: release.ActionPause, Label: "Pause",
			Effect: "Starts no further member. The runs that have begun continue.",
		})
	}
	choices = slices.Concat(choices, fixChoice(s, "all members"), rollbackChoice(s), []words.Choice{{
		Action: release.ActionAbort, Label: "Abort", Asks: true,
		Effect: "Ends the rollout until someone retries it. No further member starts, and nothing is rolled back.",
	}})
	if s.Phase != release.Paused || choices[0].Fits || choices[0].Action != release.ActionRetry {
		return choices
	}
	return withFittingFirst(choices, s.Causes)
}

// CauseChoices lists the decisions that would work on the members of one cause, to which the status is narrowed.
func CauseChoices(s release.FleetStatus) (choices []words.Choice) {
	reached := only(s.Members, func(m release.Member) bool { return !m.Unreachable })
	asking := only(reached, func(m release.Member) bool { return m.Phase == release.AwaitingApproval })
	switch {
	case len(reached) == 0:
	case len(asking) > 0:
		choices = append(choices, words.Choice{
			Action: release.ActionApprove, Label: "Approve these",
			Effect:   "Approves the run of " + counted(Names(asking)) + ". Each one's page has its plan.",
			Warnings: []string{s.Causes[0].Message, "A rollback cannot bring back the data that this destroys."},
		})
	default:
		choices = append([]words.Choice{retryChoice(reached)}, skipChoice(reached)...)
	}
	if s.Causes[0].Reason == run.ReasonFrozen {
		choices = append(choices, words.Choice{
			Action: release.ActionApprove, Options: words.OverrideOptions, Label: "Override the freeze",
			Effect: "Lets the run of " + counted(Names(reached)) + " through the freeze. Your reason is recorded.",
		})
	}
	if len(reached) > 0 {
		choices = append(choices, fixChoice(s, counted(Names(s.Members)))...)
	}
	choices = append(choices, words.Choice{
		Action: release.ActionAbort, Label: "Leave these out", Warnings: []string{spreadsNoFurther},
		Effect: "Ends the run of " + counted(Names(s.Members)) + ", rolls nothing back, and continues without them.",
	})
	for i := range choices {
		choices[i].Asks = true
	}
	return choices
}

// withFittingFirst goes by what the members with the commonest cause suggest.
func withFittingFirst(choices []words.Choice, causes []release.FleetCause) []words.Choice {
	at := 0
	if i := slices.IndexFunc(causes, func(cause release.FleetCause) bool { return cause.Suggested != "" }); i >= 0 {
		at = max(0, slices.IndexFunc(choices, func(c words.Choice) bool { return c.Action == causes[i].Suggested }))
	}
	return words.PutFirst(choices, at)
}

func retryChoice(held []release.Member) words.Choice {
	c := words.Choice{Action: release.ActionRetry, Label: "Retry"}
	c.Effect = "Tries " + counted(Names(held)) + " again, without changing anything."
	isFrozen := func(m release.Member) bool { return m.Cause != nil && m.Cause.Reason == run.ReasonFrozen }
	frozen := only(held, isFrozen)
	if len(frozen) < len(held) {
		c.Effect += " A hook that has failed runs again."
	}
	if len(frozen) > 0 {
		c.Effect += " A run that has met a freeze continues only if that has ended."
	}
	return c
}

// skipChoice has none if no member has anything to continue without.
func skipChoice(held []release.Member) []words.Choice {
	skipping := only(held, func(m release.Member) bool { return m.CanSkip })
	if len(skipping) == 0 {
		return nil
	}
	c := words.Choice{Action: release.ActionSkip, Label: "Skip", Asks: true}
	c.Effect = "Lets " + counted(Names(skipping)) + " continue without what has failed."
	for _, group := range GroupBy(skipping, failureOf) {
		c.Warnings = append(c.Warnings, text.List(Names(group.Members), 10)+" will skip "+group.Key)
	}
	c.Warnings = append(c.Warnings[:min(len(c.Warnings), 10)], spreadsNoFurther)
	return []words.Choice{c}
}

func failureOf(m release.Member) string {
	cause := cmp.Or(m.Cause, &release.Cause{})
	return cmp.Or(cause.Object, "the step that has failed") + " (" + cause.Reason + ")."
}

func fixChoice(s release.FleetStatus, whom string) []words.Choice {
	if s.TakesNoValues {
		return nil
	}
	return []words.Choice{{
		Action: release.ActionFix, Options: " --set …", Label: "Fix", Asks: true,
		Effect: "Gives other values to " + whom + ", wave by wave. If the first wave fails with them, " +
			"no other member gets them.",
	}}
}

func rollbackChoice(s release.FleetStatus) []words.Choice {
	returning := only(s.Members, func(m release.Member) bool { return m.RollbackTo != "" })
	if len(returning) == 0 {
		return nil
	}
	return []words.Choice{{
		Action: release.ActionRollback, Label: "Roll back", Asks: true, Warnings: RollbackWarnings(s),
		Effect: "Takes " + counted(Names(returning)) + " back to the revision before this file, wave by wave.",
	}}
}

// RollbackWarnings say what a fleet's rollback cannot undo, and which members it leaves with the file's input.
func RollbackWarnings(s release.FleetStatus) (warnings []string) {
	if begun := only(s.Members, func(m release.Member) bool { return m.HasInput }); len(begun) > 0 {
		warnings = append(warnings,
			"A rollback does not undo what this file's hooks and workloads have done on "+counted(Names(begun))+".")
	}
	stuck := only(s.Members, func(m release.Member) bool { return m.HasInput && m.RollbackTo == "" })
	if len(stuck) > 0 {
		warnings = append(warnings, "This file stays on "+counted(Names(stuck))+", because there is no earlier "+
			"revision to restore.")
	}
	return warnings
}

// RollbackFate says what is live on a member, and what a rollback of the fleet makes of that.
func RollbackFate(m release.Member) string {
	live := cmp.Or(m.Live, "nothing")
	switch {
	case m.RollbackTo != "" && m.RollbackTo == m.Live:
		return "still has " + live + ", which is deployed again once the run that has this file is ended"
	case m.RollbackTo != "":
		return "has " + live + ", and goes back to " + m.RollbackTo
	case m.HasInput:
		return "keeps " + live + ", with this file"
	default:
		return "keeps " + live + ", and does not have this file"
	}
}

// MemberGroup is the members of which the same is to be said.
type MemberGroup struct {
	Key     string
	Members []release.Member
}

// GroupBy keeps the order of the members, and has each group where its first member is.
func GroupBy(members []release.Member, key func(release.Member) string) (groups []MemberGroup) {
	places := map[string]int{}
	for _, m := range members {
		its := key(m)
		if _, isKnown := places[its]; !isKnown {
			places[its] = len(groups)
			groups = append(groups, MemberGroup{Key: its})
		}
		groups[places[its]].Members = append(groups[places[its]].Members, m)
	}
	return groups
}

func isPausedDirectly(m release.Member) bool { return m.IsPausedDirectly }

func only(members []release.Member, match func(release.Member) bool) []release.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m release.Member) bool { return !match(m) })
}

// counted is as in "2 members (a, b)".
func counted(names []string) string {
	return text.Count(len(names), "member") + " (" + text.List(names, 8) + ")"
}
