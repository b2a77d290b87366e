package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
)

const (
	plansAtOnce = 20
	// mostPlanned keeps the history well within Temporal's limit.
	mostPlanned = 5000
)

// fleetPlanWorkflow asks the members' workers what a fleet would change: a file that has not been applied, the wave at
// a gate, or the trial of a fix. It changes nothing.
func fleetPlanWorkflow(ctx workflow.Context, packed []byte) (fleet.Planned, error) {
	f, err := loadFleet(ctx, packed)
	if err != nil {
		return fleet.Planned{}, temporal.NewNonRetryableApplicationError(err.Error(), run.ReasonBadInput, nil)
	}
	f.isPlan = true
	isDryRun := f.state.JustApplied
	f.observeAll(ctx)
	var diffs fleet.Diffs
	for n, i := range f.state.ToPlan(isDryRun) {
		for f.inFlight >= plansAtOnce {
			f.inbox.Select(ctx)
		}
		if diffs.IsFull() || n >= mostPlanned {
			diffs.Add(f.state, i, fleet.NotShown())
		} else {
			f.planMember(ctx, i, &diffs)
		}
	}
	for f.inFlight > 0 {
		f.inbox.Select(ctx)
	}
	planned := fleet.Planned{Diffs: diffs.Groups(f.state)}
	planned.State, err = f.state.AsJournaled().Pack()
	return planned, err
}

func (f *fleetExecution) planMember(ctx workflow.Context, i int, diffs *fleet.Diffs) {
	m := &f.state.Members[i]
	request := fleet.PlanRequest{SyncRequest: f.state.InputFor(i), Known: diffs.Keys()}
	options := memberActivityOptions(ctx, m.TaskQueue, m.Name)
	future := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), fleet.ActivityPlanMember, request)
	f.inFlight++
	f.inbox.AddFuture(future, func(workflow.Future) {
		f.inFlight--
		var diff fleet.MemberDiff
		if err := future.Get(ctx, &diff); err != nil {
			diff = fleet.NotPlanned(m.Namespace, *workerFailure(m.TaskQueue, err).Trouble)
		}
		diffs.Add(f.state, i, diff)
	})
}
