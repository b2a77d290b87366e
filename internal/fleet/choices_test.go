package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestAFleetOffersOnlyWhatWouldWork(t *testing.T) {
	held := release.Member{Name: "a", Phase: release.Paused, Cause: &release.Cause{}, HasInput: true}
	skippable, upgraded, paused := held, held, held
	paused.IsPausedDirectly = true
	skippable.CanSkip, upgraded.RollbackTo = true, "revision 1"
	for want, status := range map[string]release.FleetStatus{
		"retry fix abort":          {Phase: release.Paused, Members: []release.Member{held}},
		"retry skip fix abort":     {Phase: release.Paused, Members: []release.Member{skippable}},
		"retry fix rollback abort": {Phase: release.Paused, Members: []release.Member{upgraded}},
		"retry abort": {
			Phase: release.Paused, Members: []release.Member{held}, TakesNoValues: true,
			Causes: []release.FleetCause{{Suggested: release.ActionFix}},
		},
		"fix abort": {Phase: release.Paused, Members: []release.Member{paused}},
		"fix":       {Phase: release.Succeeded},
		"":          {Phase: release.Superseded},
	} {
		var actions []string
		for _, choice := range Choices(status) {
			actions = append(actions, string(choice.Action))
		}
		require.Equal(t, want, strings.Join(actions, " "))
	}
}

func TestTheSameThingInOneWaveIsOneEvent(t *testing.T) {
	p := newPlay("abc", rules(func(r *Rules) { r.Waves = nil }))
	own := release.Decision{ID: "1", Action: release.ActionRetry, At: p.now}
	for i := range p.Members {
		report := run.Report{Run: "run", Seq: 9, File: "file", Phase: release.Succeeded, At: p.now.Add(time.Hour)}
		if i == 0 {
			report.Own = []release.Decision{own}
		}
		p.happens(i, Observation{Report: report})
		report.Seq++
		p.happens(i, Observation{Report: report})
	}
	require.Len(t, p.Events, 2)
	require.Equal(t, &own, p.Events[0].Decision)
	require.Equal(t, []string{"a", "b", "c"}, p.Events[1].Members)
}

func TestAnAnswerIsRefusedIfAnotherHasComeBetween(t *testing.T) {
	p := newPlay("ab", rules(nil))
	late := decision("abort", "2")
	late.After = release.LastDecision(p.Decisions)
	p.command("pause", "1")
	p.take(late)
	require.Contains(t, p.DecisionOn("2").Refused, "someone else has decided since")
}

func TestACauseNamesThoseWhoMayNotApproveIt(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.happens(0, Observation{Report: run.Report{
		Run: "run", File: "file", Phase: release.AwaitingApproval, Hold: "1", Barred: []string{"starter"},
		Cause: &release.Cause{Reason: run.ReasonApproval},
	}})
	require.Equal(t, []string{"starter"}, p.Status(p.now).Causes[0].NotApprovableBy)
}
