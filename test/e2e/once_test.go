package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

const preHook = "helm.sh/hook: 'pre-install,pre-upgrade'"

// tagged is a chart whose migration has the image tag in its name. The tag "missing" holds the run at its wait.
func (w world) tagged() string {
	hook := job(`"migrate-{{ .Values.tag }}"`, preHook, "backoffLimit: 0", "Never", count+"; {{ .Values.script }}")
	return w.chart(hook + "\n---\n" + deployment("web", `image: "app:{{ .Values.tag }}"`))
}

// withRevocableCredentials returns a world whose credentials the cluster refuses while the flag is set.
func (w world) withRevocableCredentials() (world, *atomic.Bool) {
	revoked := &atomic.Bool{}
	return w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if revoked.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		cluster.ServeHTTP(w, briefly(r))
	}), revoked
}

func TestD1AFixLeavesARunningHookAlone(t *testing.T) {
	w, revoked := newWorld(t).withRevocableCredentials()
	gate, open := w.gated()
	run := w.deploy(shop, gate)
	w.awaitMigrations(1)
	first := w.get(migrate).GetUID()
	revoked.Store(true)
	run.exits(3, "may have expired")
	revoked.Store(false)

	w.until(func() bool { return w.status().Phase == release.Paused })
	w.belay("fix", "shop", "--set", "migration.schema=2").exits(1, "--rerun-hooks", "--keep-hooks")
	run = w.belay("fix", "shop", "--set", "migration.schema=2", "--keep-hooks").says("Job/migrate")
	require.Equal(t, first, w.get(migrate).GetUID())
	open()
	run.exits(0)
	require.Equal(t, 1, w.ran("migrations"))
}

func TestD1ARunningHookIsReplacedOnRequest(t *testing.T) {
	w := newWorld(t)
	chart := w.tagged()
	run := w.deploy(chart, "--set", "tag=1,script=sleep 200")
	w.awaitMigrations(1)
	w.belay("pause", "shop").exits(0)
	run.exits(3)
	w.belay("fix", "shop", "--set", "tag=2,script=true", "--rerun-hooks").exits(0)
	require.Nil(t, w.get(migrate+"-1"), "the two must not run side by side")
	require.Equal(t, 2, w.ran("migrations"))
}

func TestD1AHookThatCannotStartIsFixedWithNoChoice(t *testing.T) {
	w := newWorld(t)
	hook := job("migrate", preHook, "", "Never", count)
	chart := w.chart(strings.Replace(hook, "lab/sh", `"lab/sh:{{ .Values.tag }}"`, 1))
	w.deploy(chart, "--set", "tag=missing").exits(3, "was not found")
	w.belay("fix", "shop", "--set", "tag=1").exits(0)
	require.Equal(t, 1, w.ran("migrations"))
}

func TestD1AHookThatStartsAfterTheFixIsNotReplaced(t *testing.T) {
	w := newWorld(t)
	needs := "env: [{name: A, valueFrom: {secretKeyRef: {name: '{{ .Values.secret }}', key: token}}}], image:"
	chart := w.chart(strings.Replace(job("migrate", preHook, "", "Never", count), "image:", needs, 1))
	w.deploy(chart, "--set", "secret=late", "--require-approval").exits(3)
	w.belay("approve", "shop").exits(3, `secret "late" not found`)
	w.belay("fix", "shop", "--set", "secret=other").exits(3, "awaiting approval")
	w.createLateSecret()
	w.awaitMigrations(1)
	w.belay("approve", "shop").exits(3, "has started since")
	w.belay("retry", "shop").exits(0)
	require.Equal(t, 1, w.ran("migrations"))
}

func TestD2OnlyAPersonsWordRunsAHookOfUnknownOutcomeAgain(t *testing.T) {
	w := newWorld(t)
	gate, open := w.gated()
	run := w.deploy(shop, gate)
	w.awaitMigrations(1)
	w.delete(migrate)
	run.exits(3, "outcome unknown")
	open()
	w.belay("fix", "shop", "--set", "web.replicas=1", "--keep-hooks").exits(3, "outcome unknown")
	w.belay("fix", "shop", "--set", "web.replicas=3").exits(3, "outcome unknown")
	w.belay("fix", "shop", "--set", "migration.schema=2").exits(1, "--rerun-hooks")
	require.Equal(t, 1, w.ran("migrations"))
	w.belay("fix", "shop", "--set", "web.replicas=1", "--rerun-hooks").exits(0)
	require.Equal(t, 2, w.ran("migrations"))
}

func TestD2AFixDoesNotBringASkippedHookBack(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.tagged(), "--set", "tag=missing,script=exit 1").exits(3, "Job failed")
	w.belay("skip", "shop").exits(3, "was not found")
	w.belay("fix", "shop", "--set", "tag=2").exits(1, "--rerun-hooks")
	w.belay("fix", "shop", "--set", "tag=2", "--keep-hooks").exits(0, "Skipped", "Job/migrate-2")
	require.Equal(t, 1, w.ran("migrations"))
}

func TestD3AHookKeepsItsIdentityWhenAFixRenamesIt(t *testing.T) {
	t.Parallel()
	for choice, migrations := range map[string]int{"--keep-hooks": 1, "--rerun-hooks": 2} {
		t.Run(choice, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(w.tagged(), "--set", "tag=missing,script=true").exits(3)
			w.belay("fix", "shop", "--set", "tag=2").exits(1, "Job/migrate-missing", "--rerun-hooks")
			w.belay("fix", "shop", "--set", "tag=2", choice).exits(0)
			require.Equal(t, migrations, w.ran("migrations"))
		})
	}
}

func TestD3AHookThatOneFixDropsAndAnotherRenamesIsStillTheSame(t *testing.T) {
	w := newWorld(t)
	broken := deployment("web", "image: app:missing")
	w.deploy(w.yaml(job("migrate-1", preHook, "", "Never", count), broken)).exits(3)
	w.belay("fix", "shop", w.yaml(broken)).exits(3)
	mended := w.yaml(job("migrate-2", preHook, "", "Never", count), deployment("web", "image: app:1"))
	w.belay("fix", "shop", mended).exits(1, "--rerun-hooks")
	w.belay("fix", "shop", mended, "--keep-hooks").exits(0)
	require.Equal(t, 1, w.ran("migrations"))
}

func TestAFleetsNewFileWaitsForARunningHook(t *testing.T) {
	w := newWorld(t)
	gate := "until test -e $LAB/NS.gate; do sleep 0.1; done"
	f := w.fleet(shop, `values: {migration: {script: "`+gate+`"}}`, "")
	f.do("apply", "--timeout=3s").exits(3)
	first := f.member(1).get(migrate).GetUID()

	f = w.fleet(shop, "values: {migration: {schema: 2}}", "")
	applying := f.do("apply", "--timeout=2m")
	w.until(func() bool { return f.member(1).status().Phase == release.Retrying })
	require.Equal(t, first, f.member(1).get(migrate).GetUID())
	_, open := w.gated()
	open()
	applying.exits(0)
	require.Equal(t, 2, f.member(1).ran("migrations"))
}

func TestD10ASuspendedHookHasNotRun(t *testing.T) {
	w := newWorld(t)
	source := w.yaml(configMap("a"), job("migrate", preHook, "suspend: true", "Never", count))
	w.deploy(source, "--timeout=3s").exits(3, "suspended")
	require.Nil(t, w.get("v1/ConfigMap/a"))
	w.apply("{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {suspend: false}}")
	w.belay("retry", "shop", "--timeout=2m").exits(0)
	require.Equal(t, 1, w.ran("migrations"))
}

func TestAnEarlierReplaceObjectDoesNotDeleteASkippedHook(t *testing.T) {
	w := newWorld(t)
	hook := job("migrate", "helm.sh/hook: 'pre-install,post-install'", "", "Never", count+"; sleep 200")
	w.deploy(w.yaml(configMap("a"), hook), "--timeout=2s").exits(3)
	w.awaitMigrations(1)
	w.belay("retry", "shop", "--replace-object", "Job/migrate").exits(3)
	w.awaitMigrations(2)
	second := w.get(migrate).GetUID()
	w.belay("skip", "shop").exits(3, "is deleted only if you ask")
	require.Equal(t, second, w.get(migrate).GetUID())
}

func TestKeepHooksTakesBackARerunThatHasNotBegun(t *testing.T) {
	w := newWorld(t)
	chart := w.heldAfterTheWait(configMap("a"), job("migrate", preHook, "", "Never", count+" # {{ .Values.schema }}"))
	w.deploy(chart, "--set", "schema=1,code=1", "--require-approval").exits(3)
	w.belay("approve", "shop").exits(3, "Job failed")
	w.belay("fix", "shop", "--set", "schema=2,code=0", "--rerun-hooks").exits(3, "needs approval")
	w.belay("fix", "shop", "--set", "schema=1", "--keep-hooks").exits(3, "needs approval")
	w.belay("approve", "shop").exits(0)
	require.Equal(t, 1, w.ran("migrations"))
}

func TestHooksThatAreNamedByTheirPlaceInAListRunOnceEach(t *testing.T) {
	w := newWorld(t)
	each := job(`"migrate-{{ $i }}"`, preHook, "", "Never", "echo >>$LAB/NS.{{ $step }}")
	chart := w.heldAfterTheWait(configMap("a"), "{{ range $i, $step := .Values.steps }}\n---\n"+each+"\n{{ end }}")
	w.deploy(chart, "--set", "steps={a,b},code=1").exits(3, "Job failed")
	w.belay("fix", "shop", "--set", "steps={new,a,b},code=0", "--keep-hooks").exits(0)
	require.Equal(t, []int{1, 1, 1}, []int{w.ran("new"), w.ran("a"), w.ran("b")})
}

func TestAnAbortedRunsMigrationIsWaitedForUnderAnotherName(t *testing.T) {
	w := newWorld(t)
	chart := w.tagged()
	run := w.deploy(chart, "--set", "tag=1,script=sleep 200")
	w.awaitMigrations(1)
	w.belay("abort", "shop").exits(0)
	run.exits(4)
	w.deploy(chart, "--set", "tag=2,script=true", "--timeout=2s").
		exits(3, "Job/migrate-1", "earlier run", "delete it with kubectl")
	require.Equal(t, 1, w.ran("migrations"))
	w.delete(migrate + "-1")
	w.belay("retry", "shop", "--timeout=2m").exits(0)
	require.Equal(t, 2, w.ran("migrations"))
}

func TestAnEarlierHookThatFailsWhileItIsAwaitedIsKeptAsItsPolicySays(t *testing.T) {
	w := newWorld(t)
	const annotations = "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded"
	const script = "for i in $(seq 1200); do test -e $LAB/NS.gate && exit 1; sleep 0.1; done"
	hook := job("migrate", annotations, "backoffLimit: 0", "Never", script)
	w.apply(hook)
	earlier := w.get(migrate).GetUID()
	installing := w.deploy(w.yaml(hook, configMap("settings"))).says("waiting for an earlier run's hook")
	_, open := w.gated()
	open()
	installing.exits(3, "does not allow replacing it")
	require.Equal(t, earlier, w.get(migrate).GetUID())
}
