package fleet

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestAnInputThatHasFailedGoesToNoOtherMemberWithoutAnApproval(t *testing.T) {
	directly := func(change func(*run.Report)) func(*play) {
		return func(p *play) {
			report := p.live["a"]
			report.Seq, report.Phase, report.Cause, report.Hold = report.Seq+1, release.Succeeded, nil, ""
			change(&report)
			p.happens(0, Observation{Report: report})
		}
	}
	for name, dismiss := range map[string]func(*play){
		"skipped":             func(p *play) { p.command("skip", "1") },
		"aborted":             func(p *play) { p.command("abort", "1", "a") },
		"fixed alone":         func(p *play) { p.command("fix", "good", "a") },
		"rolled back":         func(p *play) { p.command("rollback", "1", "a") },
		"skipped directly":    directly(func(r *run.Report) { r.Skipped = true }),
		"fixed directly":      directly(func(r *run.Report) { r.Amended = true }),
		"taken out of a file": func(p *play) { p.applyFile(fileOf("bcdef", "", p.Rules)) },
		"given own values":    func(p *play) { p.broken = "bcdef"; p.again("a", p.Rules) },
		"skipped, and the journal is lost": func(p *play) {
			p.command("skip", "1")
			p.loseJournal()
		},
		"aborted, and applied again": func(p *play) {
			p.command("abort", "1", "a")
			p.again("", p.Rules)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlay("abcdef", rules(nil))
			p.broken = "abcdef"
			require.Equal(t, "a", p.settle())
			dismiss(p)
			p.settle()
			p.command("retry", "no approval")
			require.Len(t, p.live, 1, "only the canary has had it")
			require.Equal(t, []string{"a"}, p.Gate(p.now).FailedOn)
			require.NotEmpty(t, p.command("approve", "approval"))
		})
	}
}

func TestWhatShowsAnInputNotToBeAtFault(t *testing.T) {
	for name, mend := range map[string]func(*play){
		"it succeeds at a retry": func(p *play) { p.broken = ""; p.command("retry", "1") },
		"a fix for everyone":     func(p *play) { p.command("fix", "good") },
		"other shared values": func(p *play) {
			p.broken = ""
			file := fileOf("abcd", "abcd", p.Rules)
			file.File.Common = "changed"
			p.applyFile(file)
			p.settle()
		},
	} {
		p := newPlay("abcd", rules(nil))
		p.broken = "abcd"
		p.settle()
		mend(p)
		require.Equal(t, release.Succeeded, p.phase(), name)
	}
}

// TestNoSequenceOfDecisionsSpreadsABrokenInput never approves, and never fixes for everyone.
func TestNoSequenceOfDecisionsSpreadsABrokenInput(t *testing.T) {
	const names = "abcdef"
	actions := []release.Action{"retry", "skip", "abort", "pause", "rollback", "fix", "apply", "outage"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := newPlay(names, rules(nil))
		p.broken = names
		p.settle()
		var did []string
		for n := range 12 {
			action, only := actions[random.IntN(len(actions))], []string{string(names[random.IntN(3)])}
			if action != "fix" && random.IntN(2) == 0 {
				only = nil
			}
			did = append(did, fmt.Sprint(action, only))
			switch action {
			case "apply":
				p.again("", p.Rules)
			case "outage":
				p.happens(0, offline)
			case "fix":
				p.take(decision(action, "good", only...))
			default:
				p.take(decision(action, fmt.Sprint(n), only...))
			}
			p.settle()
			for name, live := range p.live {
				require.False(
					t,
					name != "a" && live.File == "file",
					"seed %d: %s has the input after %v",
					seed,
					name,
					did,
				)
			}
		}
	}
}

func TestACanaryWithAFixOfItsOwnVouchesForNoLaterFix(t *testing.T) {
	p := newPlay("abcdef", rules(func(r *Rules) { r.Waves = []Amount{{N: 1}}; r.MaxParallel = 9 }))
	p.broken = "abcdef"
	p.settle()
	p.command("fix", "good", "a")
	require.Equal(t, "a", p.command("fix", "unrelated"))
	require.Equal(t, "b", p.atGate())
}

// runningCanary is a fleet that has last seen its first member under way.
func runningCanary() *play {
	p := newPlay("abcd", rules(nil))
	running := run.Report{Member: "a", Run: "first", Revision: 2, Before: 1, File: "file", Phase: release.Running}
	p.happens(0, Observation{Report: running})
	p.settle()
	return p
}

func TestACanaryThatIsTakenAwayWhileItRunsHasNotProvedItsInput(t *testing.T) {
	succeeded := run.Report{
		Member:   "a",
		Run:      "first",
		Seq:      1,
		Revision: 2,
		Before:   1,
		File:     "file",
		Phase:    release.Succeeded,
	}
	for name, takeAway := range map[string]func(*play){
		"it is taken out of the file": func(p *play) { p.applyFile(fileOf("bcd", "", p.Rules)) },
		"it gets its own values": func(p *play) {
			p.again("a", p.Rules)
			p.happens(0, Observation{Report: succeeded})
		},
		"the fleet rolls it back": func(p *play) {
			p.take(decision("rollback", "1", "a"))
			p.happens(0, Observation{Report: succeeded})
		},
		"a person rolls it back": func(p *play) {
			p.live["a"] = run.Report{Run: "theirs", Revision: 3, Phase: release.Succeeded, Operation: release.Rollback}
			p.again("", p.Rules)
		},
	} {
		p := runningCanary()
		takeAway(p)
		p.settle()
		require.Len(t, p.live, 1, name)
		require.False(t, p.live["a"].File == "file" && p.live["a"].Run != "first", "%s: it ran again", name)
		require.True(t, p.phase().Held(), name)
	}
}

func TestAnApprovalInSpiteOfAFailureIsOnlyForTheMembersThatItsGateShowed(t *testing.T) {
	atGate := func() *play {
		p := newPlay("abcd", rules(nil))
		p.broken = "a"
		p.settle()
		p.command("abort", "1", "a")
		return p
	}
	p := atGate()
	p.away = "b"
	require.Equal(t, "b", p.command("approve", "2"))
	require.Equal(t, "c", p.atGate())
	require.Equal(t, "b c d", atGate().command("approve", "2"), "a success ends the matter")
}

func TestARetryThatIsStillWaitingPassesNoLaterPauseOrFailure(t *testing.T) {
	for name, later := range map[string]func(*play){
		"a pause":          func(p *play) { p.command("pause", "2") },
		"a fix that fails": func(p *play) { p.broken = "ab"; p.command("fix", "harmful") },
	} {
		p := newPlay("ab", rules(nil))
		p.settle()
		theirs := run.Report{Run: "a person's", Phase: release.Succeeded}
		p.happens(1, Observation{Report: theirs})
		p.away = "b"
		p.command("retry", "1", "b")
		later(p)
		p.comeBack(1)
		require.Empty(t, p.settle(), name)
	}
}

func TestAFleetWhoseApprovedStandInIsOfflineDoesNotSayRunning(t *testing.T) {
	p := newPlay("abcd", gated())
	p.broken = "a"
	p.settle()
	p.command("abort", "1", "a")
	p.away = "b"
	p.command("approve", "2")
	require.NotEqual(t, release.Running, p.phase())
}

func TestAPauseThatARunningMemberDidNotTakeIsNotCalledDone(t *testing.T) {
	p := runningCanary()
	p.take(decision("pause", "1", "a"))
	denied := Observation{Report: p.live["a"], Outcome: Unchanged, Error: &release.Cause{Message: "forbidden"}}
	p.take(Done{p.OrderFor(Sync, 0), Result{Found: []Observation{denied}}})
	require.Contains(t, p.DecisionOn("1").Refused, "forbidden")
}

func TestAFixThatIsNotTriedWhereTheInputFailedLiftsNoGate(t *testing.T) {
	for _, action := range []release.Action{release.ActionAbort, release.ActionRollback} {
		p := newPlay("abcd", rules(nil))
		p.broken = "abcd"
		p.settle()
		p.command(action, "1", "a")
		require.Empty(t, p.command("fix", "unrelated"), action)
		require.Equal(t, "b", p.atGate(), action)
	}
}

func TestOnlyADecisionThatNamesAMemberEndsItsDirectPause(t *testing.T) {
	for _, changed := range []string{"", "a"} {
		p := runningCanary()
		paused := p.live["a"]
		paused.Seq++
		paused.Phase, paused.Hold, paused.ErrorCode = release.Paused, "theirs", run.CodePaused
		paused.Cause = &release.Cause{Reason: run.ReasonPaused, Message: "paused by lead: wait"}
		p.happens(0, Observation{Report: paused})
		p.again(changed, p.Rules)
		p.Members[0].Sent, p.Members[0].Error = p.Members[0].desiredInput(), &release.Cause{Message: "an open run"}
		require.Equal(t, "paused by lead: wait", p.Status(p.now).Members[0].Cause.Message)

		for _, action := range []release.Action{release.ActionRetry, release.ActionSkip} {
			require.Empty(t, p.command(action, string(action)))
			require.Contains(t, p.DecisionOn(string(action)).Refused, "a person has paused a")
		}
		p.command("retry", "named", "a")
		require.Equal(t, release.Succeeded, p.phase())
	}
}
