package resource

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// past builds a release, one revision after another.
type past struct{ converge.Found }

// ran adds a run with an input. One with none is a person's. hasRecord is false if it has changed nothing.
func (p past) ran(input string, phase release.Phase, hasRecord bool) past {
	revision := p.Index.LastRecord().Revision + 1
	state := run.State{Identity: run.Identity{ID: input + string(rune('0'+revision)), Revision: revision}}
	state.Phase = phase
	if input != "" {
		state.Membership = &run.Membership{Name: run.OfResource, File: input, Fixes: []string{"options"}}
	}
	if phase.Held() {
		state.Hold = &release.Hold{ID: "hold", Choices: []release.Action{release.ActionRetry, release.ActionFix}}
	}
	if hasRecord {
		state.RecordUID = "uid"
		status := record.Failed
		if phase == release.Succeeded {
			status = record.Deployed
		}
		p = p.recorded(record.Head{Status: status, Run: state.ID})
	}
	head := journal.Head{Revision: revision, Phase: phase, Run: state.ID, Origin: journal.OriginOf(state)}
	p.Index.Journals = append(p.Index.Journals[:len(p.Index.Journals):len(p.Index.Journals)], head)
	p.Journal, p.Seen = &journal.Journal{State: state}, state.Report()
	return p
}

func (p past) recorded(head record.Head) past {
	head.UID, head.Revision = "uid", p.Index.LastRecord().Revision+1
	p.Index.Records = append(p.Index.Records[:len(p.Index.Records):len(p.Index.Records)], head)
	p.Journal, p.Seen = nil, run.Report{}
	return p
}

func (p past) deployed(input string) past { return p.ran(input, release.Succeeded, true) }

func (p past) with(change func(*run.State, string)) past {
	j := *p.Journal
	change(&j.State, wantsB.fixID(p.Found))
	p.Journal, p.Seen = &j, j.State.Report()
	return p
}

var wantsB = Goal{Input: "b", Options: "options", Account: "deployer"}

func TestHowAReleaseStandsTowardsItsInput(t *testing.T) {
	a := past{}.deployed("a")
	pausedB, pausedC := a.ran("b", release.Paused, true), a.ran("c", release.Paused, true)
	byHelm := record.Head{Status: record.Deployed}
	adopted := record.Head{Status: record.Deployed, Origin: record.Origin{Input: "b"}}

	offer := func(s *run.State, id string) {
		s.Offered = &run.Command{ID: id + "-1", Membership: &run.Membership{File: "b"}}
	}
	refusal := func(s *run.State, id string) { s.Decisions = []release.Decision{{ID: id + "-1", Refused: "no"}} }
	oldAccount := func(s *run.State, _ string) { s.Lease.Account = "old" }
	byPerson := func(s *run.State, _ string) { s.Evidence.ErrorCode = run.CodePaused }

	otherOptions := func(g *Goal) { g.Options = "other" }
	hadItAt := func(revision int) func(*Goal) { return func(g *Goal) { g.Earlier = Memory{revision, true} } }
	for _, row := range []struct {
		name string
		past past
		goal func(*Goal)
		want State
	}{
		{"nothing yet", past{}, nil, Due},
		{"another input", a, nil, Due},
		{"this input", a.deployed("b"), nil, Deployed},
		{"other options", a.deployed("b"), otherOptions, Deployed},
		{"an input that is back", a.deployed("b").deployed("c"), nil, Due},
		{"adopted", a.recorded(adopted), nil, Deployed},
		{"a run under way", a.ran("c", release.Running, true), nil, Moving},

		{"paused with this input", pausedB, nil, Held},
		{"paused with another", pausedC, nil, Fixable},
		{"paused, other options", pausedB, otherOptions, Fixable},
		{"paused, other account", pausedB.with(oldAccount), nil, Fixable},
		{"a person's pause", pausedC.with(byPerson), nil, Held},
		{"a person's run", a.ran("", release.Paused, true), nil, Held},
		{"changed hooks", pausedC.with(offer), nil, NeedsHookChoice},
		{"hooks chosen", pausedC.with(offer), func(g *Goal) { g.Hooks = release.KeepHooks }, Fixable},
		{"an offer that Git has taken back", pausedB.with(offer), nil, OfferOutdated},
		{"a fix refused", pausedC.with(refusal), nil, Refused},

		{"reverted before approval", a.deployed("b").ran("c", release.AwaitingApproval, false), nil, Obsolete},
		{"reverted after changes", a.deployed("b").ran("c", release.Paused, true), nil, Fixable},
		{"reverted after an abort", a.deployed("b").ran("c", release.Aborted, false), nil, Deployed},
		{"committed again", a.ran("b", release.Superseded, false), nil, Due},
		{"refused", a.ran("b", release.Refused, false), nil, Refused},
		{"refused, other options", a.ran("b", release.Refused, false), otherOptions, Due},

		{"aborted", a.ran("b", release.Aborted, true), nil, TakenAway},
		{"an offer that was declined", a.ran("c", release.Aborted, true).with(offer), nil, TakenAway},
		{"rolled back", a.ran("b", release.Aborted, true).deployed(""), nil, TakenAway},
		{"rolled back by Helm", a.deployed("b").recorded(byHelm), nil, TakenAway},
		{"overtaken by Helm", a.ran("b", release.Superseded, true).recorded(byHelm), nil, TakenAway},
		{"asked for again", a.deployed("b").deployed(""), func(g *Goal) { g.Redeploy = true }, Due},
		{"deployed, and asked for again", a.deployed("b"), func(g *Goal) { g.Redeploy = true }, Due},
		{"an uninstall on hold", a.ran(uninstalling, release.AwaitingApproval, false), nil, Uninstalling},
		{"an uninstall that a person has paused", a.ran(uninstalling, release.Paused, false).with(byPerson), nil, Held},
		{"another was rolled back", a.deployed("b").deployed("c").deployed(""), nil, Due},
		{"uninstalled", past{}, hadItAt(2), TakenAway},
		{"adopted, then by Helm", a.recorded(byHelm).recorded(byHelm), hadItAt(2), TakenAway},
		{"a status that is behind", a.deployed("c").recorded(byHelm), hadItAt(1), Due},
	} {
		goal := wantsB
		if row.goal != nil {
			row.goal(&goal)
		}
		require.Equal(t, row.want, goal.Judge(row.past.Found), row.name)
	}
}

func TestAnInputIsNotGivenWhileItMayBeRefused(t *testing.T) {
	starting := past{}.ran("b", release.Running, false)
	require.Zero(t, wantsB.Given(starting.Found))
	require.Equal(t, 1, wantsB.Given(starting.with(func(s *run.State, _ string) { s.Plan.Bundle = "planned" }).Found))
	require.Zero(t, wantsB.Given(past{}.ran("b", release.Refused, false).Found))
}
