package set

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// reasonNotPlanned is that of a release which can be planned only once those before it are deployed.
const reasonNotPlanned = "NotPlannedYet"

// Plan says what Apply would do. It writes nothing and starts no engine. Beside a refusal, the status has all that
// could be worked out.
func (s *Set) Plan(ctx context.Context) (release.SetStatus, error) {
	if err := s.survey(ctx); err != nil {
		return release.SetStatus{}, err
	}
	members := s.open()
	err := parallel.Each(members, func(_ int, m *member) error {
		standing, err := managed.Find(ctx, s.runs.Cluster, m.file.Namespace, m.file.Name)
		s.show(m, func(shown *release.SetRelease) { shown.Managed = standing == managed.Active })
		return ignoreForbidden(err)
	})
	if err != nil {
		return release.SetStatus{}, err
	}
	err = s.planAll(ctx, members)
	s.inOrder(ctx, members, func(m *member) {
		if m.need.hasInput() {
			s.showDrift(ctx, m)
		}
	})
	status := s.status()
	status.Phase = phaseOfPlan(status.Releases)
	return status, err
}

// planAll plans each member that needs a run, and refuses the set if any of them is bound to be refused.
func (s *Set) planAll(ctx context.Context, members []*member) error {
	s.inOrder(ctx, members, func(m *member) { s.plan(ctx, m) })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.isPlanned = true
	s.refuseSharedObjects(members)
	return s.refusalOf(members)
}

// refusalOf names those of the members that are refused, each with its file. It is nil if none is.
func (s *Set) refusalOf(members []*member) error {
	var lines []string
	for _, m := range members {
		if m.shown.Phase == release.Refused {
			lines = append(lines, fmt.Sprintf("%s: %s: %s", m.shown.File, m.file.Name, m.shown.Cause))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return &runs.RefusedError{Message: strings.Join(lines, "\n")}
}

func (s *Set) plan(ctx context.Context, m *member) {
	m.preview = nil
	outlook, isKnown := s.outlookFor(m)
	if err := s.foreseeValues(ctx, m, outlook.Upcoming); err != nil {
		m.need, m.inputErr = needsInput, err
	}
	switch {
	case s.mustLeave(m):
		s.showDiffers(m)
		return
	case m.need == needsInput && outlook.AfterOthers && trouble.Classify(m.inputErr).Kind == trouble.MayHeal:
		s.showNotPlanned(m, m.inputErr)
		return
	case m.need == needsInput:
		s.showRefusal(m, m.inputErr)
		return
	case !m.need.mayNeedRun():
		s.showStanding(m)
		return
	}
	preview, err := s.keeperFor(m).Preview(ctx, m.found, m.input, outlook)
	_, isRefused := errors.AsType[*runs.RefusedError](err)
	if isRefused && outlook.AfterOthers && (preview.HasLookedUp || !isKnown) {
		s.showNotPlanned(m, err)
		return
	}
	if err == nil {
		preview.Warnings = append(preview.Warnings, notesOn(s.termsFor(m))...)
		m.preview = &preview
	}
	s.showPlan(m, preview.Plan, err)
}

// outlookFor counts on all that the releases before the member will write. isKnown is false if one of them has more
// to write, and no plan that says what.
func (s *Set) outlookFor(m *member) (outlook planner.Outlook, isKnown bool) {
	outlook.IsForReview, isKnown = true, true
	for _, earlier := range m.before {
		if earlier.need.hasInput() || isDone(s.shownOf(earlier)) {
			continue
		}
		outlook.AfterOthers = true
		if earlier.preview == nil {
			isKnown = false
			continue
		}
		outlook.Upcoming = append(outlook.Upcoming, earlier.preview.Written...)
		if s.keeperFor(earlier).Spec.CreateNamespace {
			outlook.Upcoming = append(outlook.Upcoming, manifest.Wrap(map[string]any{
				"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": earlier.file.Namespace},
			}))
		}
	}
	return outlook, isKnown
}

// foreseeValues judges the member again if a release before it is about to write an object of its valuesFrom.
func (s *Set) foreseeValues(ctx context.Context, m *member, upcoming []manifest.Object) error {
	if len(m.file.Spec.ValuesFrom) == 0 || len(upcoming) == 0 {
		return nil
	}
	reader := s.reader
	reader.Upcoming = upcoming
	s.readInput(ctx, m, reader)
	return s.judge(ctx, m)
}

// refuseSharedObjects finds what no dry run can: an object that is not there yet, and that two releases would create.
func (s *Set) refuseSharedObjects(members []*member) {
	owners := map[object.Key]*member{}
	for _, m := range members {
		if m.preview == nil {
			continue
		}
		for _, ref := range m.preview.Objects {
			owner := owners[ref.Key()]
			takesItOver := m.keeper.Spec.TakeOwnership && slices.Contains(m.before, owner)
			if owner != nil && !takesItOver {
				s.showRefusal(m, trouble.Bad("%s is also an object of %s, and can belong to only one release",
					ref.Label(m.file.Namespace), owner.key()))
				break
			}
			owners[ref.Key()] = m
		}
	}
}

// notesOn says what a run does by the command's flags that no diff shows.
func notesOn(t terms) (notes []string) {
	if t.options.Hooks == release.RerunHooks {
		notes = append(notes, "a finished hook runs again if this file changes it")
	}
	if t.options.ContinueOnTimeout {
		notes = append(notes, "the run continues if objects are not ready in time")
	}
	return notes
}

// policy is the cluster's, as the plans have found it.
func (s *Set) policy() run.Policy {
	for _, m := range s.members {
		if m.preview != nil {
			return m.preview.Policy
		}
	}
	return run.Policy{}
}
