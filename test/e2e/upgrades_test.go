package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
)

// These are changes that Helm deploys, and that one way of applying alone gets wrong.

// afterEachTool runs a test on a release that Helm 3, Helm 4 or Belay installs.
func afterEachTool(t *testing.T, test func(w world, install func(chart string, args ...string))) {
	t.Parallel()
	for _, by := range tools {
		t.Run(string(by), func(t *testing.T) {
			w := newWorld(t)
			test(w, func(chart string, args ...string) {
				w.run(by, append([]string{"install", "shop", chart}, args...)...).exits(0)
			})
		})
	}
}

// idle is a Deployment with no pods.
func idle(spec, container string) string {
	return workload("Deployment", "web", "replicas: 0, "+spec, "image: app, "+container)
}

func service(spec string) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, " + spec + "}}"
}

func (w world) objects(documents ...string) string {
	return w.chart(strings.Join(documents, "\n---\n"))
}

func TestP1P2P3OneOfsAreSwitchedAndThePlanShowsWhatGoes(t *testing.T) {
	afterEachTool(t, func(w world, install func(string, ...string)) {
		const secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {kept: first-value, %s}}"
		install(w.objects(
			idle("", "env: [{name: P, value: plain}], livenessProbe: {httpGet: {path: /alive, port: 80}}"),
			service("type: NodePort, ports: [{name: udp, port: 53, protocol: UDP}]"),
			fmt.Sprintf(secret, "revoked: second-value")))
		changed := w.objects(
			idle(
				"strategy: {type: Recreate}",
				"env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: kept}}}], "+
					"livenessProbe: {tcpSocket: {port: 80}}",
			),
			service("ports: [{name: udp, port: 54, protocol: UDP}, {name: tcp, port: 54}]"),
			fmt.Sprintf(secret, ""))

		plan := w.belay("plan", "shop", changed).exits(0).said()
		for _, removed := range []string{"value: plain", "path: /alive", "maxSurge", "revoked", "nodePort"} {
			require.Regexp(w.t, `(?m)^  -.*`+removed, plan)
		}
		w.deploy(changed).exits(0, "dropped from stringData")
		require.Equal(w.t, map[string]any{"type": "Recreate"}, w.spec(web)["strategy"])
		require.NotContains(w.t, fmt.Sprint(w.spec(web)), "httpGet")
		require.Len(w.t, w.spec("v1/Service/web")["ports"], 2)
		require.Equal(w.t, []string{"kept"}, slices.Collect(maps.Keys(w.data("v1/Secret/db"))))
		w.belay("plan", "shop", changed, "--detailed-exitcode").exits(0)
		w.helm("upgrade", "shop", w.objects(idle("", "env: [{name: P, value: again}]"))).exits(0)
	})
}

func TestAnEditStopsAMergeAsItDoesAnApply(t *testing.T) {
	w := newWorld(t)
	chart := w.chart(workload("Deployment", "web", "replicas: 0", "image: '{{ .Values.image }}'"))
	w.belay("install", "shop", chart, "--set", "image=app:1", "--server-side=false").exits(0)
	require.False(t, w.recorded().ServerSide)
	w.patch(
		web,
		"kubectl-edit",
		`{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "edited"}]}}}}`,
	)
	w.patch(web, "kubectl-label", `{"metadata": {"labels": {"theirs": "x"}}}`)
	w.deploy(chart, "--set", "image=app:2").exits(1, `.containers[name="app"].image is owned by kubectl-edit`)
	w.deploy(chart, "--set", "image=app:2", "--force-conflicts").exits(0)
	require.Equal(t, "app:2", w.webImage())
	require.Equal(t, "x", w.get(web).GetLabels()["theirs"])

	w.deploy(chart, "--set", "image=app:3", "--server-side=true").exits(0)
	require.True(t, w.recorded().ServerSide)
	w.helm("upgrade", "shop", chart, "--set", "image=app:4").exits(0)
}

func TestAnEditIsNotLostWithAFieldThatTheChartDrops(t *testing.T) {
	afterEachTool(t, func(w world, install func(string, ...string)) {
		install(w.objects(idle("", "env: [{name: P, value: plain}]")))
		w.patch(web, "kubectl-set",
			`{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app", `+
				`"env": [{"name": "P", "value": "edited"}]}]}}}}`)
		changed := w.objects(idle("", "env: [{name: P, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"))
		w.deploy(changed).exits(1, `.env[name="P"].value is owned by kubectl-set`)
		w.deploy(changed, "--force-conflicts").exits(0)
		require.NotContains(w.t, fmt.Sprint(w.spec(web)), "edited")
	})
}

func TestP3AKeyThatHelmHasLeftBehindIsRemoved(t *testing.T) {
	t.Parallel()
	for _, helm := range []tool{byHelm3, byHelm4} {
		t.Run(string(helm), func(t *testing.T) {
			w := newWorld(t)
			secret := func(rest string) string {
				return w.objects("{apiVersion: v1, kind: Secret, metadata: {name: db}, " + rest + "}")
			}
			w.run(helm, "install", "shop", secret("stringData: {kept: a, revoked: b, reused: c}")).exits(0)
			w.run(helm, "upgrade", "shop", secret("data: {kept: YQ==}")).exits(0)
			w.patch("v1/Secret/db", "kubectl-edit", `{"data": {"reused": "ZA==", "theirs": "ZA=="}}`)
			w.deploy(secret("data: {kept: YQ==}")).exits(0, "dropped from stringData", "revoked")
			keys := slices.Sorted(maps.Keys(w.data("v1/Secret/db")))
			require.Equal(t, []string{"kept", "reused", "theirs"}, keys)
		})
	}
}

func TestAMergeKeepsOrNamesWhatOthersHaveAdded(t *testing.T) {
	w := newWorld(t)
	const routes = "routes: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], " +
		"items: {type: object, required: [name], properties: {name: {type: string}}}}, " +
		"replicas: {type: object, x-kubernetes-preserve-unknown-fields: true}"
	w.apply(sizedWidgets(routes))
	w.client(w.ref("NS.test/v1/Widget/one"))
	routed := func(name string) string {
		return strings.Replace(widget, "size: 1", "replicas: {min: 1}, routes: [{name: "+name+"}]", 1)
	}
	w.helm3("install", "shop", w.objects(routed("first"), idle("", ""))).exits(0)
	w.applyAs("kubectl", "", strings.Replace(widget, "size: 1", "routes: [{name: theirs}]", 1))
	w.patch(web, "kubectl-edit", `{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3}}}}`)

	changed := w.objects(routed("second"), idle("strategy: {type: Recreate}", ""))
	w.deploy(changed).exits(1, ".spec.strategy.rollingUpdate is owned by kubectl-edit")
	w.deploy(changed, "--force-conflicts").exits(0, "is kept as kubectl has added it")
	require.Equal(t, "[map[name:second] map[name:theirs]]", fmt.Sprint(w.spec("NS.test/v1/Widget/one")["routes"]))
}

func TestAMergeRemovesWhatAFailedRevisionOrAFixHadAdded(t *testing.T) {
	w := newWorld(t)
	chart := w.objects("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {{ toJson .Values.data }} }",
		deployment("web", "image: '{{ .Values.image }}'"))
	w.helm3("install", "shop", chart, "--set", "image=app,data.first=x").exits(0)
	w.deploy(chart, "--set", "image=app:missing,data.failed=x").exits(3)
	w.deploy(chart, "--set", "image=app:missing,data.fixed=x", "--supersede").exits(3)
	w.belay("fix", "shop", "--set-json", `data=null`, "--set", "image=app").exits(0)
	require.Empty(t, w.data("v1/ConfigMap/a"))
}

func TestP4TheCountIsTheChartsOnceNoAutoscalerHasIt(t *testing.T) {
	afterEachTool(t, func(w world, install func(string, ...string)) {
		paused := func(spec string) string { return workload("Deployment", "web", "paused: true, "+spec, "image: app") }
		install(w.objects(paused(""), strings.Replace(autoscaler, "maxReplicas", "minReplicas: 2, maxReplicas", 1)))
		w.until(func() bool { return w.spec(web)["replicas"] == int64(2) }, "for the autoscaler")
		w.deploy(w.objects(paused("replicas: 1"))).exits(0, "HorizontalPodAutoscaler/web: pruned before the apply")
		require.EqualValues(w.t, 1, w.spec(web)["replicas"])

		w.scale("some-tool", 7)
		w.deploy(w.objects(paused("replicas: 3"))).exits(0)
		require.EqualValues(w.t, 3, w.spec(web)["replicas"])
	})
}

func TestP5ABinaryFileArrivesByteForByte(t *testing.T) {
	w := newWorld(t)
	chart := w.chart("{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {key: '{{ b64enc .Values.key }}'}}")
	setFile := func(content string) string { return "--set-file=key=" + w.files("key", content) + "/key" }
	w.deploy(chart, setFile("\xfe\xed\x00\x80"), "--require-approval").exits(3)
	w.belay("fix", "shop", setFile("\xfe\xed\x00\xff")).exits(3)
	w.belay("approve", "shop").exits(0)
	require.Equal(t, "/u0A/w==", w.data("v1/Secret/a")["key"])
}

func TestP6APortUnderTwoNamesKeepsBoth(t *testing.T) {
	w := newWorld(t)
	const ports = "image: app, ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 8080}]"
	chart := w.objects(deployment("web", ports), service("ports: [{port: 80, targetPort: http}]"))
	for range 2 {
		w.deploy(chart).exits(0)
		require.Regexp(t, "name:http.*name:metrics", fmt.Sprint(w.spec(web)))
	}
}

func TestP11WhatHelm3TakesIsTakenWithAWarning(t *testing.T) {
	w := newWorld(t)
	const schema = "schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}"
	const fields = "size: {type: integer}, note: {type: string}"
	newer := "}, {name: v2, served: true, storage: false, " + fmt.Sprintf(
		schema,
		fields+", policy: {type: string, default: deny}",
	)
	w.apply(crd(fmt.Sprintf(schema, fields) + newer))
	w.client(w.ref("NS.test/v2/Widget/one"))
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, "
	objects := []string{
		strings.Replace(widget, "size: 1", "size: 1, note: null", 1),
		withPodField(
			idle("", ""),
			"imagePullSecrets: [{name: a}, {name: a}], securityContext: {readOnlyRootFilesystem: true}",
		),
		role + "metadata: {name: NS}, rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {of: NS}}]}}",
		role + "metadata: {name: NS-part, labels: {of: NS}}, " +
			"rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}",
	}
	const unknown = `unknown field "spec.template.spec.securityContext.readOnlyRootFilesystem"`
	w.deploy(w.yaml(objects...)).exits(1, unknown)
	w.belay("plan", "shop", w.yaml(objects...), "--disable-openapi-validation").exits(0, unknown)
	w.deploy(w.objects(objects...)).exits(0, unknown)
	const aggregated = "rbac.authorization.k8s.io/v1/ClusterRole/NS"
	w.until(func() bool { return len(manifest.Maps(w.get(aggregated).Object, "rules")) > 0 }, "for the role's rules")

	objects[0] = strings.Replace(widget, "/v1", "/v2", 1)
	said := w.deploy(w.objects(objects...)).exits(0, unknown, ".rules is left as").said()
	require.NotContains(t, said, "changed or deleted")
	require.NotEmpty(t, w.get(aggregated).Object["rules"])
}

func TestP12WhatTheReleaseMadeIsItsOwnWithoutMarks(t *testing.T) {
	const (
		unmark  = `{"metadata": {"labels": null, "annotations": null}}`
		account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, annotations: {%s}}}"
		asHook  = "helm.sh/hook: 'pre-install,pre-upgrade'"
	)
	t.Parallel()
	t.Run("marks are lost", func(t *testing.T) {
		w := newWorld(t)
		w.deploy(w.objects(configMap("a"), configMap("b"), configMap("c"), configMap("d"), configMap("e"))).exits(0)
		w.patch("v1/ConfigMap/a", "kubectl-edit", unmark)
		w.patch("v1/ConfigMap/e", "kubectl-edit", unmark)
		w.delete("v1/ConfigMap/b")
		w.apply(configMap("b"))
		w.deploy(w.objects(configMap("a"), configMap("b"), configMap("c"), configMap("d"))).exits(0)
		require.Equal(t, w.namespace+"/shop", manifest.Owner(w.get("v1/ConfigMap/a")))
		require.Equal(t, w.namespace+"/shop", manifest.Owner(w.get("v1/ConfigMap/b")))
		require.Nil(t, w.get("v1/ConfigMap/e"))
	})
	t.Run("a hook too, or before", func(t *testing.T) {
		w := newWorld(t)
		both := w.objects(fmt.Sprintf(account, asHook), fmt.Sprintf(account, ""))
		w.deploy(both).exits(0)
		w.deploy(both).exits(0)
		w.deploy(w.objects(fmt.Sprintf(account, asHook), configMap("a"))).exits(0, "it is now a hook")
		w.deploy(w.objects(fmt.Sprintf(account, ""))).exits(0)
		require.Empty(t, manifest.Annotation(w.get("v1/ServiceAccount/app"), "helm.sh/hook"))
	})
	t.Run("but not what a run has left out", func(t *testing.T) {
		w := newWorld(t)
		chart := w.objects(configMap("a"), configMap("b"))
		w.deploy(chart, "--require-approval").exits(3)
		w.apply(configMap("a"), configMap("b"))
		w.belay("approve", "shop").exits(3, "--take-ownership")
		w.belay("skip", "shop").exits(0, "not applied")
		w.deploy(chart).exits(1, "belongs to no release")
		w.deploy(w.objects(configMap("c")), "--require-approval").
			exits(3, "not deleted, since it belongs to no release")
		w.apply(configMap("c"))
		w.belay("approve", "shop").exits(3, "--take-ownership")
		w.belay("retry", "shop", "--take-ownership").exits(0)
		require.NotNil(t, w.get("v1/ConfigMap/a"))
	})
}

func TestP13ARenamedDaemonSetNamesTheOldOne(t *testing.T) {
	w := newWorld(t)
	ports := "image: app, ports: [{containerPort: 8125, hostPort: " + w.freePort() + "}]"
	w.deploy(w.objects(workload("DaemonSet", "old", "", ports), configMap("a"))).exits(0)
	w.deploy(w.objects(workload("DaemonSet", "new", "", ports))).
		exits(3, "DaemonSet/old holds host port", "retry --prune-first DaemonSet/old")
	w.belay("retry", "shop", "--prune-first", "DaemonSet/new").exits(1, "names no object that the run is to prune")
	w.belay("retry", "shop", "--prune-first", "DaemonSet/old").exits(0)
	require.Empty(t, w.status().LeftOut)
	require.Nil(t, w.get("apps/v1/DaemonSet/old"))
}
