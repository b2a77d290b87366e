package activities

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/util/text"
)

func (s *session) wait(ctx context.Context) (wait.Result, error) {
	if s.step().Recheck {
		return s.checkAsRendered(ctx, run.Outcome{Detail: "the objects are still there"})
	}
	last := s.state.IsLastWait(s.step())
	waiter := s.waiter()
	waiter.Deletion = wait.Deletion{Pods: s.state.DeletePods, Asked: cmp.Or(s.state.DeletePodsAsked, s.state.UpdatedAt), Last: last}
	result, err := waiter.Wait(ctx, wait.Targets(s.rendered, s.state, s.step().Wave))
	if err == nil && result.Verdict == run.Done && last {
		return s.checkAsRendered(ctx, result.Outcome)
	}
	wait.HintAtOrder(&result, s.state.Plan)
	return result, err
}

// checkAsRendered holds the run if what was seen ready is no longer what was applied. Otherwise it returns the outcome, with any warnings.
func (s *session) checkAsRendered(ctx context.Context, outcome run.Outcome) (wait.Result, error) {
	applied := s.appliedObjects()
	drifts, err := s.applier().Compare(ctx, applied)
	if err != nil {
		return wait.Result{}, err
	}
	outcome.Settled = true
	var troubles []trouble.Trouble
	var altered, unreadable []object.Ref
	postHookHasRun := s.state.PostHookHasRun()
	for i, drift := range drifts {
		ref := manifest.RefOf(applied[i])
		mayHold := !postHookHasRun && manifest.Annotation(applied[i], readiness.WaitAnnotation) != "false"
		switch {
		case drift == apply.AsRendered:
		case drift == apply.Unreadable:
			unreadable = append(unreadable, ref)
		case drift == apply.Edited, !mayHold:
			altered = append(altered, ref)
		default:
			troubles = append(troubles, driftTrouble(drift, ref.Label(s.state.Namespace)))
			outcome.Late = append(outcome.Late, ref)
		}
	}
	if len(troubles) > 0 {
		outcome.Verdict, outcome.Detail = run.Stuck, text.Count(len(troubles), "object")+" not as applied"
		outcome.Evidence = trouble.Explain(troubles, s.mask(), 10)
		return wait.Result{Outcome: outcome}, nil
	}
	warn := func(what string, refs []object.Ref) {
		if len(refs) > 0 {
			outcome.Warnings = append(outcome.Warnings, what+": "+text.List(object.Labels(refs, s.state.Namespace), 20))
		}
	}
	warn("changed or deleted by something else since the apply", altered)
	warn("could not be compared with what was rendered", unreadable)
	return done(outcome), nil
}

func driftTrouble(drift apply.Drift, label string) trouble.Trouble {
	t := trouble.New(trouble.Final, "DeletedSinceApply", "it was deleted after the apply")
	t.Hint = "retry applies it again, and skip goes on without it"
	if drift == apply.OtherPods {
		t = trouble.New(trouble.Final, "ChangedSinceApply", "its pod template was changed after the apply, so its pods are not the rendered ones")
		t.Hint = "retry --force-conflicts applies it again, a fix can make the change part of the release, and skip leaves it as it is"
	}
	t.Object = label
	return t.WithFault(run.FaultMissing)
}

// appliedObjects lists what the run has applied up to this wait, and still answers for.
func (s *session) appliedObjects() []manifest.Object {
	blocked, excluded := s.rendered.Blocked(s.state.Late), object.SetOf(s.state.Late, s.state.Accepted, s.state.LeftOut())
	var applied []manifest.Object
	for i, entry := range s.rendered.Entries {
		mayGo := entry.Ref().IsTask() || readiness.Expires(entry.Object)
		if entry.Wave <= s.step().Wave && !blocked[i] && !excluded[entry.Ref().Key()] && !mayGo {
			applied = append(applied, entry.Object)
		}
	}
	return applied
}
