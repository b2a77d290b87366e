package run

import "github.com/belay/belay/release"

// Amendment makes a new run continue an earlier one that has ended, as when a fleet's fix reaches a member that is
// deployed already. The hooks that the earlier run has finished do not run again unless a person asks for that.
type Amendment struct {
	// Finished are those hooks, under the names that the release's latest revision has for them.
	Finished []FinishedHook `json:"finished,omitempty"`
	// Succeeded is set if the earlier run did, so that the release's ordinary Jobs have run too.
	Succeeded bool `json:"succeeded,omitempty"`
	// Choice says what to do with a finished hook that the new input changes.
	Choice release.HookChoice `json:"choice,omitempty"`
}

// FinishedHook is a hook that does work, and that has succeeded or was skipped.
type FinishedHook struct {
	Event   string `json:"event"`
	Label   string `json:"label"`
	Skipped bool   `json:"skipped,omitempty"`
	// Kept is set if a fix has changed the hook, and its new version has not run.
	Kept bool `json:"kept,omitempty"`
}

// Amendment is what a run that continues this one starts from.
func (s *State) Amendment(choice release.HookChoice) *Amendment {
	amendment := Amendment{Succeeded: s.Phase == release.Succeeded}
	if s.RecordUID == "" && s.Amends != nil { // it has made no revision, so the earlier one still stands
		amendment = *s.Amends
	}
	amendment.Choice = choice
	for _, step := range s.Steps {
		if s.RecordUID != "" && step.Runs && step.finished() && step.Event != EventTest {
			amendment.Finished = append(amendment.Finished, FinishedHook{
				Event: step.Event, Label: step.HookLabel(), Skipped: step.State == release.StepSkipped, Kept: step.Kept,
			})
		}
	}
	return &amendment
}
