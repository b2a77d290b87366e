package runs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/step/soak"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// skipIfUnchanged returns a run that is over before it began, if that is asked for and there is nothing to do.
func (s *starting) skipIfUnchanged(ctx context.Context) (*Run, error) {
	spec := s.request.Spec
	deployed := s.index.LastRecord()
	if !spec.SkipUnchanged || s.request.undoes() || deployed.Status != record.Deployed {
		return nil, nil
	}
	latest, err := s.index.ReadCurrent(ctx, s.Cluster, spec.Namespace)
	if err != nil || latest != nil && !latest.State.Phase.Ended() {
		return nil, err
	}
	if isWhole, err := s.wasDeployedWhole(ctx, deployed); !isWhole || err != nil {
		return nil, err
	}
	if err := s.index.CheckNoneNewer(s.opening.Turn()); err != nil {
		return nil, err
	}
	plan, err := s.plan(ctx, s.request, planOptions{})
	logs.Dropped(ctx, "looking for changes", err)
	if err != nil || len(plan.Changes) > 0 || len(spec.ReplaceObjects) > 0 {
		return nil, nil //nolint:nilerr // the run reports what is wrong
	}
	status, err := s.JudgeUnchanged(ctx, spec, s.request.Input.Sensitive, deployed, latest)
	if err != nil {
		return nil, err
	}
	if stands, err := s.confirm(ctx, latest); !stands || err != nil {
		return nil, err
	}
	return &Run{controller: s.Controller, skipped: status}, nil
}

// JudgeUnchanged waits for the objects of a release that needs no run, as a run would have. If they do not become
// ready, the status is Refused, with the evidence. latest may be nil.
func (c Controller) JudgeUnchanged(
	ctx context.Context, spec release.Spec, sensitive []string, deployed record.Head, latest *journal.Journal,
) (*release.Status, error) {
	status := skippedStatus(deployed)
	if spec.WaitForHooksOnly {
		status.Warnings = []string{"it was not waited for, so nothing was seen ready; --wait does that"}
		return status, nil
	}
	var skipped []object.Ref
	if latest != nil {
		sensitive = slices.Concat(sensitive, latest.Sensitive)
		skipped = latest.State.Objects.Skipped()
	}
	of := run.Ref{Release: spec.Release, Namespace: spec.Namespace, Revision: deployed.Revision}
	live, err := soak.ReadDeployed(ctx, c.Cluster, of, spec.Readiness, sensitive)
	if err != nil {
		return nil, err
	}
	live = live.Without(skipped)
	for i, target := range live.Targets {
		if latest != nil && object.SetOf(latest.State.UncheckedByWait())[target.Key()] {
			live.Targets[i].Before = readiness.StillUnanswered
			live.Targets[i].WasUnchecked = true
		}
	}
	live.Waiter.Limits = run.DefaultLimits().With(spec.Limits)
	live.Waiter.Began = time.Now()
	waited, err := live.Waiter.Wait(ctx, live.Targets)
	if err != nil {
		return nil, err
	}
	status.Warnings = waited.Warnings
	status.Unchecked = object.Labels(waited.Unchecked, spec.Namespace)
	if causes := waited.Evidence.Causes; waited.Result != run.Done && len(causes) > 0 {
		status.Phase = release.Refused
		status.Cause = &causes[0]
		status.OtherCauses = causes[1:]
		status.Late = object.Labels(waited.Late, spec.Namespace)
		status.Events = append(status.Events, waited.Evidence.Events...)
		status.Logs = secrets.Withhold(waited.Logs)
	}
	return status, nil
}

// wasDeployedWhole is false if the revision's run went on without a step or an object, or without seeing it ready.
// The same input again is then the way to finish it.
func (s *starting) wasDeployedWhole(ctx context.Context, deployed record.Head) (bool, error) {
	j, err := s.index.ReadJournalOf(ctx, s.Cluster, deployed)
	if j == nil { // Helm has made it
		return err == nil, err
	}
	spec := s.request.Spec
	if j.State.Options.NoHooks && !spec.NoHooks || j.State.SawNothingReady() && !spec.WaitForHooksOnly {
		return false, nil
	}
	return len(j.State.Objects.Unanswered())+len(j.State.Omissions()) == 0, nil
}

// confirm keeps older commands that still wait from changing what this one has found right. It reports whether the
// release still stands as it was found.
func (s *starting) confirm(ctx context.Context, latest *journal.Journal) (stands bool, _ error) {
	if latest != nil {
		err := s.runOf(latest).journal.Confirm(ctx, s.opening.AskedAt)
		if err != nil && !errors.Is(err, journal.ErrGone) {
			return false, err
		}
	}
	before := s.index
	if err := s.listRevisions(ctx); err != nil {
		return false, err
	}
	was, _ := before.LastJournal()
	is, _ := s.index.LastJournal()
	return was.UID == is.UID && before.LastRecord().UID == s.index.LastRecord().UID, nil
}

func skippedStatus(deployed record.Head) *release.Status {
	return &release.Status{
		Release:   deployed.Release,
		Namespace: deployed.Namespace,
		Revision:  deployed.Revision,
		Phase:     release.Succeeded,
		Skipped:   true,
		// In JSON, these are empty lists and not null.
		Late:      []string{},
		Steps:     []release.Step{},
		Events:    []release.Event{},
		Decisions: []release.Decision{},
	}
}
