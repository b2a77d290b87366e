package record

import (
	"testing"

	"github.com/stretchr/testify/require"
	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/belay/belay/release"
)

func TestStatusFor(t *testing.T) {
	const pending Status = "pending-upgrade"
	upgrade := func(phase release.Phase) Progress { return Progress{Operation: release.Upgrade, Phase: phase} }
	uninstall := func(phase release.Phase, lastGood int, deletionBegun bool) Progress {
		return Progress{Operation: release.Uninstall, Phase: phase, LastGood: lastGood, DeletionBegun: deletionBegun}
	}
	for name, row := range map[string]struct {
		is       Status
		progress Progress
		want     Status
		write    bool
	}{
		"moving":                    {pending, upgrade(release.Retrying), pending, false},
		"a hold lets Helm in":       {pending, upgrade(release.Paused), Failed, true},
		"still held":                {Failed, upgrade(release.Paused), Failed, false},
		"going on locks Helm out":   {Failed, upgrade(release.Running), pending, true},
		"an abort says so":          {Failed, upgrade(release.Aborted), Failed, true},
		"a success is never undone": {Deployed, upgrade(release.Paused), Deployed, false},
		"an uninstall goes on":      {Deployed, uninstall(release.Running, 3, false), Uninstalling, true},
		"held before any deletion":  {Uninstalling, uninstall(release.Paused, 3, false), Deployed, true},
		"held after a deletion":     {Uninstalling, uninstall(release.Paused, 3, true), Failed, true},
		"held, and never good":      {Uninstalling, uninstall(release.Paused, 2, false), Failed, true},
		"an uninstall that is over": {Uninstalled, uninstall(release.Running, 3, true), Uninstalled, false},
	} {
		t.Run(name, func(t *testing.T) {
			got, write := StatusFor(Head{UID: "own", Revision: 3, Status: row.is}, row.progress)
			require.Equal(t, row.want, got)
			require.Equal(t, row.write, write)
		})
	}
	_, write := StatusFor(Head{}, upgrade(release.Paused))
	require.False(t, write, "a run with no record writes none")
}

func TestRetirement(t *testing.T) {
	one := Head{UID: "1", Status: Superseded}
	two := Head{UID: "2", Status: Deployed}
	three := Head{UID: "3", Status: Failed}
	own := Head{UID: "4", Status: Deployed}
	all := []Head{one, two, three, own}
	require.Equal(t, Retirement{Supersede: []Head{two}}, RetireAfterDeploy(all, own, 0))
	require.Equal(t, Retirement{Delete: []Head{one}, Supersede: []Head{two}}, RetireAfterDeploy(all, own, 3))
	require.Equal(t, Retirement{Delete: all[:3]}, RetireAfterDeploy(all, own, 1))
	require.Equal(t, Retirement{Delete: all[:3]}, RetireAfterUninstall(all[:3], false))
	require.Equal(t, Retirement{Supersede: []Head{two}}, RetireAfterUninstall(all[:3], true))
}

func TestStampingLeavesTheRenderedRecordAsItIs(t *testing.T) {
	rendered := &Release{Info: &helm.Info{Notes: "notes"}, Hooks: []*helm.Hook{{Name: "a"}, {Name: "b"}}}
	ran := helm.HookExecution{Phase: helm.HookPhaseSucceeded}
	stamped := Stamped(rendered, Stamp{Status: Deployed, HookRuns: map[int]helm.HookExecution{1: ran}})
	require.Equal(t, &helm.Info{Notes: "notes", Status: Deployed}, stamped.Info)
	require.Equal(t, []*helm.Hook{{Name: "a"}, {Name: "b", LastRun: ran}}, stamped.Hooks)
	require.Empty(t, rendered.Info.Status)
	require.Zero(t, rendered.Hooks[1].LastRun)
}
