package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/release"
)

func TestAStatusThatNothingHasRewrittenIsUnchecked(t *testing.T) {
	w := newWorld(t)
	queue := w.define(w.namespace+".example.com", "Queue")
	const ready = `conditions: [{type: Ready, status: "True"}]`
	installed := w.deploy(w.yaml(queue.with("spec: {size: 1}")))
	queue.reports(1, ready)
	installed.exits(0)

	rewritten := w.deploy(w.yaml(queue.with("spec: {size: 2}")))
	queue.reports(2, ready+", size: 2")
	rewritten.exits(0)
	require.Empty(t, w.status().Unchecked)

	announce := job("announce", "helm.sh/hook: post-upgrade", "", "Never", "true")
	w.deploy(w.yaml(queue.with("spec: {size: 3}"), announce), "--require-approval").exits(3)
	w.belay("approve", "shop").exits(0)
	require.Equal(t, []string{"Queue/one"}, w.status().Unchecked)

	w.deploy(w.yaml(queue.with("spec: {size: 3}"))).exits(0)
	require.Equal(t, []string{"Queue/one"}, w.status().Unchecked, "a second run finds it as unanswered as the first")
}

func TestACanaryIsJudgedOnTheNewImage(t *testing.T) {
	w := newWorld(t)
	canary := w.define("flagger.app", "Canary")
	source := func(image string) string {
		return w.yaml(deployment("web", "image: "+image),
			canary.with("spec: {targetRef: {kind: Deployment, name: web}}"))
	}
	installed := w.deploy(source("app:1"))
	canary.reports(1, "phase: Succeeded, lastAppliedSpec: one")
	installed.exits(0)

	w.deploy(source("app:2"), "--timeout=3s").exits(3, "Flagger has not noticed the change to Deployment/web")
	canary.reports(1, "phase: Succeeded, lastAppliedSpec: two")
	w.belay("retry", "shop", "--timeout=1m").exits(0)
	w.deploy(source("app:2")).exits(0)
}

func TestAnUnchangedReleaseThatIsBrokenIsNoSuccess(t *testing.T) {
	w := newWorld(t)
	document, crash := w.crashingOnRequest()
	source := w.yaml(document)
	w.deploy(source).exits(0)
	w.deploy(source, "--skip-unchanged").exits(0, "is unchanged")
	crash()
	w.until(func() bool { return !w.status().Now[0].Ready })
	w.deploy(source, "--skip-unchanged").exits(1, "is not ready", "crashed", "out of connections")
	require.Equal(t, []string{"deployed"}, w.helmHistory())
}

func TestTheReleaseMustStillBeThereAndReadyAfterItsPostHooks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		harm func(w world, crash func())
		says string
	}{
		"a workload is deleted":  {func(w world, _ func()) { w.delete("apps/v1/Deployment/web") }, "it was deleted"},
		"a ConfigMap is deleted": {func(w world, _ func()) { w.delete("v1/ConfigMap/a") }, "it was deleted"},
		"a workload crashes": {func(w world, crash func()) {
			crash()
			w.until(func() bool {
				return manifest.Map(w.get("apps/v1/Deployment/web").Object, "status")["readyReplicas"] == nil
			})
		}, "out of connections"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			web, crash := w.crashingOnRequest()
			gate, open := w.gated()
			hook := job("announce", "helm.sh/hook: post-install", "", "Never", count+"; "+scriptOf(gate))
			run := w.deploy(w.yaml(web, configMap("a"), hook))
			w.awaitMigrations(1)
			c.harm(w, crash)
			open()
			run.exits(3, c.says)

			require.NoError(t, os.RemoveAll(w.switchFile("crash")))
			w.belay("retry", "shop", "--grace=1m").exits(0)
			require.Equal(t, 1, w.ran("migrations"))
		})
	}
}

func TestAPartialAnswerIsNoPass(t *testing.T) {
	t.Parallel()
	for fields, code := range map[string]int{
		`"warnings": ["store-1 is down"]`:                            3,
		`"isPartial": true`:                                          3,
		`"warnings": ["PromQL info: metric might not be a counter"]`: 0,
	} {
		t.Run(fields, func(t *testing.T) {
			w := newWorld(t)
			server := w.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `{"status": "success", %s, "data": {"resultType": "scalar", "result": [1, "0"]}}`,
					fields)
			}))
			checks := w.checksFile(errorCheck("url: '" + server.URL + "'"))
			said := w.deploy(w.yaml(configMap("a")), "--soak=1s", "--checks", checks, "--timeout=5s").exits(code).said()
			require.Equal(t, code == 3, strings.Contains(said, "may be partial"))
		})
	}
}

func TestAListSaysWhatIsLiveAndWhatNeedsAPerson(t *testing.T) {
	w := newWorld(t)
	row := func() release.Revision { return decode[[]release.Revision](w.belay("list", "-o", "json").exits(0))[0] }
	held := func(args ...string) []release.Revision {
		return decode[[]release.Revision](w.belay(append(args, "--held", "-o", "json")...).exits(0))
	}
	w.installShop()
	w.deploy(shop, "--require-approval").exits(3)
	w.belay("abort", "shop").exits(0)
	require.Equal(t, []any{1, release.Succeeded, "1"}, []any{row().Revision, row().Phase, row().Live})
	require.Empty(t, held("list"))

	w.deploy(shop, "--set", "web.image=lab/web:missing").exits(3)
	w.belay("abort", "shop").exits(0)
	require.Equal(t, "1, parts of 2", row().Live)
	require.Contains(t, held("list")[0].Attention, "lab/web:missing")

	w.deploy(shop, "--set", "migration.script=exit 1").exits(3)
	w.belay("skip", "shop").exits(0)
	w.belay("list", "--held").exits(0, "Succeeded (in part)", "skipped: Job/migrate")

	f := w.fleet(w.versioned(), "values: {version: a}\nrollout: {approveWaves: true}", "", "")
	f.do("apply").exits(3)
	atGate := held("list", "-n", f.member(1).namespace)
	require.Len(t, atGate, 1)
	require.Equal(t, []any{w.namespace, release.AwaitingApproval}, []any{atGate[0].Fleet, atGate[0].Phase})
}

func TestAWorkloadThatItsAutoscalerTakesToZeroPassesTheRecheck(t *testing.T) {
	w := newWorld(t)
	scaler := w.define(w.namespace+".example.com", "ScaledObject").with("spec: {scaleTargetRef: {name: web}}")
	scaler = strings.Replace(scaler, "metadata: {", `metadata: {annotations: {belay.dev/wait: "false"}, `, 1)
	gate, open := w.gated()
	hook := job("announce", "helm.sh/hook: post-install", "", "Never", scriptOf(gate))
	app := strings.Replace(deployment("web", "image: app:1"), "selector:", "replicas: 1, selector:", 1)
	run := w.deploy(w.yaml(app, scaler, hook)).says("Job/announce")
	w.scale("keda", 0)
	open()
	run.exits(0, "recheck")
}
