package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestWhoMayWriteTheJournal(t *testing.T) {
	mine := Fence{"mine", 5}
	theirs := Fence{"theirs", 3}
	for name, row := range map[string]struct {
		claim Claim
		owner Owner
		may   bool
	}{
		"its owner":                     {Claim{Held: true}, Owner{Fence: mine}, true},
		"its owner, from a backup":      {Claim{Held: true}, Owner{Fence: Fence{"mine", 6}}, false},
		"one that was replaced":         {Claim{Held: true, Replaces: theirs}, Owner{Fence: theirs}, false},
		"one whose journal was deleted": {Claim{Held: true}, Owner{}, false},
		"the first":                     {Claim{}, Owner{}, true},
		"the second of two first ones":  {Claim{}, Owner{Fence: theirs, Engine: "there"}, false},
		"a command of format 1":         {Claim{}, Owner{Fence: theirs, Engine: "here"}, true},
		"one that has read it":          {Claim{Replaces: theirs}, Owner{Fence: theirs}, true},
		"one that missed a decision":    {Claim{Replaces: theirs}, Owner{Fence: Fence{"theirs", 4}}, false},
		"a newer blind apply":           {Claim{Blind: true}, Owner{theirs, "", run.Generation{Apply: 9}}, true},
		"an older blind apply":          {Claim{Blind: true}, Owner{theirs, "", run.Generation{Apply: 11}}, false},
	} {
		s := State{Claim: row.claim, Generation: run.Generation{Apply: 10}}
		s.Claim.Fence = mine
		require.Equal(t, row.may, s.MayReplace(row.owner, "here"), name)
	}
}

func TestAMembersNewerGeneration(t *testing.T) {
	applied := func(s *State) { s.MarkApplied("id", run.Person{Name: "ada"}, time.UnixMilli(10)) }
	blind := func(s *State) { applied(s); s.Claim.Trouble = "away" }
	takenOver := func(s *State) { applied(s); s.JustApplied = false }
	for name, row := range map[string]struct {
		fleet func(*State)
		file  string
		goes  bool
	}{
		"yields to a fresh apply, whatever the clocks say": {applied, "other", true},
		"ends a blind apply":                         {blind, "other", false},
		"ends a rollout that is taken over":          {takenOver, "other", false},
		"is adopted in a rebuild from the same file": {func(*State) {}, "file", true},
		"ends a rebuild from another file":           {func(*State) {}, "other", false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay("ab", rules(nil))
			p.Begin(nil)
			row.fleet(p.State)
			theirs := run.Generation{Apply: 20, Fix: 1}
			report := run.Report{Run: "theirs", Phase: release.Succeeded, File: row.file, Generation: theirs}
			p.Observe(0, MemberObservation{Report: report})
			p.FinishObserving()
			require.Equal(t, row.goes, p.settle() != "")
			require.Equal(t, row.goes, p.phase() != release.Superseded)
			require.Equal(t, row.goes, !theirs.After(p.Generation))
		})
	}
}

func TestEachApplyFixAndRollbackRaisesTheGeneration(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.settle()
	for _, raise := range []func(){
		func() { p.command("fix", "good") }, func() { p.command("rollback", "back") }, func() { p.rebuild(p.State) },
	} {
		before := p.Generation
		raise()
		require.True(t, p.Generation.After(before))
	}
}

func TestADeferredSyncGivesTheMemberItsTurnBack(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.FinishSync(0, p.StartSync(0), MemberObservation{Action: Defer})
	require.Equal(t, "a b", p.settle())

	p.Observe(0, MemberObservation{Report: run.Report{Run: "a person's", Phase: release.Succeeded}})
	p.Decide(Command{ID: "1", Action: release.ActionRetry}, p.now)
	p.FinishSync(0, p.StartSync(0), MemberObservation{Action: Defer})
	require.Equal(t, "a", p.settle())
}

func TestDecisionsStayWithTheirRollout(t *testing.T) {
	p := newPlay("abcd", gated())
	p.settle()
	p.command("approve", "first")
	p.again("", gated())
	require.Len(t, p.Status(p.now).Decisions, 1, "the same file goes on with its rollout")
	require.Empty(t, p.Earlier)

	p.again("a", gated())
	require.Empty(t, p.Status(p.now).Decisions)
	require.Equal(t, release.Superseded, p.Earlier[0].Phase)
	require.NotNil(t, p.DecisionOn("first"), "its sender still finds it")
	for n := range 20 {
		p.again(fmt.Sprint(n), gated())
	}
	require.Len(t, p.Earlier, mostEarlier)
	require.Equal(t, 22, p.Summary(p.now).Number)
}

func TestADecisionThatHasNotReachedItsMemberOutlastsAnApply(t *testing.T) {
	for _, row := range []struct {
		action  release.Action
		changed string
		kept    bool
	}{{release.ActionSkip, "", true}, {release.ActionSkip, "a", false}, {release.ActionAbort, "a", true}} {
		p := newPlay("ab", rules(nil))
		p.broken = "a"
		p.settle()
		p.Decide(Command{ID: "1", Action: row.action, FleetAnswer: release.FleetAnswer{Only: []string{"a"}}}, p.now)
		p.again(row.changed, rules(nil))
		require.Equal(t, row.kept, p.Members[0].PendingDecision != nil, "%+v", row)
	}
}
