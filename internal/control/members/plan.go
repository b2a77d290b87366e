package members

import (
	"context"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/release"
)

// Plan says what a sync would change in a member's cluster. It writes nothing, and needs no Temporal.
func Plan(ctx context.Context, controller runs.Controller, order Order) fleet.MemberDiff {
	s := newSyncing(controller, order)
	plan, err := s.plan(ctx)
	if err == nil {
		return fleet.DiffOf(s.Namespace, plan.Changes, "")
	}
	if plan.Refused != "" {
		return fleet.DiffOf(s.Namespace, plan.Changes, "the run would be refused: "+plan.Refused)
	}
	return fleet.NotPlanned(s.Namespace, *Failure(err).Trouble)
}

func (s *syncing) plan(ctx context.Context) (release.Plan, error) {
	if err := s.look(ctx); err != nil {
		return release.Plan{}, err
	}
	action := s.request.ActionFor(s.seen)
	switch {
	case action == fleet.RollBack:
		return s.Runs.Plan(ctx, s.rollback())
	case s.request.Goal == fleet.GoalRollback:
		return release.Plan{}, nil
	case action != fleet.Amend: // whichever way the input gets there, it is the whole of it
		action = fleet.Start
	}
	delivery, err := s.assemble(ctx, action)
	if err != nil {
		return release.Plan{}, err
	}
	return s.Runs.Plan(ctx, s.start(delivery))
}
