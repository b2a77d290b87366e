package run

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// hookFate is what a fix does with a hook that the run already had.
type hookFate int

const (
	// leaveAsIs leaves the hook as far as it has got.
	leaveAsIs hookFate = iota
	// keepOldVersion does the same though the fix changes the hook, and the result says so.
	keepOldVersion
	// cancelRerun also takes back a rerun that was allowed and has not begun.
	cancelRerun
	// runWhenDue is for a hook that is still to be created anyway.
	runWhenDue
	// These three allow a rerun, each in the RerunMode of its name.
	rerunNow
	rerunAfterItEnds
	rerunIfNeverStarted
	// needsChoice refuses the fix until a person gives --rerun-hooks or --keep-hooks.
	needsChoice
)

// fixedHook is all that decides a hook's fate.
type fixedHook struct {
	progress HookProgress
	// changed is set if the fix changes the hook, and skipped if a person has skipped it.
	changed, skipped bool
	// failureShown is set if the hold that the fix answers is about this hook's failure.
	failureShown bool
	choice       release.HookChoice
	// unasked is set if the choice is nobody's word, but comes with a whole new input or is that of every test.
	unasked bool
}

// fate is the rule. The first case that fits decides.
func (h fixedHook) fate() hookFate {
	wantsRerun := h.choice == release.RerunHooks
	personAsksRerun := wantsRerun && !h.unasked
	stillToCreate := h.progress == HookNotCreated || h.progress == HookDueAgain
	switch {
	// A skip stands for as long as the hook is the same.
	case h.skipped && !h.changed:
		return leaveAsIs
	// --keep-hooks takes back a rerun that an earlier fix asked for.
	case h.progress == HookDueAgain && h.changed && h.choice == release.KeepHooks:
		return cancelRerun
	// What has not been created cannot run twice.
	case stillToCreate && !h.skipped:
		return runWhenDue
	// The person has seen it fail, and this fix is their answer.
	case h.progress == HookFailed && h.failureShown:
		return rerunAfterItEnds
	// --rerun-hooks is the one word that stops a running hook, or repeats one whose outcome is unknown.
	case personAsksRerun && (h.changed || h.progress == HookUnknown):
		return rerunNow
	// The fix is about something else.
	case !h.changed:
		return leaveAsIs
	// No container has started, as with a mistyped image, so no work is repeated.
	case h.progress == HookCreated && !h.skipped:
		return rerunIfNeverStarted
	// A whole new input runs the new version, but interrupts nothing and repeats nothing in doubt.
	case wantsRerun && h.progress != HookUnknown:
		return rerunAfterItEnds
	// --keep-hooks, or a whole new input for a hook whose outcome is unknown.
	case h.choice != "":
		return keepOldVersion
	// It has changed, it has run or may have, and nobody has said what to do.
	default:
		return needsChoice
	}
}

// carryHooksOver gives the steps of a fixed plan what their hooks have done. It fails if a person must choose first.
// progress says how far each hook has got, by its key.
func (s *State) carryHooksOver(steps []Step, progress map[string]HookProgress, c Command) error {
	known := s.AllHooks()
	var undecided []string
	for i := range steps {
		step := &steps[i]
		at := slices.IndexFunc(known, step.isSameHook)
		if at < 0 {
			continue
		}
		old := known[at]
		oldProgress := progress[old.HookKey()]
		fate := s.fateOf(old, *step, oldProgress, c)
		if fate == needsChoice {
			undecided = append(undecided, describeUndecided(old, *step, oldProgress))
		}
		step.continueFrom(old, fate)
	}
	if len(undecided) > 0 {
		return fmt.Errorf("the fix changes %s: choose --rerun-hooks to run the new version, "+
			"which stops one that is still running, or --keep-hooks not to", text.List(undecided, 5))
	}
	reopenSupportingHooks(steps)
	return nil
}

// fateOf gathers the facts about one hook, and applies the rule.
func (s *State) fateOf(old, fixed Step, progress HookProgress, c Command) hookFate {
	changed := old.Digest != fixed.Digest
	isWholeInput := c.ReplacesInput
	namedForReplacing := slices.ContainsFunc(c.ReplaceObjects, fixed.isHookNamed) && s.isNextOfItsName(old)
	if namedForReplacing && !isWholeInput {
		return rerunNow
	}
	if old.State == release.StepDone { // the journal has no entry for a supporting hook
		progress = HookSucceeded
	}
	// A hook that an earlier fix kept still has a version that never ran.
	asksForKeptVersion := old.Kept && c.Hooks == release.RerunHooks && !isWholeInput
	hook := fixedHook{
		progress:     cmp.Or(progress, HookNotCreated),
		changed:      changed || asksForKeptVersion,
		skipped:      old.State == release.StepSkipped,
		failureShown: s.Hold.Step == old.ID && s.Evidence.ErrorCode == CodeTaskFailed,
		choice:       c.Hooks,
		unasked:      isWholeInput,
	}
	if fixed.Event == EventTest {
		hook = hook.asTest()
	}
	return hook.fate()
}

// asTest is the hook as a test, whose result was about the objects that the fix replaces. Unless it was skipped, it
// runs again unasked, as for a whole new input: nothing is interrupted, and nothing in doubt is repeated.
func (h fixedHook) asTest() fixedHook {
	h.changed = h.changed || !h.skipped
	h.unasked = h.unasked || h.choice != release.RerunHooks
	h.choice = release.RerunHooks
	return h
}

// isNextOfItsName reports whether --replace-object would mean this step.
func (s *State) isNextOfItsName(step Step) bool {
	next := s.nextHookNamed(step.HookLabel())
	return !step.finished() && (next == nil || next.ID == step.ID)
}

// describeUndecided names a hook, and says why a person must choose for it.
func describeUndecided(old, fixed Step, progress HookProgress) string {
	var stands string
	switch {
	case old.State == release.StepSkipped:
		stands = "was skipped"
	case progress == HookCreated, progress == HookStarted:
		stands = "may be running"
	case progress == HookUnknown:
		stands = "may have run"
	default:
		stands = "has run"
	}
	if old.ID != fixed.ID {
		return fmt.Sprintf("%s (it %s, and becomes %s)", old.ID, stands, fixed.HookLabel())
	}
	return fmt.Sprintf("%s (it %s)", old.ID, stands)
}

// continueFrom makes the step the successor of old.
func (s *Step) continueFrom(old Step, fate hookFate) {
	s.keepTimesOf(old)
	s.Attempts = old.Attempts
	s.Retries = old.Retries + 1
	s.Reruns = old.Reruns
	s.RerunMode = old.RerunMode
	s.Kept = old.Kept || fate == keepOldVersion
	switch fate {
	case rerunNow:
		s.allowRerun(RerunNow)
	case rerunAfterItEnds:
		s.allowRerun(RerunAfterItEnds)
	case rerunIfNeverStarted:
		s.allowRerun(RerunIfNeverStarted)
	case cancelRerun:
		s.Reruns--
		s.Kept = true
	case leaveAsIs, keepOldVersion:
		if old.finished() {
			s.State = old.State
			s.Detail = old.Detail
		}
	}
}

// reopenSupportingHooks brings back what a hook that is still to run needs, such as its ServiceAccount,
// which a delete policy may have removed.
func reopenSupportingHooks(steps []Step) {
	for i, step := range steps {
		supports := step.Kind == KindHook && !step.Runs
		stillToRun := func(other Step) bool { return other.Event == step.Event && other.Runs && !other.finished() }
		if supports && step.State == release.StepDone && slices.ContainsFunc(steps, stillToRun) {
			steps[i].State = release.StepPending
		}
	}
}

// droppedBy lists the hooks that do work and that are not among the steps, so that a later fix can still know them.
func (s *State) droppedBy(steps []Step) []Step {
	return without(s.AllHooks(), func(old Step) bool { return !old.Runs || slices.ContainsFunc(steps, old.isSameHook) })
}

func (s *State) warnOfDroppedHooks(progress map[string]HookProgress) {
	for _, dropped := range s.Dropped {
		switch progress[dropped.HookKey()] {
		case HookCreated, HookStarted:
			s.Warn("the fix drops the hook " + dropped.ID +
				", which may still be running; it is left alone, and not waited for")
		}
	}
}

// HookDoesNotRun is the NoEffect of a change to a hook that the run does not create.
const HookDoesNotRun = "this run does not run it"

// MarkIdleHooks follows a fix, and marks the changes to hooks that it has left as they were.
func (s *State) MarkIdleHooks(changes []release.Change) {
	for i, change := range changes {
		isDue := func(step Step) bool {
			return step.Kind == KindHook && step.HookLabel() == change.Object && !step.finished() && !step.Kept
		}
		isIt := func(step Step) bool { return step.Kind == KindHook && step.HookLabel() == change.Object }
		if change.Hook != "" && slices.ContainsFunc(s.Steps, isIt) && !slices.ContainsFunc(s.Steps, isDue) {
			changes[i].NoEffect = HookDoesNotRun
		}
	}
}
