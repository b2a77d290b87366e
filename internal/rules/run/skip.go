package run

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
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
	switch {
	case s.Phase == release.AwaitingApproval:
		s.KeepData = true
		s.resume()
	case s.hasFirstRules():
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
		held.State, held.Partial = release.StepSkipped, false
	}
}

func (s Step) writesObjects() bool {
	return s.Kind == KindCRDs || s.Kind == KindApply || s.Kind == KindPrune
}

// LeftOut lists the objects that a person chose not to write or delete.
func (s *State) LeftOut() []object.Ref {
	var refs []object.Ref
	for _, step := range s.Steps {
		refs = append(refs, step.LeftOut...)
	}
	return refs
}

// takeBackIn undoes a skip for the objects that a person now asks to replace.
func (s *State) takeBackIn(labels []string) {
	named := func(ref object.Ref) bool { return ref.NamedIn(labels, s.Namespace) }
	s.Accepted = slices.DeleteFunc(slices.Clone(s.Accepted), named)
	for i, step := range s.Steps {
		s.Steps[i].LeftOut = slices.DeleteFunc(slices.Clone(step.LeftOut), named)
	}
}

// Omissions lists all that the run has left undone, other than the late objects.
func (s *State) Omissions() []release.Omission {
	var all []release.Omission
	for _, step := range s.Steps {
		add := func(detail string, labels ...string) {
			for _, label := range labels {
				all = append(all, release.Omission{Step: step.ID, Object: label, Detail: detail})
			}
		}
		skipped := step.State == release.StepSkipped
		switch step.Kind {
		case KindHook:
			if skipped {
				add("the hook was skipped", step.HookLabel())
			}
		case KindCRDs, KindApply:
			add("not applied", object.Labels(step.LeftOut, s.Namespace)...)
			add("not applied, since a dependency was late", object.Labels(step.Withheld, s.Namespace)...)
			if skipped {
				add("its objects may not have been applied", "")
			}
		case KindWait:
			if !s.IsLastWait(step) { // the last one is for every object
				continue
			}
			add("not seen ready", object.Labels(s.Accepted, s.Namespace)...)
			if skipped && !step.Partial && len(s.Late) == 0 {
				add(strings.TrimSuffix("the objects were not seen ready; "+step.Detail, "; "), "")
			}
		case KindPrune:
			add("not deleted", object.Labels(step.LeftOut, s.Namespace)...)
			if skipped {
				add("old objects were not deleted", "")
			} else if s.KeepData {
				add("not deleted", s.Plan.Data...)
			}
		case KindCleanup:
			if skipped {
				add("the hooks' delete policies were not followed", "")
			}
		}
	}
	return all
}

// IsLastWait reports whether no wait comes after the step.
func (s *State) IsLastWait(step Step) bool {
	return s.find(func(other Step) bool { return other.Kind == KindWait && other.Wave > step.Wave }) == nil
}

// Shortfall says what a run that has reached its end did not do, for the end of its record's description. It is empty if it did all.
func (s *State) Shortfall() string {
	const most, longest = 20, 2000
	var shortfall string
	if len(s.Late) > 0 {
		shortfall += "; not ready in time: " + text.List(object.Labels(s.Late, s.Namespace), most)
	}
	var omitted []string
	for _, omission := range s.Omissions() {
		omitted = append(omitted, omission.String())
	}
	if len(omitted) > 0 {
		shortfall += "; left out: " + text.List(omitted, most)
	}
	return text.Cap(shortfall, longest)
}
