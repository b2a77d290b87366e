package activities

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/apply"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/internal/trouble"
)

func (s *session) wait(ctx context.Context) (observe.Result, error) {
	if s.step().Recheck {
		return s.checkAsRendered(ctx, run.Outcome{Detail: "the objects are still there"})
	}
	last := s.state.IsLastWait(s.step())
	waiter := s.waiter()
	waiter.Deletion = observe.Deletion{Pods: s.state.DeletePods, Asked: cmp.Or(s.state.DeletePodsAsked, s.state.UpdatedAt), Last: last}
	result, err := waiter.Wait(ctx, observe.Targets(s.rendered, s.state, s.step().Wave))
	if err == nil && result.Verdict == run.Done && last {
		return s.checkAsRendered(ctx, result.Outcome)
	}
	observe.HintAtOrder(&result, s.state.Plan)
	return result, err
}

// checkAsRendered holds the run if what was seen ready is no longer what was applied. Otherwise it returns the outcome, with any warnings.
func (s *session) checkAsRendered(ctx context.Context, outcome run.Outcome) (observe.Result, error) {
	applied := s.appliedObjects()
	drifts, err := s.applier().Compare(ctx, applied)
	if err != nil {
		return observe.Result{}, err
	}
	with := map[apply.Drift][]object.Ref{}
	for i, drift := range drifts {
		with[drift] = append(with[drift], manifest.RefOf(applied[i]))
	}
	warn := func(drift apply.Drift, what string) {
		if refs := with[drift]; len(refs) > 0 {
			outcome.Warnings = append(outcome.Warnings, what+": "+text.List(object.Labels(refs, s.state.Namespace), 20))
		}
	}
	warn(apply.Edited, "changed by something else since the apply, and not as rendered")
	warn(apply.Unreadable, "could not be compared with what was rendered")

	var troubles []trouble.Trouble
	hold := func(drift apply.Drift, reason, message, hint string) {
		for _, ref := range with[drift] {
			t := trouble.New(trouble.Final, reason, "%s", message)
			t.Object, t.Hint = ref.Label(s.state.Namespace), hint
			troubles = append(troubles, t.WithFault(run.FaultMissing))
			outcome.Late = append(outcome.Late, ref)
		}
	}
	hold(apply.Gone, "DeletedSinceApply", "it was deleted after the apply", "retry applies it again, and skip goes on without it")
	hold(apply.OtherPods, "ChangedSinceApply", "its pod template was changed after the apply, so its pods are not the rendered ones",
		"retry --force-conflicts applies it again, and a fix can make the change part of the release")
	if len(troubles) > 0 {
		outcome.Verdict, outcome.Detail = run.Stuck, text.Count(len(troubles), "object")+" not as applied"
		outcome.Evidence = trouble.Explain(troubles, s.mask(), 10)
		return observe.Result{Outcome: outcome}, nil
	}
	return done(outcome), nil
}

// appliedObjects lists what the run has applied up to this wait, and still answers for. Jobs and Pods may be removed once they end.
func (s *session) appliedObjects() []manifest.Object {
	blocked, excluded := s.rendered.Blocked(s.state.Late), object.SetOf(s.state.Late, s.state.Accepted, s.state.LeftOut())
	var applied []manifest.Object
	for i, entry := range s.rendered.Entries {
		if ref := entry.Ref(); entry.Wave <= s.step().Wave && !blocked[i] && !excluded[ref.Key()] && !ref.IsTask() {
			applied = append(applied, entry.Object)
		}
	}
	return applied
}
