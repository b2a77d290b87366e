package run

import (
	"slices"

	"github.com/belay/belay/release"
)

// canSkip reports whether there is something at the held step to continue without.
func (s *State) canSkip(step Step) bool {
	switch step.Kind {
	case KindClaim, KindPrepare, KindApproval, KindFreeze, KindRecord, KindFinish:
		return false
	case KindCRDs, KindApply:
		return len(s.Objects.Blamed()) > 0
	}
	return true
}

// skip continues without what failed. Where that is some of a step's objects, the step is done again for the others.
func (s *State) skip() {
	held := s.Step(s.Hold.Step)
	s.DeletePods = nil
	atWritesGate := s.Evidence.ErrorCode == CodeLosesData
	switch {
	case s.Phase == release.AwaitingApproval && !atWritesGate:
		s.KeepData = true
		s.resume()
	case held.Kind == KindWait && s.Objects.anyLate():
		s.Objects = s.Objects.With(WaitSkipped, held.ID, s.Objects.Late())
		held.Partial = true
		s.resume()
	case held.writesObjects() && len(s.Objects.Blamed()) > 0:
		s.Objects = s.Objects.With(WriteSkipped, held.ID, s.Objects.Blamed())
		s.resume()
	default:
		s.resume()
		held.State = release.StepSkipped
		held.Partial = false
	}
}

func (s Step) writesObjects() bool {
	return s.Kind == KindCRDs || s.Kind == KindApply || s.Kind == KindPrune
}

// unskip undoes a skip for the objects that a person now asks to replace.
func (s *State) unskip(labels []string) {
	s.Objects = without(s.Objects, func(o Object) bool {
		return (o.Outcome == WaitSkipped || o.Outcome == WriteSkipped) && o.Ref.NamedIn(labels, s.Namespace)
	})
}

// HasApplied reports whether the present plan's wave has been applied.
func (s *State) HasApplied(wave int) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool {
		return step.Kind == KindApply && step.Wave == wave && (step.Applied || step.State == release.StepDone)
	})
}

// MayHaveApplied reports whether the run has begun to write the release's objects.
func (s *State) MayHaveApplied() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.writesObjects() && step.Attempts > 0 })
}

// IsLastWait reports whether no wait comes after the step.
func (s *State) IsLastWait(step Step) bool {
	isLater := func(other Step) bool { return other.Kind == KindWait && other.Wave > step.Wave }
	return !slices.ContainsFunc(s.Steps, isLater)
}

// hasSkipped reports whether the run has continued without a step or an object.
func (s *State) hasSkipped() bool {
	isSkipped := func(step Step) bool { return step.State == release.StepSkipped }
	return len(s.Objects.Skipped()) > 0 || slices.ContainsFunc(s.Steps, isSkipped)
}
