package fleet

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestMemberState(t *testing.T) {
	with := func(phase release.Phase) run.Report { return run.Report{File: "file", Phase: phase} }
	away := &release.Cause{}
	for name, row := range map[string]struct {
		member Member
		want   MemberState
	}{
		"not begun":                       {Member{}, Due},
		"being synced":                    {Member{Syncing: true}, InProgress},
		"its run is moving":               {Member{Seen: with(release.Retrying)}, InProgress},
		"succeeded":                       {Member{Seen: with(release.Succeeded)}, Finished},
		"succeeded, and a fix is to come": {Member{Seen: with(release.Succeeded), Fixes: []string{"fix"}}, Due},
		"paused":                          {Member{Seen: with(release.Paused)}, Held},
		"paused, with an answer": {
			Member{Seen: with(release.Paused), Decision: &run.Command{}}, InProgress,
		},
		"aborted after its turn":    {Member{Seen: with(release.Aborted), Sent: "file"}, Held},
		"offline":                   {Member{Offline: away, RetryAsked: true}, Offline},
		"offline after its success": {Member{Offline: away, Seen: with(release.Succeeded)}, Finished},
		"left out":                  {Member{Goal: GoalNone, Offline: away}, LeftOut},
	} {
		row.member.File = "file"
		require.Equal(t, row.want, row.member.State(), name)
	}
}

func TestAMemberGetsOneMoreTurnOnlyIfItsUploadWasCutShort(t *testing.T) {
	cutShort := run.Report{Phase: release.Refused, ErrorCode: run.CodeNoBundle, Cause: &release.Cause{}}
	invalid := run.Report{Phase: release.Refused, ErrorCode: run.CodeInvalid, Cause: &release.Cause{}}
	succeeded := run.Report{Phase: release.Succeeded}
	for name, row := range map[string]struct {
		endings []run.Report
		pending *run.Command
		want    MemberState
	}{
		"once":                      {endings: []run.Report{cutShort}, want: Due},
		"twice in a row":            {endings: []run.Report{cutShort, cutShort}, want: Held},
		"again after a success":     {endings: []run.Report{cutShort, succeeded, cutShort}, want: Due},
		"its input is bad":          {endings: []run.Report{invalid}, want: Held},
		"a pause is on its way too": {[]run.Report{cutShort}, &run.Command{Action: release.ActionPause}, Held},
	} {
		p := newPlay("a", rules(nil))
		for turn, ending := range row.endings {
			started := run.Report{Run: fmt.Sprint("run", turn), File: "file", Phase: release.Running}
			p.take(Done{p.OrderFor(Sync, 0), Result{Found: []Observation{{Outcome: Started, Report: started}}}})
			p.Members[0].Decision = row.pending
			ending.Member, ending.Run, ending.File, ending.Seq = "a", started.Run, "file", 1
			p.take(Reported(ending))
			p.Members[0].Decision = nil
		}
		m := &p.Members[0]
		require.Equal(t, row.want, m.State(), name)
		require.Equal(t, row.want == Held, m.cause() != nil, name)
	}
}

// A sync from before a crash may lock the release, find that the fleet has moved on, and withdraw its run.
func TestARunThatIsWithdrawnDoesNotCostAMemberItsTurn(t *testing.T) {
	before := run.Report{Run: "earlier", Revision: 1, File: "earlier", Phase: release.Succeeded}
	unplanned := run.Report{Run: "withdrawn", Revision: 2, File: "file", Phase: release.Running}
	for name, see := range map[string]func(*play){
		"a look saw it": func(p *play) { p.happens(0, Observation{Report: unplanned}) },
		"a sync saw it": func(p *play) {
			p.take(Done{p.OrderFor(Sync, 0), Result{Found: []Observation{{Outcome: Unchanged, Report: unplanned}}}})
		},
	} {
		p := newPlay("a", rules(nil))
		see(p)
		require.Equal(t, InProgress, p.Members[0].State(), name)
		p.happens(0, Observation{Report: before})
		require.Equal(t, "a", p.settle(), name)
		require.Equal(t, release.Succeeded, p.phase(), name)
	}
}

func TestAnUploadThatWasCutShortMakesNoCanary(t *testing.T) {
	p := newPlay("abc", rules(nil))
	p.Members[1].Seen = run.Report{File: "earlier", Phase: release.Refused, ErrorCode: run.CodeNoBundle}
	p.Members[2].Seen = run.Report{File: "earlier", Phase: release.Refused, ErrorCode: run.CodeInvalid}
	require.Equal(t, []int{2, 0, 1}, p.newPass(p.everyone(), "").Members)
}

func TestOnlyAPersonsPauseOrAbortOutlastsAnApply(t *testing.T) {
	pause, retry, abort := decision("pause", "1"), decision("retry", "2"), decision("abort", "3")
	cancel := Command{ID: "4", Action: release.ActionPause, Interrupted: true}
	for _, row := range []struct {
		events []Event
		want   Mode
	}{
		{[]Event{pause}, Paused},
		{[]Event{cancel}, Active},
		{[]Event{pause, cancel}, Paused},
		{[]Event{cancel, pause}, Paused},
		{[]Event{pause, retry}, Active},
		{[]Event{pause, abort}, Aborted},
	} {
		p := newPlay("ab", rules(nil))
		p.take(row.events...)
		p.again("", rules(nil))
		require.Equal(t, row.want, p.Mode, "%v", row.events)
	}
}
