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
	for name, row := range map[string]struct {
		faults []run.Fault
		want   MemberState
	}{
		"its bundle is missing":     {[]run.Fault{run.FaultNoBundle}, Due},
		"and is missing once again": {[]run.Fault{run.FaultNoBundle, run.FaultNoBundle}, Held},
		"its input is bad":          {[]run.Fault{run.FaultInvalid}, Held},
	} {
		p := newPlay("a", rules(nil))
		for turn, fault := range row.faults {
			report := run.Report{Member: "a", Run: fmt.Sprint("run", turn), File: "file", Phase: release.Running}
			p.FinishSync(0, p.StartSync(0), MemberObservation{Action: Start, Report: report})
			report.Seq++
			report.Phase = release.Refused
			report.Fault = fault
			p.TakeReport(report)
		}
		require.Equal(t, row.want, p.Members[0].State(), name)
	}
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
