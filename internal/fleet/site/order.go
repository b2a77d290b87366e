package site

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// order is a Sync or a Plan task, with all that it takes to carry it out.
type order struct {
	*fleet.Order
	site     Site
	task     fleet.Task
	member   converge.Release
	settings fleet.Settings
}

func (s Site) orderOf(ctx context.Context, task fleet.Task) (_ context.Context, o order, err error) {
	o = order{Order: task.Order, site: s, task: task}
	ctx, o.member, err = s.member(ctx, task, task.Members[0])
	if err == nil {
		o.settings, err = s.settings(ctx, task)
	}
	return ctx, o, err
}

func (o order) stillStands(ctx context.Context) error { return o.site.checkOrder(ctx, o.task) }

func (o order) spec() release.Spec {
	spec := release.Spec{Release: o.task.Release, Namespace: o.Target.Namespace, Limits: o.settings.Limits}
	spec.Source = o.settings.Source
	spec.Reason = o.Reason
	spec.ValuesFrom = o.Target.ValuesFrom
	spec.CreateNamespace = o.Target.CreateNamespace
	spec.HistoryMax = run.DefaultHistoryMax
	spec.Verification = o.settings.Verification
	if spec.Soak == 0 { // the checks are then for the soak between waves alone
		spec.Checks = nil
	}
	return spec
}

func (o order) membership(found converge.Found) run.Membership {
	membership := run.Membership{
		Name:        o.task.Fleet,
		File:        o.Target.File,
		Fixes:       o.Fixes,
		Before:      found.Seen.Before,
		BeforeChart: found.Seen.BeforeChart,
		Watcher:     fleet.WorkflowID(o.task.Fleet),
		Member:      o.Target.Name,
		Generation:  o.Generation,
	}
	seen := found.Seen
	// A fix builds on the values that the member has, so one that a person has made to it alone is still there.
	membership.Amended = seen.Amended && seen.File == o.Target.File &&
		(seen.Phase.Held() || seen.Phase == release.Succeeded)
	if seen.File == "" || seen.Phase == release.Succeeded && seen.File != o.Target.File {
		membership.Before, membership.BeforeChart = found.Index.Deployed(), ""
		if seen.Revision == membership.Before {
			membership.BeforeChart = seen.Chart
		}
	}
	return membership
}

func (o order) desired(ctx context.Context, found converge.Found) (converge.Desired, error) {
	fixes, err := o.fixes(ctx)
	spec, membership := o.spec(), o.membership(found)
	for _, fix := range fixes {
		membership.FixedBy = append(membership.FixedBy, fix.Author())
		given := strings.TrimSuffix("with a fix by "+fix.Answer.By+": "+fix.Answer.Reason, ": ")
		spec.Reason = run.JoinParts(spec.Reason, given)
	}
	return converge.Desired{
		Spec:        spec,
		Membership:  membership,
		HadBase:     o.HadFile,
		Base:        o.base,
		Fixes:       fixes,
		Replacing:   release.Answer{Reason: "the fleet's file has changed", Hooks: release.RerunHooks},
		By:          o.settings.AppliedBy,
		StillWanted: o.stillStands,
	}, err
}

// rollback is the run that takes the member back to the revision that it had before the file's input, if it has one.
func (o order) rollback(found converge.Found) (_ runs.StartRequest, isPossible bool) {
	seen := found.Seen
	membership := o.membership(found)
	membership.File = fleet.RollbackFile
	membership.Fixes = nil
	membership.Amended = false
	membership.Before, membership.BeforeChart = seen.Before, seen.BeforeChart
	spec := release.Spec{
		Operation: release.Rollback,
		Release:   o.task.Release,
		Namespace: o.Target.Namespace,
		Revision:  seen.Before,
		Options:   release.Options{HistoryMax: run.DefaultHistoryMax},
		Limits:    o.settings.Limits,
	}
	spec.Readiness = o.settings.Verification.Readiness
	asked := cmp.Or(o.Rollback, &fleet.Asked{By: o.settings.AppliedBy})
	spec.Reason = run.JoinParts(asked.Reason, o.Reason)
	by := asked.By
	request := runs.StartRequest{
		Spec: spec, Membership: &membership, By: by.Name, Confirmed: by.Confirmed, StillWanted: o.stillStands,
	}
	return request, seen.Before > 0 && (seen.File == o.Target.File || seen.File == fleet.RollbackFile)
}

// plan says what the order would change. It writes nothing, and needs no Temporal.
func (s Site) plan(ctx context.Context, task fleet.Task) fleet.MemberDiff {
	namespace := task.Order.Target.Namespace
	var plan release.Plan
	ctx, o, err := s.orderOf(ctx, task)
	if err == nil {
		plan, err = o.plan(ctx)
	}
	switch {
	case err == nil:
		diff := fleet.DiffOf(namespace, plan.Changes, "")
		diff.IdleKeys = plan.IdleKeys
		return diff
	case plan.Refused != "":
		return fleet.DiffOf(namespace, plan.Changes, "the run would be refused: "+plan.Refused)
	default:
		return fleet.NotPlanned(namespace, *causeOf(err))
	}
}

func (o order) plan(ctx context.Context) (release.Plan, error) {
	found, err := o.member.Look(ctx)
	if err != nil {
		return release.Plan{}, err
	}
	if o.Goal == fleet.GoalRollback {
		if rollback, isPossible := o.rollback(found); isPossible {
			return o.member.Runs.Plan(ctx, rollback)
		}
		return release.Plan{}, nil
	}
	desired, err := o.desired(ctx, found)
	if err != nil {
		return release.Plan{}, err
	}
	if o.PreviewsFix {
		return o.member.PlanFix(ctx, found, desired, o.WithIdleKeys)
	}
	return o.member.Plan(ctx, found, desired)
}
