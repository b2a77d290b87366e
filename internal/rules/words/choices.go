package words

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Choice is a decision that can be made, with what it would do. The terminal and the console both show these.
type Choice struct {
	Action release.Action
	// Options follow its command, each after a space. In a retry, they make it a choice of its own.
	Options string
	// Label is for a button, and Effect says in full sentences what will happen, and to what.
	Label, Effect string
	// Asks is set if a person should confirm it, having read the Warnings too.
	Asks     bool
	Warnings []string
	// NotYet says when it will work, if it would not now.
	NotYet string
	// Fits marks the one that is most likely to help.
	Fits bool
}

// OverrideOptions are those of an approval that passes a freeze.
const OverrideOptions = " --override-freeze --reason TEXT"

// Choices lists what can be decided on a run as it stands. The one that fits comes first.
func Choices(s release.Status) (choices []Choice) {
	switch {
	case s.OwnerLost && s.Hold == nil:
		return []Choice{{
			Action: release.ActionRetry, Label: "Continue", Fits: true,
			Effect: "Continues the run at the step where it stopped. No hook runs twice.",
		}, abortChoice(s)}
	case s.Hold == nil && s.Phase.Moving() && s.WorkflowID != "":
		return []Choice{{
			Action: release.ActionPause, Label: "Pause",
			Effect: "Pauses the run at its current step. A Job that has started keeps running.",
		}, abortChoice(s)}
	case s.Hold == nil:
		return nil
	}
	for _, action := range s.Hold.Choices {
		choices = append(choices, choiceAtHold(s, action))
	}
	if IsFrozen(s) && !s.Prospects.FreezeIsOver {
		choices = append(choices, overrideChoice(s))
	}
	fitting, options := FittingDecision(s)
	if fitting == release.ActionRetry && options != "" {
		return slices.Insert(choices, 0, repairChoice(options))
	}
	at := slices.IndexFunc(choices, func(c Choice) bool { return c.Action == fitting })
	choices[at].Options = cmp.Or(options, choices[at].Options)
	return PutFirst(choices, at)
}

// PutFirst marks one of the choices as the one that fits, and moves it to the front.
func PutFirst(choices []Choice, at int) []Choice {
	first := choices[at]
	first.Fits = true
	return slices.Insert(slices.Delete(choices, at, at+1), 0, first)
}

func choiceAtHold(s release.Status, action release.Action) Choice {
	switch action {
	case release.ActionApprove:
		return approveChoice(s)
	case release.ActionRetry:
		return retryChoice(s)
	case release.ActionSkip:
		return skipChoice(s)
	case release.ActionFix:
		return fixChoice(s)
	case release.ActionRollback:
		return Choice{
			Action: action, Label: "Roll back", Asks: true,
			Effect: fmt.Sprintf("Ends this run, and restores the objects of revision %d.", s.Prospects.RollbackTo),
		}
	default:
		return abortChoice(s)
	}
}

func approveChoice(s release.Status) Choice {
	if losses := DataLosses(s); len(losses) > 0 {
		return Choice{
			Action: release.ActionApprove, Label: "Approve, and destroy the data", Asks: true,
			Effect:   "Continues the run, which destroys data that a rollback cannot bring back.",
			Warnings: losses,
		}
	}
	return Choice{
		Action: release.ActionApprove, Label: "Approve",
		Effect: fmt.Sprintf("Carries out this plan for the %s of %s.", s.Operation, s.Release),
	}
}

func retryChoice(s release.Status) Choice {
	c := Choice{Action: release.ActionRetry, Label: "Retry"}
	cause := cmp.Or(s.Cause, &release.Cause{})
	hook, isAtHook := HeldHook(s)
	switch {
	case s.Prospects.FreezeHasChanged:
		c.Label, c.Effect = "Check again", "Checks the freezes again, so that the run waits for the one that is "+
			"now in force."
	case IsFrozen(s):
		c.Label, c.Effect = "Continue", fmt.Sprintf("Begins the %s.", s.Operation)
		if !s.Prospects.FreezeIsOver {
			c.NotYet = "once the freeze has ended"
		}
	case cause.Reason == run.ReasonPaused, cause.Reason == run.ReasonInterrupted:
		c.Label, c.Effect = "Continue", "Continues the run at the step "+s.Hold.Step+"."
	case cause.Reason == run.ReasonUnknown:
		c.Label, c.Effect, c.Asks = "Run it again", "Runs "+cause.Object+" again, and then continues.", true
		c.Warnings = []string{"It may have run already, in whole or in part. Check what it does before you continue."}
	case isAtHook:
		c.Effect = "Runs " + hook + " again if it has failed, and otherwise waits for it again."
	case len(s.Late) > 0 && slices.Contains([]string{run.ReasonMissing, "JobFailed", "PodFailed"}, cause.Reason):
		c.Effect = "Applies the same objects again, and waits for " + text.List(s.Late, 3) + "."
	case len(s.Late) > 0:
		c.Effect = "Waits again for " + text.List(s.Late, 3) + ", without changing anything."
	default:
		c.Effect = "Tries the step " + s.Hold.Step + " again, without changing anything."
	}
	return c
}

// repairChoice is the retry with the option that a hint has named.
func repairChoice(options string) Choice {
	c := Choice{Action: release.ActionRetry, Options: options, Asks: true, Fits: true}
	answer := HintedAnswer(options)
	doomed := text.List(slices.Concat(answer.ReplaceObjects, answer.PruneFirst, answer.DeletePods), 5)
	switch {
	case answer.ForceConflicts:
		c.Label = "Overwrite, and retry"
		c.Effect = "Overwrites the fields that another manager has set, and then continues."
	case answer.TakeOwnership:
		c.Label = "Adopt, and retry"
		c.Effect = "Makes the objects that belong to someone else a part of this release, and then continues."
	default:
		c.Label = "Delete, and retry"
		c.Effect = "Deletes " + doomed + ", and then continues. If that would destroy data, it asks for an approval."
	}
	return c
}

func skipChoice(s release.Status) Choice {
	var subjects, details []string
	for _, omission := range s.Prospects.Skips {
		subjects = append(subjects, cmp.Or(omission.Object, "the step "+omission.Step))
		details = append(details, "The result will say that it has skipped "+omission.String()+".")
	}
	what := cmp.Or(text.List(subjects, 3), "the step "+s.Hold.Step)
	c := Choice{Action: release.ActionSkip, Label: "Skip", Asks: true, Warnings: details}
	hook, isAtHook := HeldHook(s)
	switch {
	case len(DataLosses(s)) > 0:
		c.Label = "Keep the data"
		c.Effect = fmt.Sprintf("Leaves %s in the cluster, and carries out the rest of the %s.", what, s.Operation)
	case isAtHook:
		c.Effect = fmt.Sprintf("Continues the %s without %s, whose work stays undone or half done.", s.Operation, hook)
	case strings.HasPrefix(s.Hold.Step, "wait"):
		c.Effect = "Continues without seeing " + what + " ready."
	default:
		c.Effect = "Continues without " + what + "."
	}
	return c
}

func fixChoice(s release.Status) Choice {
	c := Choice{Action: release.ActionFix, Label: "Fix", Asks: true, Options: " --set …"}
	c.Effect = "Continues this run with other values."
	if s.Prospects.TakesNoValues {
		c.Options, c.Effect = " SOURCE", "Continues this run with corrected manifests."
	}
	if hook, isAtHook := HeldHook(s); isAtHook {
		c.Effect += " If " + hook + " has failed, it runs again."
	}
	return c
}

func abortChoice(s release.Status) Choice {
	return Choice{
		Action: release.ActionAbort, Label: "Abort", Asks: true,
		Effect: fmt.Sprintf("Ends the %s for good, and leaves the cluster as it is.", s.Operation),
	}
}

func overrideChoice(s release.Status) Choice {
	var titles []string
	for _, freeze := range s.Freezes {
		titles = append(titles, freeze.Title())
	}
	c := Choice{
		Action: release.ActionApprove, Options: OverrideOptions, Label: "Override the freeze", Asks: true,
		Effect: fmt.Sprintf("Lets this one %s through %s. Your reason is recorded.",
			s.Operation, cmp.Or(text.List(titles, 3), "the freeze")),
	}
	if s.Prospects.FreezeHasChanged {
		c.NotYet = "once the run has met the freeze that is now in force"
	}
	return c
}

// HeldHook names the Job or the Pod of the hook at which a run is on hold.
func HeldHook(s release.Status) (label string, isAtHook bool) {
	for _, step := range s.Steps {
		if step.Runs && step.State == release.StepHeld {
			_, label, _ = strings.Cut(step.ID, "/")
			return label, true
		}
	}
	return "", false
}

// DataLosses says what an approval would let the run destroy. Every gate but the plan's own is about that.
func DataLosses(s release.Status) (losses []string) {
	if s.Phase != release.AwaitingApproval {
		return nil
	}
	if s.Hold.Step != run.ApprovalStep && s.Cause != nil {
		return []string{Describe(*s.Cause)}
	}
	for _, change := range s.Changes {
		if change.NeedsApproval {
			losses = append(losses, string(change.Action)+" "+change.Object)
		}
	}
	return losses
}

// MayDestroy begins the warning of a set's plan about data that no single change shows.
const MayDestroy = "it may destroy the data of "

// SetChoices lists what can be decided on the plan of a set, for those of its releases.
func SetChoices(releases []release.SetRelease) []Choice {
	approve := Choice{Action: release.ActionApprove, Label: "Approve", Fits: true}
	var names []string
	for _, one := range releases {
		names = append(names, one.Release)
		plan := cmp.Or(one.Plan, &release.Plan{})
		for _, change := range plan.Changes {
			if change.NeedsApproval {
				approve.Warnings = append(approve.Warnings, one.Release+": "+string(change.Action)+" "+change.Object)
			}
		}
		for _, warning := range plan.Warnings {
			if strings.HasPrefix(warning, MayDestroy) {
				approve.Warnings = append(approve.Warnings, one.Release+": "+warning)
			}
		}
	}
	approve.Effect = "Approves this plan for " + text.Count(len(names), "release") + " (" + text.List(names, 10) + ")."
	if len(approve.Warnings) > 0 {
		approve.Label, approve.Asks = "Approve, and destroy the data", true
		approve.Effect += " It destroys data that a rollback cannot bring back."
	}
	return []Choice{approve, {
		Action: release.ActionAbort, Label: "Reject", Asks: true,
		Effect: "Rejects this plan, and changes nothing. A pipeline that runs again does not propose the same plan.",
	}}
}
