package fleet

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func fileAskedAt(digest string, second int64) *Applied {
	applied := fileOf("ab", digest, rules(nil))
	applied.File.AskedAt = time.Unix(second, 0)
	return &applied
}

func edited(t *testing.T, stored *State, edit Edit) *State {
	next, err := edit.Next(stored, run.Policy{}, time.Unix(100, 0))
	require.NoError(t, err)
	return next
}

func TestAnOlderApplyNeverReplacesANewerOne(t *testing.T) {
	newer := edited(t, nil, Edit{Applied: fileAskedAt("b", 20)})
	_, err := Edit{Applied: fileAskedAt("a", 10)}.Next(newer, run.Policy{}, time.Unix(100, 0))
	require.ErrorIs(t, err, ErrOutdated)
	laxer := fileAskedAt("b", 10)
	laxer.File.Rules.MaxHeld++
	_, err = Edit{Applied: laxer}.Next(newer, run.Policy{}, time.Unix(100, 0))
	require.ErrorIs(t, err, ErrOutdated)
	again := edited(t, newer, Edit{Applied: fileAskedAt("b", 10)})
	require.True(t, again.Generation.After(newer.Generation), "the same file is no older")
	_, err = Edit{Applied: fileAskedAt("a", 15)}.Next(again, run.Policy{}, time.Unix(100, 0))
	require.ErrorIs(t, err, ErrOutdated)
}

func TestARefusedDecisionChangesOnlyTheRecord(t *testing.T) {
	stored := edited(t, nil, Edit{Applied: fileAskedAt("a", 10)})
	next := edited(t, stored, Edit{Command: new(decision("skip", "1")), IsAbandoned: true})
	require.NotEmpty(t, next.DecisionOn("1").Refused)
	next.Decisions = stored.Decisions
	require.Equal(t, stored, next)
}

func TestAnEarlierStateStandsInOnlyForAnOlderJournalOrNone(t *testing.T) {
	older := edited(t, nil, Edit{Applied: fileAskedAt("a", 10)})
	newer := edited(t, nil, Edit{Applied: fileAskedAt("b", 20)})
	require.Equal(t, "a", edited(t, nil, Edit{Earlier: Packed{older}}).Digest)
	require.Equal(t, "b", edited(t, newer, Edit{Earlier: Packed{older}}).Digest)
	require.Equal(t, "b", edited(t, older, Edit{Earlier: Packed{newer}}).Digest)
	_, err := Edit{Command: new(decision("pause", "1"))}.Next(nil, run.Policy{}, time.Time{})
	require.ErrorIs(t, err, ErrNoJournal)
}

func TestAMembersNewerOrderEndsTheRolloutUntilAPersonAppliesAgain(t *testing.T) {
	p := newPlay("ab", rules(nil))
	theirs := run.Report{Run: "theirs", Phase: release.Succeeded, File: "other", Generation: run.Generation{Apply: 99}}
	p.happens(0, Observation{Report: theirs})
	require.Empty(t, p.settle())
	require.Equal(t, release.Superseded, p.phase())
	p.again("", rules(nil))
	require.Equal(t, "a b", p.settle())
}

func TestEachApplyFixAndRollbackRaisesTheGeneration(t *testing.T) {
	p := newPlay("ab", rules(nil))
	p.settle()
	for _, raise := range []func(){
		func() { p.command("fix", "good") }, func() { p.command("rollback", "back") }, func() { p.again("", p.Rules) },
	} {
		before := p.Generation
		raise()
		require.True(t, p.Generation.After(before))
	}
}

func TestASyncThatWasDeferredOrLostGivesTheMemberItsTurnBack(t *testing.T) {
	for name, end := range map[string]func(*play, Task){
		"deferred": func(p *play, task Task) {
			p.take(Done{task, Result{Found: []Observation{{Outcome: Deferred}}}})
		},
		"its owner is gone": func(*play, Task) {},
	} {
		p := newPlay("ab", rules(nil))
		var actions Actions
		p.State, actions = Next(p.State, p.now, Ready{Owner: Owner{Token: "first"}})
		end(p, actions.Start[0])
		require.Equal(t, "a b", p.settle(), name)
	}
}

func TestTheSizeOfATaskDoesNotDependOnTheInput(t *testing.T) {
	sizeWith := func(check string) int {
		file := fileOf("a", "", rules(nil))
		file.File.Verification.Checks = []release.Check{{Name: check}}
		p := newPlay("a", rules(nil))
		p.applyFile(file)
		p.take(Command{ID: "1", Action: "fix", FleetAnswer: release.FleetAnswer{
			Answer: release.Answer{Values: release.Values{"key": check}},
		}})
		encoded, err := json.Marshal(p.OrderFor(Sync, 0))
		require.NoError(t, err)
		return len(encoded)
	}
	require.Equal(t, sizeWith("x"), sizeWith(strings.Repeat("x", 1<<20)))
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
		p.take(decision(row.action, "1", "a"))
		p.again(row.changed, rules(nil))
		require.Equal(t, row.kept, p.Members[0].Decision != nil, "%+v", row)
	}
}
