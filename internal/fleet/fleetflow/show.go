package fleetflow

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/flow"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func (e *execution) answerQueries(ctx workflow.Context) error {
	state := func() (fleet.Reply, error) {
		if e.standing == idle || e.standing != waiting && e.mayTake {
			return fleet.Reply{}, nil
		}
		return e.journal, nil
	}
	status := func() (release.FleetStatus, error) { return e.status(ctx), nil }
	return errors.Join(
		workflow.SetQueryHandler(ctx, fleet.QueryState, state),
		workflow.SetQueryHandler(ctx, run.QueryStatus, status),
	)
}

func (e *execution) status(ctx workflow.Context) release.FleetStatus {
	status := release.FleetStatus{Name: e.start.Fleet, Phase: release.Running}
	if e.state() != nil {
		status = e.state().Status(flow.Now(ctx))
	}
	return fleet.WaitingForHome(status, e.journal.Error)
}

// show writes the fleet's page and search attributes in the web UI. While the fleet is busy, once a second is enough.
func (e *execution) show(ctx workflow.Context) {
	if e.tasks.mustFinish() && e.standing == current && flow.Now(ctx).Sub(e.shownAt) < time.Second {
		return
	}
	e.shownAt = flow.Now(ctx)
	status := e.status(ctx)
	workflow.SetCurrentDetails(ctx, page(status))
	flow.SetAttributes(ctx, e.logger(ctx), [][2]string{
		{run.AttributeRelease, status.Release}, {run.AttributePhase, string(status.Phase)},
	})
}

func page(s release.FleetStatus) string {
	const mostCauses = 20
	p := &flow.Page{}
	wave := fmt.Sprintf("%d of %d", s.Wave, s.Waves)
	p.Line("Fleet **%s**, wave %s: **%s**. %s\n", s.Name, wave, string(s.Phase), s.Why)
	p.Refusals(s.Decisions)
	if s.Gate != nil {
		p.Line("The approval is for %s.\n", text.List(s.Gate.Members, 10))
	}
	flow.Section(p, "Warnings", s.Warnings, func(warning string) { p.Line("- %s", warning) })
	flow.Section(p, "Causes", s.Causes[:min(len(s.Causes), mostCauses)], func(cause release.FleetCause) {
		p.Line("- %s (%s): %s. On hold: %s", cause.ID, cause.Reason, cause.Message, text.List(cause.Members, 10))
	})
	p.Console("The members and their diffs", s.ConsoleURL, "belay console "+s.Name)
	if !s.Phase.Ended() {
		p.Line("To decide, send one of these signals, with its payload. To choose members, add %s or %s.\n",
			`"only": ["NAME"]`, `"cause": "ID"`)
		for _, choice := range fleet.Choices(s) {
			action := choice.Action
			var payload release.FleetAnswer
			if action == release.ActionApprove && s.Gate != nil {
				payload.Hold = s.Gate.ID
			}
			p.Signal(action, payload)
		}
		p.HowToReopen("belay ui " + s.Name)
	}
	p.Decisions(s.Decisions)
	return p.String()
}
