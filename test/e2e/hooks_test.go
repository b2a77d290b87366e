package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

const count = "echo >>$LAB/NS.migrations"

func TestH1AFailedHookStaysUntilTheHoldIsAnswered(t *testing.T) {
	w := newWorld(t)
	w.deploy(shop, "--set", "migration.script=echo no such column; exit 1").exits(3)
	require.NotNil(t, w.get(migrate))
	w.belay("retry", "shop").exits(3, "no such column")
	require.Equal(t, 2, w.ran("migrations"))
	w.belay("abort", "shop").exits(0)
	require.Nil(t, w.get(migrate))
	w.belay("status", "shop").exits(0, "no such column", "aborted")
	w.belay("watch", "shop").exits(4)
}

func TestH2S1AfterAKillTheSameJobIsFoundAgain(t *testing.T) {
	t.Parallel()
	here := func(w world) world { return w }
	for name, resumer := range map[string]func(world) world{"here": here, "elsewhere": world.elsewhere} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).elsewhere()
			gate, open := w.gated()
			run := w.deploy(shop, gate)
			w.awaitMigrations(1)
			w.killEngine()
			run.exits(1, "lost contact")
			other := resumer(w)
			w.until(func() bool { return other.status().OwnerLost })
			other.deploy(shop).exits(1, "running it has died")
			run = other.belay("retry", "shop").says("Job/migrate")
			open()
			run.exits(0)
			w.belay("engine", "start").exits(0) // the first owner comes back, and must find that it has lost
			w.until(func() bool {
				events := w.events(w.workflowID())
				return events[len(events)-1].GetEventType().String()[:17] == "WorkflowExecution"
			})
			require.Equal(t, []int{1, 1}, []int{w.ran("migrations"), w.ran("announcements")})
			require.Equal(t, []string{"deployed"}, w.helmHistory())
		})
	}
}

func TestH3AnEarlierRevisionsJobIsNeverMistakenForThisOne(t *testing.T) {
	w := newWorld(t)
	hook := func(policy, script string) string {
		annotations := "helm.sh/hook: 'pre-install,pre-upgrade'" + policy
		return w.yaml(configMap("a"), job("migrate", annotations, "backoffLimit: 0", "Never", count+script))
	}
	w.deploy(hook("", "")).exits(0)
	w.deploy(hook("", "; exit 1")).exits(3, "Job failed")
	w.deploy(hook(", helm.sh/hook-delete-policy: hook-succeeded", ""), "--supersede").
		exits(3, "--replace-object Job/migrate")
	w.belay("retry", "shop", "--replace-object", "Job/migrate").exits(0)
	require.Equal(t, 3, w.ran("migrations"))
}

func TestH4AHookThatVanishes(t *testing.T) {
	w := newWorld(t)
	expiring := job("migrate", "helm.sh/hook: pre-install", "ttlSecondsAfterFinished: 0", "Never", count)
	w.deploy(w.yaml(configMap("a"), expiring)).exits(0)
	w.until(func() bool { return w.get(migrate) == nil }, "for the TTL, which was withheld, to act")

	gate, _ := w.gated()
	run := w.deploy(shop, gate)
	w.awaitMigrations(2)
	w.delete(migrate)
	run.exits(3, "outcome unknown")
	w.belay("skip", "shop").exits(0)
	require.Equal(t, 2, w.ran("migrations"))
}

func TestH5EarlierHooksStayForTheRetry(t *testing.T) {
	w := newWorld(t)
	const policy = "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: 'hook-succeeded'"
	const account = `{apiVersion: v1, kind: ServiceAccount,
  metadata: {name: z, annotations: {helm.sh/hook-weight: '-1', ` + policy + `}}}`
	hook := job("migrate", policy, "backoffLimit: 0", "Never", "test -e $LAB/NS.gate")
	w.deploy(w.yaml(configMap("a"), account, withPodField(hook, "serviceAccountName: z"))).exits(3)
	require.NotNil(t, w.get("v1/ServiceAccount/z"))
	_, open := w.gated()
	open()
	w.belay("retry", "shop").exits(0)
	require.Nil(t, w.get("v1/ServiceAccount/z"))
}

func TestH6LogsAreCaughtBeforeKubernetesDeletesThePod(t *testing.T) {
	w := newWorld(t)
	hook := job("migrate", "helm.sh/hook: pre-install", "backoffLimit: 2", "OnFailure", "echo lock timeout; exit 1")
	w.belay("install", "shop", w.yaml(hook)).exits(3, "BackoffLimitExceeded", "│ lock timeout")
}

func TestH7ARunningMigrationOfAnEndedRunIsWaitedFor(t *testing.T) {
	t.Parallel()
	for _, ending := range []release.Phase{release.Aborted, release.Superseded} {
		t.Run(string(ending), func(t *testing.T) {
			w := newWorld(t)
			gate, open := w.gated()
			run := w.deploy(shop, strings.Replace(gate, "exit 0", w.fill("echo >>$LAB/NS.completions && exit 0"), 1))
			w.awaitMigrations(1)
			first := w.get(migrate).GetUID()
			supersede := ending == release.Superseded
			if supersede { // a cancelled pipeline leaves a hold that the next run may end
				require.NoError(t, run.Process.Signal(syscall.SIGTERM))
				run.exits(3)
			} else {
				w.belay("abort", "shop").exits(0)
				run.exits(4)
			}

			w.deploy(shop, "--reset-values", "--timeout=5s", fmt.Sprint("--supersede=", supersede)).
				exits(3, "the hook of an earlier run has not ended", "retry --replace-object Job/migrate")
			revisions := decode[[]release.Revision](w.belay("history", "shop", "-o", "json").exits(0))
			require.Equal(t, ending, revisions[0].Phase)
			require.Equal(t, first, w.get(migrate).GetUID())

			run = w.belay("retry", "shop", "--timeout=2m").says("earlier run")
			w.until(func() bool { return w.status().Phase == release.Retrying }, "for the retry to wait")
			require.Equal(t, first, w.get(migrate).GetUID())
			require.Equal(t, 1, w.ran("migrations"))
			open()
			run.exits(0)
			require.Equal(t, 1, w.ran("completions"), "the first migration ran to its end")
			require.Equal(t, 2, w.ran("migrations"))
		})
	}
}

func TestAFixThatChangesAFinishedHookNeedsAChoice(t *testing.T) {
	t.Parallel()
	for choice, migrations := range map[string]int{"--keep-hooks": 2, "--rerun-hooks": 3} {
		t.Run(choice, func(t *testing.T) {
			w := newWorld(t)
			w.holdShop()
			hold := w.status().Hold.ID
			w.belay("fix", "shop", "--set", "web.replicas=many").exits(1, "not applied")
			w.belay("fix", "shop", "--set", "web.envSecret=,migration.schema=2").exits(1, "--rerun-hooks")
			require.Equal(t, hold, w.status().Hold.ID)
			w.belay("fix", "shop", "--set", "web.envSecret=,migration.schema=2", choice).exits(0, "revision 2")
			require.Equal(t, migrations, w.ran("migrations"))
		})
	}
}

func TestAHookThatHoldsDataIsKeptUnlessItsPolicySaysOtherwise(t *testing.T) {
	w := newWorld(t)
	const annotations, claim = `annotations: {helm.sh/hook: "pre-install,pre-upgrade"`, "v1/PersistentVolumeClaim/data"
	source := func(policy string) string {
		definition := strings.Replace(crd(anySchema), "metadata: {", "metadata: {"+annotations+"}, ", 1)
		data := strings.Replace(volumeClaim("data"), "metadata: {", "metadata: {"+annotations+policy+"}, ", 1)
		return w.yaml(configMap("a"), definition, data)
	}
	w.deploy(source("")).exits(0)
	first := w.get(claim).GetUID()
	w.deploy(source("")).exits(0)
	require.Equal(t, first, w.get(claim).GetUID())
	w.deploy(source(", helm.sh/hook-delete-policy: before-hook-creation")).exits(3, "deletes it, with its data")
	require.Equal(t, first, w.get(claim).GetUID())
	w.belay("approve", "shop").exits(0)
	require.NotEqual(t, first, w.get(claim).GetUID())
}
