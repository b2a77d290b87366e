package journal

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// indexOf has a record with each status, from revision 1, as made by the runs "run-1", "run-2" and so on.
func indexOf(statuses ...record.Status) RevisionIndex {
	var index RevisionIndex
	for i, status := range statuses {
		index.Records = append(index.Records, record.Head{
			Revision: i + 1,
			Status:   status,
			UID:      types.UID(fmt.Sprint("uid-", i+1)),
			Run:      fmt.Sprint("run-", i+1),
		})
	}
	return index
}

func TestPlace(t *testing.T) {
	const pending record.Status = "pending-upgrade"
	install := release.Spec{Operation: release.Install}
	upgrade := release.Spec{Operation: release.Upgrade}
	rollback := release.Spec{Operation: release.Rollback}
	for name, row := range map[string]struct {
		index   RevisionIndex
		spec    release.Spec
		want    run.Placement
		refusal string
	}{
		"upgrade --install of nothing installs": {
			want: run.Placement{Operation: release.Install, Revision: 1},
		},
		"upgrade --install after a kept uninstall installs": {
			index: indexOf(record.Uninstalled),
			want:  run.Placement{Operation: release.Install, Revision: 2, BaseUID: "uid-1", LastGood: 1},
		},
		"upgrade --install after a failure upgrades": {
			index: indexOf(record.Deployed, record.Failed),
			want:  run.Placement{Operation: release.Upgrade, Revision: 3, BaseUID: "uid-2", LastGood: 1},
		},
		"a rollback of a failure goes to the deployed revision": {
			index: indexOf(record.Superseded, record.Deployed, record.Failed),
			spec:  rollback,
			want:  run.Placement{Operation: release.Rollback, Revision: 4, BaseUID: "uid-3", LastGood: 2, Target: 2},
		},
		"a rollback of a success passes over a failure": {
			index: indexOf(record.Superseded, record.Failed, record.Deployed),
			spec:  rollback,
			want:  run.Placement{Operation: release.Rollback, Revision: 4, BaseUID: "uid-3", LastGood: 3, Target: 1},
		},
		"--supersede takes over from a dead Helm": {
			index: indexOf(pending),
			spec:  release.Spec{Options: release.Options{Supersede: true}},
			want:  run.Placement{Operation: release.Upgrade, Revision: 2, BaseUID: "uid-1"},
		},
		"an upgrade of nothing":     {spec: upgrade, refusal: "add --install"},
		"an uninstall of nothing":   {spec: release.Spec{Operation: release.Uninstall}, refusal: "release not found"},
		"an install over a failure": {index: indexOf(record.Failed), spec: install, refusal: "is taken"},
		"an upgrade beside Helm":    {index: indexOf(pending), spec: upgrade, refusal: "outside Belay"},
		"a rollback with no past":   {index: indexOf(record.Deployed), spec: rollback, refusal: "no earlier revision"},
		"a rollback to what is not kept": {
			index:   indexOf(record.Deployed),
			spec:    release.Spec{Operation: release.Rollback, Revision: 7},
			refusal: "no revision 7",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := row.index.Place(row.spec)
			if row.refusal != "" {
				require.ErrorContains(t, err, row.refusal)
				return
			}
			require.NoError(t, err)
			require.Equal(t, row.want, got)
		})
	}
}

func TestOnlyTheJournalKnowsWhetherAnUninstalledRevisionWasGood(t *testing.T) {
	index := indexOf(record.Superseded, record.Uninstalled)
	index.Journals = []Head{{Run: "run-2", Phase: release.Aborted}}
	require.Equal(t, 1, index.LastGood(3))
	index.Journals[0].Phase = release.Succeeded
	require.Equal(t, 2, index.LastGood(3))
}

func TestCheckNotOvertaken(t *testing.T) {
	beforeRecord := run.Ref{ID: "mine", BaseUID: "uid-1"}
	afterRecord := run.Ref{ID: "run-2", BaseUID: "uid-1", RecordUID: "uid-2"}
	uninstall := run.Ref{ID: "mine", Operation: release.Uninstall, BaseUID: "uid-1", RecordUID: "uid-1"}
	const byHelm, removed = "written outside this run", "uninstalled outside this run"
	for name, row := range map[string]struct {
		run   run.Ref
		index RevisionIndex
		want  string
	}{
		"as the run found it":     {beforeRecord, indexOf(record.Deployed), ""},
		"with its own record":     {afterRecord, indexOf(record.Deployed, record.Failed), ""},
		"Helm took its number":    {beforeRecord, indexOf(record.Superseded, record.Deployed), byHelm},
		"Helm came after it":      {afterRecord, indexOf(record.Superseded, record.Failed, record.Deployed), byHelm},
		"Helm removed all":        {afterRecord, indexOf(), removed},
		"Helm kept the history":   {afterRecord, indexOf(record.Deployed, record.Uninstalled), removed},
		"an uninstall at work":    {uninstall, indexOf(record.Uninstalling), ""},
		"an uninstall at its end": {uninstall, indexOf(), ""},
	} {
		t.Run(name, func(t *testing.T) {
			err := row.index.CheckNotOvertaken(row.run)
			if row.want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, row.want)
			}
		})
	}
}
