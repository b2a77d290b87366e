package site

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

var outcomes = map[converge.Action]fleet.Outcome{
	converge.Nothing:        fleet.Unchanged,
	converge.Resume:         fleet.Unchanged,
	converge.Start:          fleet.Started,
	converge.Amend:          fleet.Amended,
	converge.FixInPlace:     fleet.FixedInPlace,
	converge.ReplaceInPlace: fleet.ReplacedInPlace,
}

// sync brings one member its order, and does not wait for the run. It can be repeated.
func (s Site) sync(ctx context.Context, task fleet.Task) fleet.Observation {
	ctx, o, err := s.orderOf(ctx, task)
	if err != nil {
		return notDone(converge.Found{}, err)
	}
	found, err := o.checkAndLook(ctx)
	if err != nil && failure(err).Offline && o.Decision != nil && o.Decision.Stops() { // its workflow takes it even so
		_, err = o.member.Runs.Decide(ctx, o.member.Namespace, o.member.Name, *o.Decision, nil)
		if err == nil {
			return o.observe(ctx, fleet.Unchanged, nil)
		}
	}
	if err != nil {
		return notDone(found, err)
	}
	outcome, started, err := o.carryOut(ctx, found)
	switch {
	case started != nil:
		return fleet.Observation{Outcome: outcome, Report: started.State().Report()}
	case isDeferral(err):
		return notDone(found, err)
	case err == nil && o.Decision == nil && outcome == fleet.Unchanged:
		return fleet.Observation{Outcome: outcome, Report: reportOf(ctx, o.member, found)}
	default:
		return o.observe(ctx, outcome, err)
	}
}

func isDeferral(err error) bool {
	return errors.Is(err, errNotNow) || errors.Is(err, journal.ErrOlderGeneration)
}

func notDone(found converge.Found, err error) fleet.Observation {
	if isDeferral(err) {
		return fleet.Observation{Outcome: fleet.Deferred, Report: run.Report{Generation: found.Seen.Generation}}
	}
	return failure(err)
}

// observe says how the member stands after the order, which has ended with that error.
func (o order) observe(ctx context.Context, outcome fleet.Outcome, err error) fleet.Observation {
	observed := o.site.lookAt(ctx, o.task, o.task.Members[0])
	observed.Outcome = outcome
	if err != nil {
		failed := failure(err)
		observed.Error, observed.Offline = failed.Error, failed.Offline
	}
	return observed
}

// checkAndLook reads the member, and makes sure that the order stands.
func (o order) checkAndLook(ctx context.Context) (found converge.Found, _ error) {
	err := parallel.Do(
		func() error { return o.stillStands(ctx) },
		func() (err error) {
			briefly, cancel := context.WithTimeout(ctx, lookTimeout)
			defer cancel()
			found, err = o.member.Look(briefly)
			return err
		})
	if err != nil {
		return found, err
	}
	if err := found.Index.CheckGeneration(new(o.membership(found))); err != nil {
		return found, err
	}
	return o.member.Tidy(ctx, found)
}

// carryOut returns a run only if it has started one.
func (o order) carryOut(ctx context.Context, found converge.Found) (fleet.Outcome, *runs.Run, error) {
	seen := found.Seen
	switch {
	case o.Decision != nil && seen.File == "": // a run that someone else has started is not the fleet's to decide
		return fleet.Unchanged, nil, nil
	case o.Decision != nil:
		_, err := o.member.Runs.Decide(ctx, o.member.Namespace, o.member.Name, o.decision(found), nil)
		return fleet.Unchanged, nil, err
	case o.Goal == fleet.GoalRollback:
		return o.rollBack(ctx, found)
	}
	desired, err := o.desired(ctx, found)
	if err != nil {
		return fleet.Unchanged, nil, err
	}
	action, started, err := o.member.Bring(ctx, found, desired)
	return outcomes[action], started, err
}

func (o order) rollBack(ctx context.Context, found converge.Found) (fleet.Outcome, *runs.Run, error) {
	seen := found.Seen
	isRolledBack := seen.File == fleet.RollbackFile && (seen.Phase == release.Succeeded || !seen.Phase.Ended())
	if isRolledBack || seen.File != "" && seen.Phase.Moving() {
		return fleet.Unchanged, nil, nil
	}
	rollback, isPossible := o.rollback(found)
	isAsBefore := seen.IsHeldBack && seen.File == o.Target.File && seen.Before == found.Index.LastRecord().Revision
	if !isPossible && !isAsBefore {
		return fleet.NothingToUndo, nil, nil
	}
	if hold := found.Journal.State.Hold; hold != nil && !slices.Contains(hold.Choices, release.ActionRollback) {
		// The run has changed nothing yet, as when it awaits its first approval.
		abort := run.Command{Action: release.ActionAbort, Confirmed: rollback.Confirmed}
		abort.Answer = release.Answer{Hold: hold.ID, By: rollback.By, Reason: "the fleet is being rolled back"}
		_, err := o.member.Runs.Decide(ctx, o.member.Namespace, o.member.Name, abort, nil)
		if err != nil {
			return fleet.Unchanged, nil, err
		}
	}
	if isAsBefore {
		return fleet.NothingToUndo, nil, nil
	}
	started, err := o.member.Runs.Start(ctx, rollback)
	return fleet.RolledBack, started, err
}

// decision makes a fix of a retry, if the member is held by checks or rules that the file has changed since.
func (o order) decision(found converge.Found) run.Command {
	decision := *o.Decision
	state := found.Journal.State
	if decision.Action != release.ActionRetry || state.Hold == nil || found.Seen.Amended {
		return decision
	}
	held := state.Step(state.Hold.Step)
	isJudging := held.Kind == run.KindWait || held.Kind == run.KindSoak
	takesFix := slices.Contains(state.Hold.Choices, release.ActionFix)
	wanted := o.spec().Verification
	for _, fix := range o.settings.Fixes {
		if slices.Contains(found.Seen.Fixes, fix.ID) {
			wanted = run.VerificationAfter(wanted, fix.Answer)
		}
	}
	if !isJudging || !takesFix || manifest.Digest(state.Options.Verification) == manifest.Digest(wanted) {
		return decision
	}
	decision.Action = release.ActionFix
	decision.Answer = run.ReplacingVerification(decision.Answer, wanted)
	decision.Membership = state.Membership
	return decision
}
