package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/release"
)

// The tests play the operators, by writing what those write.

// custom is one resource, named "one", of a kind that a test has defined.
type custom struct {
	world
	apiVersion, kind string
}

// define makes a CRD with a status. Only one test may use a real operator's kind.
func (w world) define(group, kind string) custom {
	const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[3]s.%[1]s, annotations: {api-approved.kubernetes.io: "unapproved, for a test"}},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]s},
    versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, %[4]s}]}}`
	w.apply(fmt.Sprintf(definition, group, kind, strings.ToLower(kind)+"s", anySchema))
	c := custom{world: w, apiVersion: group + "/v1", kind: kind}
	w.client(w.ref(c.path()))
	return c
}

func (c custom) path() string { return c.apiVersion + "/" + c.kind + "/one" }

func (c custom) with(fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: one}, %s}", c.apiVersion, c.kind, fields)
}

// reports writes the status, once the resource is at that generation.
func (c custom) reports(generation int64, status string) {
	c.t.Helper()
	c.until(func() bool { return c.get(c.path()) != nil && c.get(c.path()).GetGeneration() == generation })
	c.applyAs("operator", "status", c.with("status: {"+status+"}"))
}

// owning makes a workload the resource's own.
func (c custom) owning(document string) string {
	const owner = "metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: one, uid: %s}], "
	return strings.Replace(
		document,
		"metadata: {",
		fmt.Sprintf(owner, c.apiVersion, c.kind, c.get(c.path()).GetUID()),
		1,
	)
}

func TestV1AnArgoRolloutIsJudgedByItsPhaseAndExplainedByItsPods(t *testing.T) {
	w := newWorld(t)
	rollout := w.define("argoproj.io", "Rollout")
	run := w.deploy(w.yaml(rollout.with("spec: {replicas: 1}")))
	rollout.reports(1, `observedGeneration: "1", phase: Healthy`)
	run.exits(0, "1 object ready")

	run = w.deploy(w.yaml(rollout.with("spec: {replicas: 2}")), "--max-attempts=50").says("has not seen the change")
	w.apply(rollout.owning(deployment("canary", runs("echo no such table; exit 1"))))
	run.says("crashed with exit code 1")
	rollout.reports(2, `observedGeneration: "2", phase: Degraded, message: "the analysis has failed"`)
	run.exits(3, "Rollout/one", "the analysis has failed", "crashed with exit code 1", "│ no such table")
	require.NotEmpty(t, w.status().Events)
}

func TestV2AStatusThatNothingWritesHoldsNoRun(t *testing.T) {
	w := newWorld(t)
	route := w.define("networking.istio.io", "VirtualService")
	unknown := w.define("NS.test", "Gadget")
	w.deploy(w.yaml(route.with("spec: {a: 1}"), unknown.with("spec: {a: 1}"))).exits(0, "1 object ready, 1 unchecked")
	require.Equal(t, []string{"Gadget/one"}, w.status().Unchecked)
}

func TestV3AGatewayThatIsNotProgrammedPauses(t *testing.T) {
	w := newWorld(t)
	gateway := w.define("gateway.networking.k8s.io", "Gateway")
	run := w.deploy(w.yaml(gateway.with("spec: {a: 1}")), "--timeout=5s")
	const conditions = `conditions: [{type: Accepted, status: "True"}, {type: Programmed, status: "%s", message: %s}]`
	gateway.reports(1, fmt.Sprintf(conditions, "False", "no address is free"))
	run.exits(3, "Gateway/one", "Programmed is False: no address is free")
	gateway.reports(1, fmt.Sprintf(conditions, "True", "done"))
	w.belay("retry", "shop").exits(0)
}

func TestAStatusThatCannotBeReadIsNamedUntilARuleReadsIt(t *testing.T) {
	w := newWorld(t)
	gadget := w.define("NS.test", "Gadget")
	source := w.yaml(gadget.with("spec: {size: 1}"))
	run := w.deploy(source)
	gadget.reports(1, "colour: mauve")
	run.exits(0, "Unchecked", "Gadget/one", "--readiness")
	require.Equal(t, []release.Standing{{Object: "Gadget/one", Unchecked: true, Detail: "its status cannot be judged"}},
		w.status().Now)

	rule := func(fields string) string {
		return w.files("rules.yaml", "- apiVersion: NS.test/v1\n  kind: Gadget\n  "+fields) + "/rules.yaml"
	}
	w.deploy(source, "--readiness", rule("current: status.colour ==")).exits(1, "rules.yaml, line 3", "current")
	const strict = "current: status.later.colour == 'teal'\n  failed: status.colour == 'mauve'\n  " +
		`message: "'it is ' + status.colour"`
	w.deploy(source, "--readiness", rule(strict)).exits(3, "Gadget/one", "it is mauve")
	w.belay("fix", "shop", "--readiness", rule("current: status.colour == 'mauve'")).exits(0, "1 object ready")
	require.Empty(t, w.status().Unchecked)
	require.Empty(t, w.status().Warnings)

	misspelt := w.files("rules.yaml", "- {apiVersion: NS.test/v1, kind: Gadgets, current: 'true'}") + "/rules.yaml"
	w.belay("plan", "shop", source, "--readiness", misspelt).
		exits(0, "no object for these readiness rules", `"Gadgets"`)
}

func TestV4ADaemonSetThatReturnsToAnEarlierTemplateIsReady(t *testing.T) {
	w := newWorld(t)
	const surges = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
	chart := w.chart(workload("DaemonSet", "agent", surges, "image: '{{ .Values.image }}'"))
	w.deploy(chart, "--set", "image=app").exits(0)
	w.deploy(chart, "--set", "image=app:missing").exits(3, "was not found")
	w.belay("rollback", "shop", "--yes", "--timeout=1m").exits(0)
}

func TestV5CrashesFromBeforeTheRunDoNotCount(t *testing.T) {
	w := newWorld(t)
	const mode = ", env: [{name: MODE, valueFrom: {configMapKeyRef: {name: mode, key: a}}}]"
	chart := w.objects(
		strings.Replace(configMap("mode"), "a: b", "a: '{{ .Values.mode }}'", 1),
		deployment("web", runs(`test $MODE = good && sleep 600`)+mode))
	w.deploy(chart, "--set", "mode=bad", "--max-attempts=3").exits(3, "crashed")
	w.belay("abort", "shop").exits(0)
	w.deploy(chart, "--set", "mode=good").exits(0)
}

func TestV6ASidecarIsNotBlamedForItsJobsFailure(t *testing.T) {
	w := newWorld(t)
	sidecar := func(script string) string {
		return "initContainers: [{name: proxy, restartPolicy: Always, " + runs(script) + "}]"
	}
	failing := job("migrate", "", "backoffLimit: 0", "Never", "sleep 1; echo no such column; exit 7")
	said := w.deploy(w.yaml(withPodField(failing, sidecar("sleep 600")))).
		exits(3, `container "app"`, "exit code 7", "│ no such column").said()
	require.NotContains(t, said, `"proxy"`)

	serving := withPodField(deployment("web", "image: app"), sidecar("echo no certificate; exit 1"))
	// With no time to settle, a container is ready for the instant that it runs.
	w.belay("fix", "shop", w.yaml(serving), "--settle=10s").exits(3, `container "proxy" crashed`, "│ no certificate")
}

func TestV7APodThatNeverEndsSaysWhatIsAwaited(t *testing.T) {
	w := newWorld(t)
	pod := "{apiVersion: v1, kind: Pod, metadata: {name: tool}, " +
		"spec: {restartPolicy: Never, containers: [{name: app, " + runs("sleep 60") + "}]}}"
	w.deploy(w.yaml(pod), "--timeout=4s").exits(3, "waited for until it ends", "belay.dev/wait")
	w.delete("v1/Pod/tool")
}

func TestV8TheErrorAboveALongTraceIsKept(t *testing.T) {
	w := newWorld(t)
	const script = `echo 'panic: no such table'; for i in $(seq 200); do echo "  at frame $i"; done; exit 2`
	w.deploy(w.yaml(deployment("web", runs(script)))).exits(3, "panic: no such table", "at frame 200")
}

func TestV9ALivenessProbeGetsItsChanceToFail(t *testing.T) {
	w := newWorld(t)
	probed := func(script string) string {
		const probe = ", livenessProbe: {periodSeconds: 1, failureThreshold: 2, exec: {command: [sh, -c, %q]}}"
		return w.yaml(deployment("web", runs("sleep 600")+fmt.Sprintf(probe, script)))
	}
	w.deploy(probed("echo it hangs; exit 1")).exits(3, "Liveness probe failed: it hangs")
	require.Equal(t, "LivenessProbeFailed", w.status().Cause.Reason)
	w.belay("fix", "shop", probed("true")).exits(0)
}

func TestV10AStatusSaysHowADeployedReleaseStandsNow(t *testing.T) {
	w := newWorld(t)
	app, crash := w.crashingOnRequest()
	w.deploy(w.yaml(app)).exits(0)
	w.belay("status", "shop").exits(0, "1 of 1 object ready")
	crash()
	w.until(func() bool { return !w.status().Now[0].Ready })
	w.belay("status", "shop").exits(0, "is deployed", "Deployment/web is not ready", "crashed with exit code 1")
}

func TestAnOperatorsErrorIsShownThoughItsGenerationIsBehindAndMayPass(t *testing.T) {
	w := newWorld(t)
	database := w.define("postgresql.cnpg.io", "Database")
	run := w.belay("install", "shop", w.yaml(database.with("spec: {owner: a}")))
	database.reports(1, "applied: false, message: the cluster is starting")
	run.says("Retrying").says("the cluster is starting")
	database.reports(1, "applied: true, observedGeneration: 1")
	run.exits(0)

	run = w.deploy(w.yaml(database.with("spec: {owner: b}")), "--timeout=10s")
	database.reports(2, "applied: false, observedGeneration: 1, message: no such role")
	run.exits(3, "Database/one", "no such role")
}

func TestAResourceThatSaysReadyIsJudgedByItsWorkloadsNewPods(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct{ kind, container, shown string }{
		"old pods still serve": {"Deployment", "image: app:missing", `"app:missing" was not found`},
		"the only pod is new":  {"StatefulSet", "image: app:missing", `"app:missing" was not found`},
		"it is ready a moment": {"Deployment", runs("sleep 1; echo boom; exit 1"), "│ boom"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			gadget := w.define("NS.test", "Gadget")
			run := w.deploy(w.yaml(gadget.with("spec: {image: a}")))
			gadget.reports(1, "observedGeneration: 1, ready: true")
			run.exits(0)
			w.apply(gadget.owning(workload(row.kind, "web", "", "image: app")))
			w.until(func() bool {
				return manifest.Map(w.get("apps/v1/"+row.kind+"/web").Object, "status")["readyReplicas"] != nil
			})

			run = w.deploy(w.yaml(gadget.with("spec: {image: b}")), "--settle=2s").says("has not seen the change")
			w.apply(gadget.owning(workload(row.kind, "web", "", row.container)))
			gadget.reports(2, "observedGeneration: 2, ready: true")
			run.exits(3, "Gadget/one", row.shown)
		})
	}
}

func TestAResourceMustStayReadyAndTheResultNamesWorkloadsThatWereNotChecked(t *testing.T) {
	w := newWorld(t)
	gadget := w.define("NS.test", "Gadget")
	few := w.as(`[{apiGroups: ["", NS.test], resources: [secrets, gadgets], verbs: ["*"]}]`)
	run := few.deploy(w.yaml(gadget.with("spec: {image: a}")), "--settle=1m")
	gadget.reports(1, "ready: true")
	run.says("for the settle time")
	gadget.reports(1, "phase: Failed, message: no such bucket")
	run.exits(3, "no such bucket")
	gadget.reports(1, "ready: true")
	few.belay("fix", "shop", w.yaml(gadget.with("spec: {image: a}")), "--settle=0s").
		exits(0, "may not list Deployments")
}
