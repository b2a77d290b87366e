package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPersonsPauseIsEndedUnattendedOnlyByItsID(t *testing.T) {
	w := newWorld(t)
	w.installShop()
	gate, open := w.gated()
	w.deploy(shop, gate, "--detach").exits(0)
	w.awaitMigrations(2)
	w.belay("pause", "shop").exits(0)
	open()
	hold := w.status().Hold.ID

	onRunner := w.elsewhere().with("CI=true")
	for _, refused := range []func() *process{
		func() *process { return w.belay("rollback", "shop", "--yes") },
		func() *process { return w.belay("uninstall", "shop", "--yes") },
		func() *process { return onRunner.belay("retry", "shop") },
		func() *process { return onRunner.belay("abort", "shop") },
	} {
		refused().exits(1, "a person has paused the run", "--hold "+hold)
	}
	w.belay("rollback", "shop", "--yes", "--hold", "another").exits(1, "with the ID")
	require.Equal(t, hold, w.status().Hold.ID)

	onRunner.belay("rollback", "shop", "--yes", "--hold", hold).exits(0)
	w.belay("rollback", "shop", "--yes", "--hold", hold).exits(1, "with the ID")
	require.Equal(t, []string{"superseded", "failed", "deployed"}, w.helmHistory())
}

func TestARevisionThatWasRolledBackIsPassedOver(t *testing.T) {
	t.Parallel()
	for name, rollBack := range map[string]func(w world) *process{
		"by Belay":  func(w world) *process { return w.belay("rollback", "shop", "--yes") },
		"by Helm 3": func(w world) *process { return w.helm3("rollback", "shop") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			chart := w.imageChart()
			w.helm3("install", "shop", chart, "--set", "image=app:good").exits(0)
			w.deploy(chart, "--set", "image=app:bad").exits(0)
			rollBack(w).exits(0)
			for range 2 {
				w.belay("rollback", "shop", "--yes").exits(0, "back restores revision 1")
				require.Equal(t, "app:good", w.webImage())
			}
		})
	}
}

func TestARollbackThatHasFailedDoesNotLeadBackToTheBadRevision(t *testing.T) {
	w := newWorld(t)
	obstacle := w.switchFile("obstacle")
	hook := job("undo", "helm.sh/hook: pre-rollback", "backoffLimit: 0", "Never", "test ! -e "+obstacle)
	chart := w.objects(deployment("web", "image: '{{ .Values.image }}'"), hook)
	w.deploy(chart, "--set", "image=app:good").exits(0)
	w.deploy(chart, "--set", "image=app:bad").exits(0)
	w.write(obstacle, "")
	for range 2 {
		w.belay("rollback", "shop", "--yes").exits(3, "back restores revision 1")
	}
	w.belay("abort", "shop").exits(0)
	require.NoError(t, os.Remove(obstacle))
	w.belay("rollback", "shop", "--yes").exits(0)
	require.Equal(t, "app:good", w.webImage())
}

func TestARollbackNamesTheMigrationsThatFailed(t *testing.T) {
	w := newWorld(t)
	w.installShop()
	w.deploy(shop, "--set", "migration.script=exit 1").exits(3, "revision 1 still serves")
	w.deploy(shop, "--set", "migration.script=exit 2", "--supersede").exits(3)
	w.belay("rollback", "shop").exits(1,
		"started for revision 2 and did not succeed, so their work may be half done: Job/migrate",
		"started for revision 3 and did not succeed")
}

func TestABrokenPolicyDoesNotBlockTheWayBack(t *testing.T) {
	w := newWorld(t).withOwnPolicy()
	chart := w.imageChart()
	for _, image := range []string{"app:1", "app:2", "app:3"} {
		w.deploy(chart, "--set", "image="+image).exits(0)
	}
	w.setPolicy("conventoins: []")
	w.belay("rollback", "shop", "1", "--yes").exits(3, "belay-policy in belay-system is invalid")
	w.belay("abort", "shop").exits(0)
	w.belay("rollback", "shop", "--yes").exits(0, "goes ahead")
	require.Equal(t, "app:2", w.webImage())
	w.belay("uninstall", "shop").exits(3, "is invalid") // it may have a freeze, or require an approval
}
