package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// HookProgress is how far a hook has got. The journal keeps it.
type HookProgress string

// The stages of a hook.
const (
	HookNotCreated HookProgress = "NotCreated"
	// HookCreated means that none of the hook's containers has been seen to start.
	HookCreated   HookProgress = "Created"
	HookStarted   HookProgress = "Started"
	HookSucceeded HookProgress = "Succeeded"
	HookFailed    HookProgress = "Failed"
	// HookUnknown means that the hook is gone, and that nobody saw its result.
	HookUnknown HookProgress = "Unknown"
	// HookDueAgain means that the hook has succeeded, and that a rerun which a person asked for has not begun.
	HookDueAgain HookProgress = "DueAgain"
)

// Rerun says what a hook that is to run again may do about its former self.
type Rerun string

// The ways to run again.
const (
	// RerunNow deletes it, even while it runs. Only a person's word leads to this.
	RerunNow Rerun = ""
	// RerunAfterItEnds waits for it.
	RerunAfterItEnds Rerun = "afterItEnds"
	// RerunIfNeverStarted deletes it if it still cannot start, and otherwise holds the run.
	RerunIfNeverStarted Rerun = "ifNeverStarted"
)

// HookKey names the step's hook in the journal. It stays the same when a fix renames the hook.
func (s Step) HookKey() string { return cmp.Or(s.Identity, s.ID) }

// HookLabel is the hook as a person types it, such as Job/migrate.
func (s Step) HookLabel() string {
	label, _, _ := strings.Cut(strings.TrimPrefix(s.ID, s.Event+"/"), "#")
	return label
}

func (s Step) isHookNamedIn(labels []string) bool {
	return s.Kind == KindHook && slices.ContainsFunc(labels, func(label string) bool {
		return strings.EqualFold(label, s.HookLabel())
	})
}

// runAgain lets the step create its hook once more. Nothing else does.
func (s *Step) runAgain(how Rerun) {
	s.Redo++
	s.Rerun, s.Kept = how, false
}

// RunsAgain reports whether the step may create its hook once more. redo, try and progress are what the journal has of the last time.
func (s *State) RunsAgain(step Step, redo, try int, progress HookProgress) bool {
	return redo < step.Redo || s.firstRulesRunsAgain(step, try, progress)
}

// hookFate is what a fix does with a hook that the run already had.
type hookFate int

const (
	// goesOn leaves the hook as far as it has got.
	goesOn hookFate = iota
	// isKept does so though the fix changes it.
	isKept
	// isKeptAfterAll also takes back a rerun that has not begun.
	isKeptAfterAll
	// runsFirstTime is for a hook that has not been created.
	runsFirstTime
	runsNow
	runsAfterItEnds
	runsIfNeverStarted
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
	// byFleetFile is set if the choice is nobody's word, but comes with a fleet's new file.
	byFleetFile bool
}

func (h fixedHook) fate() hookFate {
	rerun := h.choice == release.RerunHooks
	asked := rerun && !h.byFleetFile
	switch {
	case h.skipped && !h.changed:
		return goesOn
	case h.progress == HookDueAgain && h.changed && h.choice == release.KeepHooks:
		return isKeptAfterAll
	case (h.progress == HookNotCreated || h.progress == HookDueAgain) && !h.skipped:
		return runsFirstTime
	case h.progress == HookFailed && h.failureShown:
		return runsAfterItEnds
	case asked && (h.changed || h.progress == HookUnknown):
		return runsNow
	case !h.changed:
		return goesOn
	case h.progress == HookCreated && !h.skipped:
		return runsIfNeverStarted
	case rerun && h.progress != HookUnknown:
		return runsAfterItEnds
	case h.choice != "":
		return isKept
	}
	return needsChoice
}

// AllHooks lists the steps of the run's hooks, with those that a fix has dropped.
func (s *State) AllHooks() []Step {
	return slices.DeleteFunc(slices.Concat(s.Steps, s.Dropped), func(step Step) bool { return step.Kind != KindHook })
}

// PostHookHasRun reports whether a hook that may have changed the objects on purpose has succeeded.
func (s *State) PostHookHasRun() bool {
	return s.find(func(step Step) bool {
		return step.Runs && step.Event == s.Plan.Post.Event && step.State == release.StepDone
	}) != nil
}

// fateOf decides what a fix does with a hook, given how far the journal says that it has got.
func (s *State) fateOf(old, fixed Step, progress HookProgress, c Command) hookFate {
	changed := old.Digest != fixed.Digest
	if s.hasFirstRules() {
		return s.firstRulesFate(old, changed, c.Hooks)
	}
	if fixed.isHookNamedIn(c.ReplaceObjects) && s.isNextOfItsName(old) && !c.Whole {
		return runsNow
	}
	if old.State == release.StepDone { // the journal has no entry for a hook that only provides
		progress = HookSucceeded
	}
	return fixedHook{
		progress:     cmp.Or(progress, HookNotCreated),
		changed:      changed || old.Kept && c.Hooks == release.RerunHooks && !c.Whole,
		skipped:      old.State == release.StepSkipped,
		failureShown: s.Hold.Step == old.ID && s.Evidence.Fault == FaultTaskFailed,
		choice:       c.Hooks,
		byFleetFile:  c.Whole,
	}.fate()
}

// nextHookNamed is the first unfinished step of the hook with that label, or nil.
func (s *State) nextHookNamed(label string) *Step {
	return s.find(func(step Step) bool { return step.isHookNamedIn([]string{label}) && !step.finished() })
}

// isNextOfItsName reports whether --replace-object would mean this step. One hook has a step for each of its events.
func (s *State) isNextOfItsName(step Step) bool {
	next := s.nextHookNamed(step.HookLabel())
	return !step.finished() && (next == nil || next.ID == step.ID)
}

// AskedToReplace reports whether a person's word lets the step delete a hook of its own run that is still running.
func (s Step) AskedToReplace() bool { return s.Redo > 0 && s.Rerun == RerunNow }

// carryHooksOver gives the steps of a fixed plan what their hooks have done. It fails if a person must choose first.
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
		fate := s.fateOf(old, *step, progress[old.HookKey()], c)
		if fate == needsChoice {
			undecided = append(undecided, old.ID+describe(progress[old.HookKey()], old, *step))
		}
		step.follow(old, fate)
	}
	if len(undecided) > 0 {
		return fmt.Errorf("the fix changes %s: choose --rerun-hooks to run the new version, which stops one that is still running, or --keep-hooks not to",
			text.List(undecided, 5))
	}
	provideAgain(steps)
	return nil
}

func (s Step) isSameHook(other Step) bool {
	return s.Kind == KindHook && other.Kind == KindHook && s.HookKey() == other.HookKey()
}

// describe says why a person must choose for a hook.
func describe(progress HookProgress, old, fixed Step) string {
	stands := "has run"
	switch progress {
	case HookCreated, HookStarted:
		stands = "may be running"
	case HookUnknown:
		stands = "may have run"
	}
	if old.State == release.StepSkipped {
		stands = "was skipped"
	}
	if old.ID != fixed.ID {
		return fmt.Sprintf(" (it %s, and becomes %s)", stands, fixed.HookLabel())
	}
	return fmt.Sprintf(" (it %s)", stands)
}

// follow makes the step the successor of old.
func (s *Step) follow(old Step, fate hookFate) {
	s.Attempts, s.Try = old.Attempts, old.Try+1
	s.Redo, s.Rerun, s.Kept = old.Redo, old.Rerun, old.Kept || fate == isKept
	switch fate {
	case runsNow:
		s.runAgain(RerunNow)
	case runsAfterItEnds:
		s.runAgain(RerunAfterItEnds)
	case runsIfNeverStarted:
		s.runAgain(RerunIfNeverStarted)
	case isKeptAfterAll:
		s.Redo--
		s.Kept = true
	case goesOn, isKept:
		if old.finished() {
			s.State, s.Detail = old.State, old.Detail
		}
	}
}

// provideAgain reopens what a hook that is still to run needs, such as its ServiceAccount, which a delete policy may have removed.
func provideAgain(steps []Step) {
	for i, step := range steps {
		stillToRun := func(other Step) bool { return other.Event == step.Event && other.Runs && !other.finished() }
		if step.Kind == KindHook && !step.Runs && step.State == release.StepDone && slices.ContainsFunc(steps, stillToRun) {
			steps[i].State = release.StepPending
		}
	}
}

// droppedBy lists the hooks that do work and that are not among the steps, so that a later fix can still know them.
func (s *State) droppedBy(steps []Step) []Step {
	return slices.DeleteFunc(s.AllHooks(), func(old Step) bool { return !old.Runs || slices.ContainsFunc(steps, old.isSameHook) })
}

// checkReplacedHooks refuses a --replace-object that names only hooks which are over, since it could have no effect.
func checkReplacedHooks(steps []Step, labels []string) error {
	for _, label := range labels {
		named := slices.DeleteFunc(slices.Clone(steps), func(step Step) bool { return !step.isHookNamedIn([]string{label}) })
		if len(named) > 0 && !slices.ContainsFunc(named, func(step Step) bool { return !step.finished() }) {
			return fmt.Errorf("the hook %s is over, and is not replaced; a fix that changes it can run it again, with --rerun-hooks", named[0].ID)
		}
	}
	return nil
}
