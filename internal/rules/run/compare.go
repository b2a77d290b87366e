package run

import (
	"slices"

	"github.com/belay/belay/release"
)

// Once the objects were seen ready, they are compared with what was rendered. The last wait does that, before anything
// is pruned or a post hook runs. If only the finish follows, that does it beside its checkpoint, and hands a difference
// back to the wait.

// LeavesComparison reports whether the step is a wait that leaves the comparison to the finish.
func (s *State) LeavesComparison(step Step) bool {
	last := s.beforeFinish()
	return last != nil && last.ID == step.ID && step.Kind == KindWait && !step.Recheck && !step.Partial
}

// UncomparedWave is the wave up to which the finish must compare the objects, if it must.
func (s *State) UncomparedWave() (wave int, isDue bool) {
	last := s.beforeFinish()
	if last == nil || last.State != release.StepDone || !s.LeavesComparison(*last) {
		return 0, false
	}
	return last.Wave, true
}

func (s *State) beforeFinish() *Step {
	if at := slices.IndexFunc(s.Steps, func(step Step) bool { return step.Kind == KindFinish }); at > 0 {
		return &s.Steps[at-1]
	}
	return nil
}

// hasNothingToDo reports whether the step is a wait that needs no activity.
func (s *State) hasNothingToDo(step Step) bool {
	return s.Plan.AwaitsNothing && s.LeavesComparison(step) && len(s.DeletePods) == 0 && !s.Objects.anyLate()
}

// NothingAwaited is the detail of a wait that has no object.
const NothingAwaited = "nothing to wait for"

// afterComparison has the finish begin again, with no comparison of its own. After a difference, the wait comes first.
func (s *State) afterComparison(finish *Step, result Result) {
	finish.State = release.StepPending
	finish.Attempts--
	finish.keepTimesOf(Step{})
	wait := s.beforeFinish()
	wait.Recheck = true
	if result == CompareAgain {
		wait.State = release.StepPending
	}
}
