package console

import (
	"maps"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// choice is a button.
type choice struct {
	Action release.Action
	// Label is on the button, and Meaning says what it does.
	Label, Meaning string
	// Fits marks the one that is most likely to help.
	Fits bool
}

var runChoices = map[release.Action]choice{
	release.ActionApprove:  {Label: "Approve", Meaning: "Carry out this plan."},
	release.ActionRetry:    {Label: "Retry", Meaning: "Try this step again, as it is."},
	release.ActionFix:      {Label: "Fix…", Meaning: "Change values, see the diff, and go on."},
	release.ActionSkip:     {Label: "Skip", Meaning: "Go on without what has failed."},
	release.ActionPause:    {Label: "Pause", Meaning: "Hold it where it is."},
	release.ActionRollback: {Label: "Roll back…", Meaning: "Go back to the last revision that succeeded."},
	release.ActionAbort:    {Label: "Abort…", Meaning: "End the run, and leave all as it is."},
}

// choicesAt words the choices for the hold at hand.
func choicesAt(status release.Status) map[release.Action]choice {
	choices := maps.Clone(runChoices)
	if len(dataLosses(status)) > 0 {
		choices[release.ActionApprove] = choice{Label: "Approve…", Meaning: "Go on, and destroy the data."}
		choices[release.ActionSkip] = choice{Label: "Keep the data…", Meaning: "Go on with all else."}
	}
	switch {
	case status.Hold == nil:
		choices[release.ActionRetry] = choice{Label: "Go on", Meaning: "Take it up here. Nothing runs twice."}
	case isInDoubt(status):
		choices[release.ActionRetry] = choice{Label: "Run it again…", Meaning: "It may have run already."}
	case isHeldAtHook(status):
		choices[release.ActionRetry] = choice{Label: "Retry", Meaning: "If the hook has failed, it runs again."}
	}
	return choices
}

// isInDoubt reports whether the run is held by a hook or a Job that may have run, with no result that anyone saw.
func isInDoubt(status release.Status) bool {
	return status.Hold != nil && status.Cause != nil && status.Cause.Reason == run.ReasonUnknown
}

func isHeldAtHook(status release.Status) bool {
	isIt := func(step release.Step) bool { return step.Runs && step.State == release.StepHeld }
	return slices.ContainsFunc(status.Steps, isIt)
}

var fleetChoices = map[release.Action]choice{
	release.ActionApprove:  {Label: "Approve this wave", Meaning: "Give these members the changes below."},
	release.ActionRetry:    {Label: "Retry", Meaning: "Try the held members again, and go on."},
	release.ActionFix:      {Label: "Fix…", Meaning: "Change values for all, wave by wave."},
	release.ActionSkip:     {Label: "Skip", Meaning: "Let them go on without what has failed."},
	release.ActionPause:    {Label: "Pause", Meaning: "Start no more members."},
	release.ActionRollback: {Label: "Roll back…", Meaning: "Take members back, wave by wave."},
	release.ActionAbort:    {Label: "Abort…", Meaning: "End the rollout, and leave all runs as they are."},
}

// causeLabels are for the buttons that mean something else for the members of one cause than for the fleet.
var causeLabels = map[release.Action]string{
	release.ActionApprove: "Approve these…", release.ActionFix: "Fix these…", release.ActionAbort: "Leave out…",
}

// choicesOf puts the one that fits first.
func choicesOf(known map[release.Action]choice, actions []release.Action, fitting release.Action) (choices []choice) {
	for _, action := range actions {
		one := known[action]
		one.Action = action
		one.Fits = action == fitting
		if one.Fits {
			choices = slices.Insert(choices, 0, one)
		} else {
			choices = append(choices, one)
		}
	}
	return choices
}

// form is a decision as it was sent. A page that asks once more sends it all again.
type form struct {
	Action release.Action
	Reason string
	// Hold is what the page has shown: a run's hold, or a fleet's gate. Seen is the run, or the fleet as it stood.
	Hold, Seen string
	// Option is the one that a hint has named, and Cause chooses a fleet's members.
	Option, Cause string
	// Values and Hooks are a fix's. Previewed are the values whose diff has been shown.
	Values, Previewed string
	Hooks             release.HookChoice
	IsConfirmed       bool
}

func (v *visit) readForm() (form, error) {
	get := v.r.PostForm.Get
	f := form{
		Action:      release.Action(get("action")),
		Reason:      get("reason"),
		Hold:        get("hold"),
		Seen:        get("seen"),
		Option:      get("option"),
		Cause:       get("cause"),
		Values:      get("values"),
		Previewed:   get("previewed"),
		Hooks:       release.HookChoice(get("hooks")),
		IsConfirmed: get("confirmed") != "",
	}
	if _, isKnown := runChoices[f.Action]; !isKnown {
		return f, problem{http.StatusBadRequest, "That is no decision", "Load the page again."}
	}
	return f, v.require(verbFor(f.Action))
}

// sendsFix reports whether a fix is to be sent, and not shown first.
func (f form) sendsFix() bool { return f.IsConfirmed && f.Values == f.Previewed }
