package fleet

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func guardedPlay(members, guarded string, change func(*Rules)) *play {
	p := newPlay(members, rules(change))
	p.guarded = guarded
	return p
}

// deployed names the members whose runs have succeeded.
func (p *play) deployed() (names string) {
	for _, m := range p.Members {
		if p.live[m.Name].Phase == release.Succeeded {
			names += m.Name
		}
	}
	return names
}

func TestAFleetStopsOnlyBeforeTheMembersThatNeedAnApproval(t *testing.T) {
	p := guardedPlay("abcdefgh", "efgh", nil)
	p.settle()
	require.Equal(t, "abcd", p.deployed())
	require.Equal(t, "efgh", p.atGate())
	require.Equal(t, []Occasion{AtAGate}, p.news())
	require.Empty(t, p.Status(p.now).Causes)
	require.Equal(t, "4 succeeded, 4 not started", Counts(p.Status(p.now).Members))

	require.Equal(t, "ef gh gh", p.command("approve", "1"))
	require.Equal(t, release.Succeeded, p.phase())
}

func TestTheApprovalOfAWaveIsAlsoThatOfItsRuns(t *testing.T) {
	p := guardedPlay("abcd", "bcd", func(r *Rules) { r.ApproveWaves = true })
	p.settle()
	p.command("approve", "1")
	require.Equal(t, "ab", p.deployed())
	p.command("approve", "2")
	require.Equal(t, release.Succeeded, p.phase())
}

func TestAnApprovedRunStillWaitsWhileTooManyAreHeld(t *testing.T) {
	p := guardedPlay("abcd", "abcd", func(r *Rules) { r.Waves = nil })
	p.settle()
	p.broken, p.Rules.MaxParallel = "a", 1
	require.Equal(t, "a", p.command("approve", "1"))
	require.Equal(t, release.Paused, p.phase())

	p.command("skip", "2")
	require.Equal(t, "a", p.deployed())
	require.Equal(t, []string{"a"}, p.Gate(p.now).FailedOn, "the approval was given before that failure")
}

func TestAFixNeedsItsOwnApproval(t *testing.T) {
	p := guardedPlay("abc", "abc", func(r *Rules) { r.Waves, r.MaxParallel = nil, 1 })
	p.broken = "a"
	p.settle()
	p.command("approve", "1")
	p.command("fix", "good")
	require.Empty(t, p.deployed())
	require.Equal(t, "abc", p.atGate())
	p.command("approve", "2")
	require.Equal(t, release.Succeeded, p.phase())
}

func TestAMemberThatRefusesTheApprovalIsHeld(t *testing.T) {
	p := guardedPlay("ab", "b", nil)
	p.refusing = "b"
	p.settle()
	p.command("approve", "1")
	require.Equal(t, release.Paused, p.phase())
	require.Equal(t, "approve was refused", p.Status(p.now).Members[1].Outcome)

	p.refusing = ""
	p.command("approve", "2")
	require.Equal(t, release.Succeeded, p.phase())
}

func TestAFreezeSaysNothingAgainstTheInput(t *testing.T) {
	p := newPlay("abc", rules(nil))
	p.freeze(0)
	require.Empty(t, p.settle())
	require.Empty(t, p.Failures)

	require.Empty(t, p.command("approve", "plain"))
	override := decision("approve", "override")
	override.OverrideFreeze, override.Reason = true, "urgent"
	p.take(p.Bind(override, p.now))
	p.settle()
	require.Equal(t, release.Succeeded, p.phase())
}

// freeze has a member's run with the file's input meet a freeze.
func (p *play) freeze(i int) {
	p.happens(i, Observation{Report: run.Report{
		Run: "frozen", File: "file", Phase: release.Paused, Hold: "1", IsHeldBack: true,
		ErrorCode: run.CodeFrozen, Cause: &release.Cause{Reason: run.ReasonFrozen},
	}})
}

func TestANewInputBeginsWithTheFirstMemberAndNotWithOneThatWaits(t *testing.T) {
	p := guardedPlay("abc", "c", func(r *Rules) { r.Waves = []Amount{{N: 1}, {N: 2}} })
	p.settle()
	p.broken = "a"
	p.again("abc", p.Rules)
	require.Equal(t, "a", p.settle())
	require.Empty(t, p.command("approve", "1"), "c still waits with the earlier input")

	p.freeze(2)
	p.broken = ""
	require.Equal(t, "a b c", p.command("retry", "2"))
	require.Equal(t, "changed", p.live["c"].File)
}

func TestAMemberThatWasAwayKeepsItsApprovalForItsTurn(t *testing.T) {
	p := guardedPlay("ab", "ab", func(r *Rules) { r.Waves = nil })
	p.settle()
	p.broken, p.away = "a", "b"
	p.command("approve", "1")
	p.comeBack(1)
	require.Empty(t, p.settle())

	p.broken = ""
	require.Equal(t, "a b", p.command("retry", "2"))
	require.Equal(t, release.Succeeded, p.phase())
}

func TestARetryAfterAFreezeSpreadsNoInputThatHasFailed(t *testing.T) {
	p := newPlay("ab", rules(func(r *Rules) { r.Waves, r.MaxHeld = nil, 2 }))
	p.freeze(1)
	p.broken = "a"
	p.settle()
	p.command("abort", "1", "a")
	require.Empty(t, p.command("retry", "2"))
	require.Equal(t, []string{"a"}, p.Gate(p.now).FailedOn)
	require.Equal(t, "b", p.command("approve", "3"))
}
