package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A hook that does work, such as a migration, is created at most once in a run unless a person asks for more.
// Two counters keep that promise through crashes and takeovers:
//
//   - A step's Reruns counts the times that a decision has allowed its hook to run again. Only allowRerun raises it.
//   - The journal notes that count each time, before the hook is created.
//
// So the hook is created again only while the step's count is above the journal's. These decisions raise it:
//
//   - retry, when the hold shows that the hook has failed, or that it is gone and nobody saw how it ended;
//   - retry or fix with --replace-object, naming the hook;
//   - a fix, in the cases that hookfix.go lists.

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

// RerunMode says what a rerun does about the hook's old object, if that is still there.
type RerunMode string

// The ways to run again.
const (
	// RerunNow deletes it, even while it runs. Only a person's word leads to this.
	RerunNow RerunMode = ""
	// RerunAfterItEnds waits for it.
	RerunAfterItEnds RerunMode = "afterItEnds"
	// RerunIfNeverStarted deletes it if it still cannot start, and otherwise holds the run.
	RerunIfNeverStarted RerunMode = "ifNeverStarted"
)

// allowRerun lets the step create its hook once more. Nothing else does.
func (s *Step) allowRerun(mode RerunMode) {
	s.Reruns++
	s.RerunMode = mode
	s.Kept = false
}

// AskedToReplace reports whether a person's word lets the step delete a hook of its own run that is still running.
func (s Step) AskedToReplace() bool { return s.Reruns > 0 && s.RerunMode == RerunNow }

// HookKey names the step's hook in the journal. It stays the same when a fix renames the hook.
func (s Step) HookKey() string { return cmp.Or(s.Identity, s.ID) }

// HookLabel is the hook as a person types it, such as Job/migrate for the step pre-upgrade/Job/migrate.
func (s Step) HookLabel() string {
	label := strings.TrimPrefix(s.ID, s.Event+"/")
	label, _, _ = strings.Cut(label, "#") // hooks of one name are numbered
	return label
}

func (s Step) isHookNamed(label string) bool {
	return s.Kind == KindHook && strings.EqualFold(label, s.HookLabel())
}

func (s Step) isSameHook(other Step) bool {
	return s.Kind == KindHook && other.Kind == KindHook && s.HookKey() == other.HookKey()
}

// AllHooks lists the steps of the run's hooks, with those that a fix has dropped.
func (s *State) AllHooks() []Step {
	return without(slices.Concat(s.Steps, s.Dropped), func(step Step) bool { return step.Kind != KindHook })
}

// nextHookNamed is the first unfinished step of the hook with that label, or nil.
// One hook has a step for each of its events, and this is the one that --replace-object means.
func (s *State) nextHookNamed(label string) *Step {
	return s.find(func(step Step) bool { return step.isHookNamed(label) && !step.finished() })
}

// checkReplacedHooks refuses a --replace-object that names only hooks which are over, since it could have no effect.
func checkReplacedHooks(steps []Step, labels []string) error {
	unfinished := func(step Step) bool { return !step.finished() }
	for _, label := range labels {
		named := without(steps, func(step Step) bool { return !step.isHookNamed(label) })
		if len(named) > 0 && !slices.ContainsFunc(named, unfinished) {
			return fmt.Errorf("the hook %s has ended, so it is not replaced; a fix that changes it can run it again, "+
				"with --rerun-hooks", named[0].ID)
		}
	}
	return nil
}
