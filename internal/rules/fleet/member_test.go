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
		"being synced":                    {Member{Sync: Syncing}, InProgress},
		"its run is moving":               {Member{Seen: with(release.Retrying)}, InProgress},
		"succeeded":                       {Member{Seen: with(release.Succeeded)}, Done},
		"succeeded, and a fix is to come": {Member{Seen: with(release.Succeeded), Fixes: []string{"fix"}}, Due},
		"paused":                          {Member{Seen: with(release.Paused)}, Held},
		"paused, with an answer": {
			Member{Seen: with(release.Paused), PendingDecision: &run.Command{}}, InProgress,
		},
		"aborted after its turn":    {Member{Seen: with(release.Aborted), LastSent: "file"}, Held},
		"offline":                   {Member{Offline: away, Sync: Queued}, Offline},
		"offline after its success": {Member{Offline: away, Seen: with(release.Succeeded)}, Done},
		"left out":                  {Member{Goal: GoalNone, Offline: away}, LeftOut},
	} {
		row.member.File = "file"
		require.Equal(t, row.want, row.member.State(), name)
	}
}

func TestAMemberGetsOneMoreTurnOnlyIfItsUploadWasCutShort(t *testing.T) {
	cutShort := run.Report{Phase: release.Refused, Fault: run.FaultNoBundle, Cause: &release.Cause{}}
	invalid := run.Report{Phase: release.Refused, Fault: run.FaultInvalid, Cause: &release.Cause{}}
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
		m := &p.Members[0]
		for turn, ending := range row.endings {
			started := run.Report{Run: fmt.Sprint("run", turn), File: "file", Phase: release.Running}
			p.FinishSync(0, p.StartSync(0), MemberObservation{Action: Start, Report: started})
			m.PendingDecision = row.pending
			ending.Member, ending.Run, ending.File, ending.Seq = "a", started.Run, "file", 1
			p.TakeReport(ending)
			m.PendingDecision = nil
		}
		require.Equal(t, row.want, m.State(), name)
		require.Equal(t, row.want == Held, m.cause() != nil, name)
	}
}

func TestAnUploadThatWasCutShortMakesNoCanary(t *testing.T) {
	p := newPlay("abc", rules(nil))
	p.Members[1].Seen = run.Report{File: "earlier", Phase: release.Refused, Fault: run.FaultNoBundle}
	p.Members[2].Seen = run.Report{File: "earlier", Phase: release.Refused, Fault: run.FaultInvalid}
	require.Equal(t, []int{2, 0, 1}, p.newPass(p.everyone(), "").Members)
}

func TestOnlyAPersonsPauseOutlastsAnApply(t *testing.T) {
	for _, row := range []struct {
		events []event
		want   Mode
	}{
		{[]event{personPaused}, Paused},
		{[]event{pipelineCancelled}, Active},
		{[]event{personPaused, pipelineCancelled}, Paused},
		{[]event{pipelineCancelled, personPaused}, Paused},
		{[]event{personPaused, resumed}, Active},
		{[]event{personPaused, aborted}, Active},
	} {
		p := newPlay("ab", rules(nil))
		for _, e := range row.events {
			p.on(e)
		}
		p.again("", rules(nil))
		require.Equal(t, row.want, p.Mode, "%v", row.events)
	}
}
