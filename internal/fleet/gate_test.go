package fleet

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func gated() Rules { return rules(func(r *Rules) { r.ApproveWaves = true; r.MaxUnreachable = 9 }) }

func (p *play) comeBack(i int) {
	p.away = ""
	p.happens(i, Observation{Report: p.Members[i].Seen})
}

func TestAnApprovalIsForWhatItsSenderSaw(t *testing.T) {
	for name, row := range map[string]struct {
		meanwhile func(*play)
		refusal   string
	}{
		"nothing has changed":   {func(*play) {}, ""},
		"another has approved":  {func(p *play) { p.command("approve", "other") }, "the ID is now"},
		"a fix has come":        {func(p *play) { p.command("fix", "good") }, "the ID is now"},
		"a member was left out": {func(p *play) { p.command("abort", "other", "b") }, "the ID is now"},
		"Helm has upgraded a member": {
			func(p *play) { p.happens(1, Observation{Report: run.Report{Revision: 7}}) }, "the ID is now",
		},
		"the fleet was paused":     {func(p *play) { p.command("pause", "other") }, "with the ID"},
		"another file was applied": {func(p *play) { p.RolloutID = "second" }, "another file"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay("abcdefgh", gated())
			p.RolloutID = "first"
			p.settle()
			require.Equal(t, "bcd", p.atGate())
			approval := p.Bind(Command{ID: "mine", Action: release.ActionApprove}, p.now)
			row.meanwhile(p)
			p.take(approval)
			refusal := p.DecisionOn("mine").Refused
			require.Contains(t, refusal, row.refusal)
			require.Equal(t, row.refusal == "", refusal == "")
		})
	}
}

func TestAnApprovalThatCameBeforeTheGateDoesNotPassIt(t *testing.T) {
	p := newPlay("abcd", gated())
	early := p.Bind(Command{ID: "early", Action: release.ActionApprove}, p.now)
	p.settle()
	p.take(early)
	require.Empty(t, p.settle())
	require.Contains(t, p.DecisionOn("early").Refused, "no wave awaited approval")
}

func TestNoMemberTakesThePlaceOfOneThatWasApproved(t *testing.T) {
	p := newPlay("abcdefgh", gated())
	p.settle()
	p.away = "c"
	require.Equal(t, "bc d", p.command("approve", "1"))
	require.Equal(t, "efgh", p.atGate())
}

func TestAMemberThatTheGateDidNotShowWaitsForTheNext(t *testing.T) {
	p := newPlay("abcdefgh", gated())
	p.settle()
	p.happens(1, Observation{Offline: true, Error: &release.Cause{}})
	require.Equal(t, "cde", p.atGate())
	p.take(Command{ID: "1", Action: release.ActionApprove})
	p.comeBack(1)
	require.Equal(t, "cd e", p.settle())
	require.Equal(t, "bfgh", p.atGate())
}

func TestARepeatedFixOrRollbackPassesNoGate(t *testing.T) {
	p := newPlay("abcd", gated())
	p.settle()
	p.command("approve", "1")
	p.command("approve", "2")
	require.Equal(t, "a", p.command("fix", "good"))
	p.take(Command{ID: "again", Action: release.ActionFix, Input: "good"})
	require.Empty(t, p.settle())
	require.Equal(t, "b", p.atGate())
	require.Equal(t, "a", p.command("rollback", "3"))
	require.Empty(t, p.command("rollback", "4"))
}

func TestATargetThatMovesLosesItsApproval(t *testing.T) {
	p := newPlay("ab", gated())
	p.settle()
	p.take(Command{ID: "1", Action: release.ActionApprove})
	moved := fileOf("ab", "", gated())
	moved.Targets[1].TaskQueue = "production"
	p.applyFile(moved)
	require.Empty(t, p.settle())
	require.Equal(t, "b", p.atGate())
}

func TestMembersThatWereOfflineAtTheirGateStillNeedIt(t *testing.T) {
	p := newPlay("abcd", gated())
	for _, i := range []int{1, 2, 3} {
		p.happens(i, Observation{Offline: true, Error: &release.Cause{}})
	}
	require.Equal(t, "a", p.settle())
	require.Equal(t, release.Retrying, p.phase())
	p.comeBack(2)
	require.Empty(t, p.settle())
	require.Equal(t, "c", p.atGate())
}

func TestARolloutThatHasLostItsJournalOrIsTakenUpAgainPassesNoGate(t *testing.T) {
	for name, row := range map[string]struct {
		lose   func(*play)
		atGate string
	}{
		"its state is lost": {func(p *play) { p.loseJournal() }, "bcd"},
		"it was aborted": {func(p *play) {
			p.command("abort", "1")
			p.again("", p.Rules)
			p.command("retry", "2")
		}, "bcd"},
		"a later wave": {func(p *play) { p.command("approve", "1"); p.loseJournal() }, "efgh"},
		"its first wave was not the file's": {func(p *play) {
			p.live["a"], p.live["f"] = p.live["f"], p.live["a"]
			p.loseJournal()
		}, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay("abcdefgh", gated())
			p.settle()
			row.lose(p)
			require.Empty(t, p.settle())
			require.Equal(t, row.atGate, p.atGate())
		})
	}
}

func TestOnlyOneFirstWaveStartsWithNoApproval(t *testing.T) {
	for _, action := range []release.Action{release.ActionFix, release.ActionAbort} {
		p := newPlay("abcdefgh", gated())
		p.broken = "abcdefgh"
		require.Equal(t, "a", p.settle())
		require.Equal(t, "a", p.command(action, "good", "a"))
		require.Equal(t, "b", p.atGate())
		require.Equal(t, "b", p.command("approve", "1"))
	}
	p := newPlay("abcdefgh", gated())
	p.away = "a"
	require.Equal(t, "a b", p.settle(), "one that was never reached has used up nothing")
}

func TestAMemberThatIsTakenInAgainWaitsForItsWave(t *testing.T) {
	p := newPlay("abcd", gated())
	p.settle()
	p.command("abort", "1", "c", "d")
	require.Empty(t, p.command("retry", "2", "c", "d"))
	require.Empty(t, p.DecisionOn("2").Refused)
	require.Equal(t, "b", p.command("approve", "3"))
	require.Equal(t, "cd", p.atGate())
}

func TestAnApprovalByFileIsOnlyForThatFile(t *testing.T) {
	for file, refusal := range map[string]string{
		"ab": "", "a": "has applied another file", "never applied": "not the one that is being rolled out",
	} {
		p := newPlay("abcd", gated())
		p.again("a", gated())
		p.again("ab", gated())
		p.settle()
		p.take(Command{ID: "1", Action: release.ActionApprove, File: file})
		require.Contains(t, p.DecisionOn("1").Refused, refusal)
		require.Equal(t, refusal == "", p.settle() != "", file)
	}
}
