package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// switchFile is a file in the cluster's folder that this world's pods can look for.
func (w world) switchFile(name string) string { return filepath.Join(lab.Dir, w.namespace+"."+name) }

// crashingOnRequest is a Deployment that runs well until crash is called, and keeps crashing from then on.
func (w world) crashingOnRequest() (document string, crash func()) {
	script := "for i in $(seq 3000); do test -e " + w.switchFile("crash") + " && break; sleep 0.2; done; " +
		"echo out of connections; exit 1"
	return deployment("web", runs(script)), func() { w.write(w.switchFile("crash"), "") }
}

func TestAChartsTestsAreStepsAndGoIntoHelmsRecord(t *testing.T) {
	w := newWorld(t)
	script := "echo x >> " + w.switchFile(
		"tests",
	) + "; test {{ .Values.answer }} = 42 || { echo wrong answer; exit 1; }"
	test := "{apiVersion: v1, kind: Pod, metadata: {name: smoke, annotations: {helm.sh/hook: test}}, " +
		"spec: {restartPolicy: Never, containers: [{name: app, " + runs(script) + "}]}}"
	chart := w.objects(deployment("web", "image: 'app:{{ .Values.tag }}'"), test)
	w.deploy(chart, "--set", "tag=1,answer=1").exits(0)
	require.Zero(t, w.ran("tests"))

	w.deploy(chart, "--set", "tag=2,answer=1", "--test").exits(3, "test Pod/smoke", "│ wrong answer")
	w.helm("status", "shop").exits(0, "STATUS: failed", "TEST SUITE:     smoke", "Phase:          Failed")
	w.elsewhere().belay("retry", "shop").exits(3, "wrong answer")
	w.belay("fix", "shop", "--set", "answer=42").exits(0)
	require.Equal(t, 3, w.ran("tests"))
	w.helm("status", "shop").exits(0, "STATUS: deployed", "Phase:          Succeeded")

	w.deploy(chart, "--set", "tag=3,answer=2", "--test").exits(3)
	w.belay("skip", "shop").exits(0, "Pod/smoke", "skipped")
	w.deploy(w.objects(configMap("a")), "--test").exits(0, "nothing was tested")
}

func TestWhatATestDoesToTheReleaseCounts(t *testing.T) {
	w := newWorld(t)
	app, _ := w.crashingOnRequest()
	test := job("smoke", "helm.sh/hook: test", "", "Never", "touch "+w.switchFile("crash")+"; sleep 2")
	w.deploy(w.objects(app, test), "--test").exits(3, "recheck", "│ out of connections")
}

func TestASoakDoesNotPassWithNoPodsToShow(t *testing.T) {
	w := newWorld(t)
	run := w.deploy(w.yaml(workload("Deployment", "web", "replicas: 1", "image: app")), "--soak=1h").says("of 1h")
	w.patch(web, "kubectl-scale", `{"spec": {"replicas": 0}}`)
	run.exits(3, "scaled to zero")
}

func TestASoakThatMayNotReadPodsStillSeesACrash(t *testing.T) {
	w := newWorld(t)
	app, crash := w.crashingOnRequest()
	limited := w.as(`[{apiGroups: ["", apps], resources: [secrets, deployments, replicasets], verbs: ["*"]}]`)
	limited.deploy(w.yaml(app), "--soak=1s").exits(0, "a quick restart may have gone unseen")
	run := limited.deploy(w.yaml(app), "--soak=1h", "--grace=1h").says("of 1h")
	crash()
	run.exits(3, "no longer ready")
}

func TestAFleetStopsWhenItsCanaryIsRolledBackBetweenWaves(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.chart(configMap("a")), "rollout: {soak: 8s, maxHeld: 3}", "", "")
	run := f.do("apply").says("soak")
	f.member(1).helm("rollback", "shop", "1").exits(0)
	run.exits(3, "did not pass the soak", "outside the fleet")
	require.Nil(t, f.member(2).get("v1/ConfigMap/a"))
}

func TestACrashInTheSoakPausesAndNothingIsRolledBack(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.yaml(deployment("web", "image: app")), "--soak=1s").exits(0, "steady for 1s")
	app, crash := w.crashingOnRequest()
	run := w.deploy(w.yaml(app), "--soak=1h").says("of 1h")
	crash()
	run.exits(3, "soak", "Deployment/web", "│ out of connections")
	require.Equal(t, "lab/sh", w.webImage())
	require.Equal(t, []string{"deployed", "failed"}, w.helmHistory())

	w.belay("retry", "shop").exits(3, "crashed")
	w.belay("rollback", "shop", "--yes").exits(0)
	require.Equal(t, "app", w.webImage())
}

func TestASoakSurvivesAKillAndSeesWhatHappenedMeanwhile(t *testing.T) {
	w := newWorld(t).elsewhere()
	once := w.switchFile("once")
	script := "for i in $(seq 3000); do rm " + once + " 2>/dev/null && exit 1; sleep 0.2; done"
	run := w.deploy(w.yaml(deployment("web", runs(script))), "--soak=5m").says("of 5m")
	w.until(func() bool { return !strings.Contains(w.belay("status", "shop").exits(0).said(), " 0s of 5m") })
	w.killEngine()
	run.exits(1)
	w.write(once, "")
	w.until(func() bool {
		_, err := os.Stat(once)
		return err != nil
	})
	w.belay("retry", "shop").exits(3, "a container has ended since it was ready")
	w.belay("fix", "shop", "--soak=1s").exits(0, "steady for 1s")
}

func TestLostReadinessPausesASoakAndASkipIsNamed(t *testing.T) {
	w := newWorld(t)
	app := deployment("web", probedBy("test ! -e "+w.switchFile("ill")+" || { echo db unreachable; exit 1; }"))
	run := w.deploy(w.yaml(app), "--soak=1h").says("of 1h")
	w.write(w.switchFile("ill"), "")
	run.exits(3, "lost its readiness")
	require.NoError(t, os.Remove(w.switchFile("ill")))
	w.belay("skip", "shop").exits(0, "the soak was skipped")
}

func TestAFleetStopsWhenItsCanaryCrashesBetweenWaves(t *testing.T) {
	w := newWorld(t)
	script := "for i in $(seq 3000); do rm $LAB/{{ .Release.Namespace }}.once 2>/dev/null && exit 1; sleep 0.2; done"
	f := w.fleet(w.chart(deployment("web", runs(script))), "rollout: {soak: 1h, maxHeld: 3}", "", "")
	run := f.do("apply").says("soak")
	f.write(f.member(1).switchFile("once"), "")
	run.exits(3, "did not pass the soak", "a container has ended since it was ready", "1 on hold")
	require.Equal(t, "SN", f.phases())

	f.edit("soak: 1h", "soak: 1s")
	f.do("apply").exits(3, "did not pass the soak")
	f.until(func() bool { return f.member(1).status().Now[0].Ready })
	f.do("retry").exits(0, "2 succeeded")
}
