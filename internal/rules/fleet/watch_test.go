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
		r.Watch = true
		r.MaxHeld = 5
		if change != nil {
			change(r)
		}
	}))
	p.now = time.Unix(1, 0)
	require.Equal(t, "a", p.settle())
	return p
}

// watch gives a result to each member that is to be watched, at the end of the watch, and plays on.
func (p *play) watch(t *testing.T, results ...WatchResult) string {
	members, until := p.ToWatch()
	require.Len(t, members, len(results))
	p.now = until
	for n, of := range p.WatchRequest(members).Members {
		p.FinishWatch(members[n], of, until, results[n])
	}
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
	members, _ := p.ToWatch()
	require.Empty(t, members, "a fleet that has stopped is at rest")
	require.Empty(t, p.command(release.ActionRetry, "1"))
	require.Equal(t, p.now.Add(time.Hour), p.Status(p.now).SoakUntil)
	require.Equal(t, p.now, p.WatchRequest([]int{0}).Members[0].Since, "the crash that was answered counts no more")

	p.watch(t, crashed)
	require.Equal(t, "bc d", p.command(release.ActionSkip, "2"))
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
	_, until := p.ToWatch()
	p.FinishWatch(0, Watched{Run: "run"}, until.Add(-time.Minute), well)
	p.FinishWatch(0, Watched{Run: "another"}, until, well)
	p.now = until
	require.Empty(t, p.settle())
}

func TestACanaryThatIsMendedAloneOrLeftOutGivesItsPlaceToTheNext(t *testing.T) {
	for action, rounds := range map[release.Action]string{release.ActionFix: "a b", release.ActionAbort: "b"} {
		p := watching(t, nil)
		p.watch(t, crashed)
		require.Equal(t, rounds, p.command(action, "good", "a"), action)
		require.Equal(t, p.now.Add(time.Hour), p.Status(p.now).SoakUntil, action)
	}
}

func TestAChangedFileDoesNotCutASoakShort(t *testing.T) {
	earlier := watching(t, nil)
	p := newPlay("abcdefghi", earlier.Rules)
	p.Rules.Soak = 2 * time.Hour
	p.Digest = "another"
	p.now = earlier.now
	p.Begin(earlier.State)
	p.Observe(0, MemberObservation{Report: earlier.Members[0].Seen})
	p.FinishObserving()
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
