package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

var (
	well    = WatchResult{}
	crashed = WatchResult{Bad: &release.Cause{Reason: "Restarted"}}
	unseen  = WatchResult{Unseen: &release.Cause{Reason: "Unreachable"}}
)

// watching is a fleet of eight whose first member is done, and is in the soak of an hour that follows.
func watching(t *testing.T, change func(*Rules)) *play {
	p := newPlay("abcdefgh", rules(func(r *Rules) {
		r.Soak = time.Hour
		r.MaxHeld = 5
		if change != nil {
			change(r)
		}
	}))
	require.Equal(t, "a", p.settle())
	return p
}

// watch gives a result to each member that is to be watched, at the end of the watch, and plays on.
func (p *play) watch(t *testing.T, results ...WatchResult) string {
	require.Len(t, p.watches, 1)
	done := Done{Task: p.watches[0]}
	require.Len(t, done.Task.Members, len(results))
	for n := range results {
		done.Result.Watched = append(done.Result.Watched, &results[n])
		if replaced := results[n].Replaced; replaced != nil {
			p.live[done.Task.Members[n].Name] = *replaced
		}
	}
	p.now = done.Task.Until
	p.take(done)
	return p.settle()
}

func TestTheNextWaveWaitsForTheWatchAndNotOnlyForTheTime(t *testing.T) {
	p := watching(t, nil)
	p.now = p.now.Add(2 * time.Hour)
	require.Empty(t, p.settle())
	require.Equal(t, release.Running, p.phase())
	require.Equal(t, "bc d", p.watch(t, well))
	require.Equal(t, "ef gh", p.watch(t, well, well, well, well))
	require.Equal(t, release.Succeeded, p.phase())
}

func TestWhatAWatchLeadsTo(t *testing.T) {
	for name, row := range map[string]struct {
		results []WatchResult
		rounds  string
	}{
		"one has gone bad, within maxHeld": {[]WatchResult{well, well, crashed, well}, ""},
		"one is out of reach":              {[]WatchResult{well, unseen, well, well}, "ef gh"},
		"more than maxUnreachable are":     {[]WatchResult{well, unseen, unseen, well}, ""},
	} {
		p := watching(t, nil)
		p.watch(t, well)
		require.Equal(t, row.rounds, p.watch(t, row.results...), name)
		require.Equal(t, row.rounds == "", p.phase() == release.Paused, name)
	}
	p := watching(t, nil)
	require.Empty(t, p.watch(t, unseen), "nothing was seen")
	require.Equal(t, "Unreachable", p.Status(p.now).Causes[0].Reason)
}

func TestDecisionsOnAMemberThatHasGoneBad(t *testing.T) {
	p := watching(t, nil)
	p.watch(t, crashed)
	members, _ := p.toWatch()
	require.Empty(t, members, "a fleet that has stopped is at rest")
	require.Empty(t, p.command(release.ActionRetry, "1"))
	require.Equal(t, p.now.Add(time.Hour), p.Status(p.now).SoakUntil)
	require.Equal(t, p.now, p.watches[0].Members[0].Since, "the crash that was answered counts no more")

	p.watch(t, crashed)
	require.Empty(t, p.command(release.ActionSkip, "2"), "the input has still failed there")
	require.Equal(t, "bc d", p.command(release.ActionApprove, "3"))
	p.watch(t, well, crashed, well)
	require.Equal(t, "c", p.command(release.ActionFix, "good"), "it has the least to lose")
}

func TestAnApprovalHasTheMembersLookedAtAgain(t *testing.T) {
	p := watching(t, func(r *Rules) { r.ApproveWaves = true })
	require.Equal(t, release.Running, p.phase())
	p.watch(t, well)
	require.Equal(t, release.AwaitingApproval, p.phase())
	p.now = p.now.Add(time.Hour)
	require.Empty(t, p.command(release.ActionApprove, "1"))
	require.Empty(t, p.watch(t, crashed))
	require.Equal(t, release.Paused, p.phase())
}

func TestTheResultOfAnEarlierWatchIsDropped(t *testing.T) {
	p := watching(t, nil)
	tooShort, ofAnotherRun := p.watches[0], p.watches[0]
	p.now = tooShort.Until
	tooShort.Until = p.now.Add(-time.Minute)
	ofAnotherRun.Members = []Address{{Name: "a", Run: "another"}}
	p.take(
		Done{tooShort, Result{Watched: []*WatchResult{&well}}},
		Done{ofAnotherRun, Result{Watched: []*WatchResult{&well}}},
	)
	require.Empty(t, p.settle())
}

func TestACanaryThatIsFixedAloneOrLeftOutGivesItsPlaceToTheNext(t *testing.T) {
	for action, rounds := range map[release.Action]string{release.ActionFix: "a", release.ActionAbort: ""} {
		p := watching(t, nil)
		p.watch(t, crashed)
		require.Equal(t, rounds, p.command(action, "good", "a"), action)
		require.Equal(t, "b", p.command(release.ActionApprove, "1"), action)
		require.Equal(t, p.now.Add(time.Hour), p.Status(p.now).SoakUntil, action)
	}
}

func TestAChangedFileDoesNotCutASoakShort(t *testing.T) {
	p := watching(t, nil)
	longer := p.Rules
	longer.Soak = 2 * time.Hour
	p.applyFile(fileOf("abcdefghi", "i", longer))
	require.Empty(t, p.settle())
	require.Equal(t, p.now.Add(2*time.Hour), p.Status(p.now).SoakUntil)
	require.Equal(t, "b", p.watch(t, well))
}

func TestACanaryThatIsTakenAwayStopsTheWaveAndIsSoakedAnew(t *testing.T) {
	p := watching(t, nil)
	require.Empty(t, p.watch(t, WatchResult{Replaced: &run.Report{Run: "a rollback", Phase: release.Succeeded}}))
	require.Equal(t, release.Paused, p.phase())
	require.Equal(t, "a", p.command(release.ActionRetry, "1"))
	require.Equal(t, p.now.Add(time.Hour), p.Status(p.now).SoakUntil)
}
