package run

import (
	"cmp"
	"strings"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Omissions lists all that the run has left undone, other than the late objects.
func (s *State) Omissions() []release.Omission {
	var all []release.Omission
	for _, step := range s.Steps {
		all = append(all, s.omissionsOf(step)...)
	}
	return all
}

func (s *State) omissionsOf(step Step) []release.Omission {
	var found []release.Omission
	omitStep := func(detail string) {
		found = append(found, release.Omission{Step: step.ID, Detail: detail})
	}
	omitObjects := func(labels []string, detail string) {
		for _, label := range labels {
			found = append(found, release.Omission{Step: step.ID, Object: label, Detail: detail})
		}
	}
	labels := func(of Objects, outcome ObjectOutcome) []string {
		return object.Labels(of.Having(outcome), s.Namespace)
	}
	own := s.Objects.At(step.ID)
	skipped := step.State == release.StepSkipped
	switch step.Kind {
	case KindHook:
		if skipped {
			omitObjects([]string{step.HookLabel()}, "the hook was skipped")
		}
	case KindCRDs, KindApply:
		omitObjects(labels(own, WriteSkipped), "not applied")
		omitObjects(labels(own, Withheld), "not applied, since a dependency was not ready")
		if skipped {
			omitStep("its objects may not have been applied")
		}
	case KindWait:
		if !s.IsLastWait(step) { // the last one is for every object
			return nil
		}
		omitObjects(labels(s.Objects, WaitSkipped), "not seen ready")
		if skipped && !step.Partial && !s.Objects.anyLate() {
			omitStep(strings.TrimSuffix("the objects were not seen ready; "+step.Detail, "; "))
		}
	case KindPrune:
		omitObjects(labels(own, WriteSkipped), "not deleted")
		if skipped {
			omitStep("old objects were not deleted")
		} else if s.KeepData {
			omitObjects(s.Plan.Data, "not deleted")
		}
	case KindSoak:
		if skipped {
			omitStep("the " + step.ID + " was skipped")
		}
	case KindCleanup:
		if skipped {
			omitStep("the hooks' delete policies were not followed")
		}
	}
	return found
}

// SawNothingReady reports whether the run was asked to deploy without waiting for its objects.
func (s *State) SawNothingReady() bool {
	return s.Options.WaitForHooksOnly && s.Options.Soak == 0 && s.Operation != release.Uninstall
}

// Unchecked names the objects whose status could not be judged: by a soak that has passed, or else by the last wait.
func (s *State) Unchecked() []string {
	last := cmp.Or(
		s.find(func(step Step) bool { return step.Kind == KindSoak && step.State == release.StepDone }),
		s.find(func(step Step) bool { return step.Kind == KindWait && s.IsLastWait(step) }))
	if last == nil || len(last.Unchecked) == 0 {
		return nil
	}
	return object.Labels(last.Unchecked, s.Namespace)
}

// UncheckedByWait lists the objects whose status the last wait could not judge.
func (s *State) UncheckedByWait() []object.Ref {
	if last := s.find(func(step Step) bool { return step.Kind == KindWait && s.IsLastWait(step) }); last != nil {
		return last.Unchecked
	}
	return nil
}

// Shortfall says what a run that has reached its end did not do, for the end of its record's description. It is empty
// if it did all.
func (s *State) Shortfall() string {
	const most, longest = 20, 2000
	var shortfall string
	if s.Objects.anyLate() {
		shortfall += "; not ready in time: " + text.List(object.Labels(s.Objects.Late(), s.Namespace), most)
	}
	var omitted []string
	for _, omission := range s.Omissions() {
		omitted = append(omitted, omission.String())
	}
	if len(omitted) > 0 {
		shortfall += "; skipped: " + text.List(omitted, most)
	}
	if unchecked := s.Unchecked(); len(unchecked) > 0 {
		shortfall += "; unchecked: " + text.List(unchecked, most)
	}
	return text.Cap(shortfall, longest)
}
