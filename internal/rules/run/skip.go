package run

import (
	"slices"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/release"
)

// canSkip reports whether there is something at the held step to go on without.
func (s *State) canSkip(step Step) bool {
	switch step.Kind {
	case KindClaim, KindPrepare, KindApproval, KindRecord, KindFinish:
		return false
	case KindCRDs, KindApply:
		return len(s.Failed) > 0 || s.hasFirstRules()
	}
	return true
}

// skip goes on without what failed. Where that is some of a step's objects, the step is done again for the others.
func (s *State) skip() {
	held := s.Step(s.Hold.Step)
	s.DeletePods = nil
	atWritesGate := s.Evidence.Fault == FaultLosesData
	switch {
	case s.Phase == release.AwaitingApproval && !atWritesGate:
		s.KeepData = true
		s.resume()
	case s.hasFirstRules() && !atWritesGate:
		s.firstRulesSkip(held)
	case held.Kind == KindWait && len(s.Late) > 0:
		s.Accepted = slices.Concat(s.Accepted, s.Late)
		held.Partial = true
		s.resume()
	case held.writesObjects() && len(s.Failed) > 0:
		held.LeftOut = slices.Concat(held.LeftOut, s.Failed)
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
	named := func(ref object.Ref) bool { return ref.NamedIn(labels, s.Namespace) }
	s.Accepted = without(s.Accepted, named)
	for i, step := range s.Steps {
		s.Steps[i].LeftOut = without(step.LeftOut, named)
	}
}

// Skipped lists the objects that a person chose not to write, delete or wait for.
func (s *State) Skipped() []object.Ref {
	refs := slices.Clone(s.Accepted)
	for _, step := range s.Steps {
		refs = append(refs, step.LeftOut...)
	}
	return refs
}

// Unanswered lists the objects that a run which has ended did not answer for.
func (s *State) Unanswered() []object.Ref {
	refs := slices.Concat(s.Late, s.Skipped())
	for _, step := range s.Steps {
		refs = append(refs, step.Withheld...)
	}
	return refs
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
