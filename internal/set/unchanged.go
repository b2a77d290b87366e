package set

import (
	"context"
	"slices"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// verify is the turn of a release that has its input. It counts as deployed only once its objects are there and ready.
func (t *turn) verify(ctx context.Context) error {
	made, err := t.keeper.JournalOfRecord(ctx, t.found)
	if err != nil {
		return err
	}
	if t.hasNeededRun && made != nil && made.State.Membership.IsOfResource() { // it has been deployed just now
		t.hasFollowed = true
		t.showRun(t.member, t.runs.StatusOf(made))
		return nil
	}

	comparison, err := drift.ReadListed(ctx, t.runs.Cluster, t.file.Namespace, t.file.Name, t.found.Index)
	if err != nil {
		return err
	}
	drifted, err := t.lookForDrift(ctx, t.member, comparison, t.correctsDrift(t.member))
	if err != nil {
		return err
	}
	status, err := t.judgeObjects(ctx, comparison, drifted, made)
	if err != nil {
		return err
	}
	t.show(t.member, func(shown *release.SetRelease) {
		shown.Phase, shown.Cause, shown.Plan, shown.Status, shown.Drift = release.Unchanged, nil, nil, status, drifted
		if status.Phase == release.Refused {
			shown.Phase, shown.Cause = release.Refused, status.Cause
		}
	})
	return nil
}

// correctsDrift is false where nothing is to change without an approval.
func (s *Set) correctsDrift(m *member) bool {
	return m.file.Spec.Drift == v1alpha1.CorrectDrift && !s.keeperFor(m).Spec.RequireApproval
}

// lookForDrift returns nil if there is none, or if the file says not to look.
func (s *Set) lookForDrift(
	ctx context.Context, m *member, comparison *drift.Comparison, correct bool,
) (*release.Drift, error) {
	if m.file.Spec.Drift == v1alpha1.IgnoreDrift {
		return nil, nil
	}
	compare := comparison.Compare
	if correct {
		compare = func(ctx context.Context) (release.Drift, error) { return comparison.Correct(ctx, s.caller) }
	}
	found, err := compare(ctx)
	if len(found.Differences)+len(found.Corrected) == 0 {
		return nil, err
	}
	return &found, err
}

// judgeObjects waits for the objects as a run would. made is nil for a revision of Helm's.
func (t *turn) judgeObjects(
	ctx context.Context, comparison *drift.Comparison, drifted *release.Drift, made *journal.Journal,
) (*release.Status, error) {
	var missing []object.Ref
	var err error
	if drifted != nil || t.file.Spec.Drift == v1alpha1.IgnoreDrift {
		if missing, err = comparison.Missing(ctx); err != nil {
			return nil, err
		}
	}
	if made != nil {
		missing = slices.DeleteFunc(missing, made.State.Objects.WasLeftOut)
	}
	spec := t.keeperFor(t.member).Spec
	spec.WaitForHooksOnly = spec.WaitForHooksOnly || len(missing) > 0
	status, err := t.runs.JudgeUnchanged(ctx, spec, t.input.Sensitive, t.found.Index.LastRecord(), made)
	if err != nil {
		return nil, err
	}
	if made != nil {
		earlier := t.runs.StatusOf(made)
		status.Chart, status.LeftOut, status.ToCommit = earlier.Chart, earlier.LeftOut, earlier.ToCommit
	}
	switch {
	case len(missing) > 0:
		status.Phase, status.Warnings = release.Refused, nil
		status.Cause = &release.Cause{
			Reason:  run.ReasonMissing,
			Object:  missing[0].Label(t.file.Namespace),
			Message: "it is missing",
			Hint:    "to create it again, add " + t.redeployFlag(t.member),
		}
	case status.Phase == release.Refused && spec.ContinueOnTimeout:
		status.Phase = release.Succeeded
	}
	return status, nil
}

// showDrift adds to a plan that of a release which has its input.
func (s *Set) showDrift(ctx context.Context, m *member) {
	var drifted *release.Drift
	comparison, err := drift.ReadListed(ctx, s.runs.Cluster, m.file.Namespace, m.file.Name, m.found.Index)
	if err == nil {
		drifted, err = s.lookForDrift(ctx, m, comparison, false)
	}
	logs.Dropped(ctx, "looking for drift", err) // it is no part of what a new input changes
	s.show(m, func(shown *release.SetRelease) {
		shown.Phase, shown.Drift = release.Unchanged, drifted
		if drifted != nil && s.correctsDrift(m) {
			shown.Phase = release.Pending
		}
	})
}
