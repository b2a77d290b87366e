package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Charts and kustomizations as people have them are read as Helm and kubectl read them.

func TestP15ALookupOfAKindFromTheChartsOwnCRDs(t *testing.T) {
	w := newWorld(t)
	const template = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {
  one: '{{ len (lookup "NS.test/v1" "Widget" "NS" "one") }}',
  all: '{{ len (lookup "NS.test/v1" "Widget" "" "").items }}'}}`
	w.deploy(w.chart(template, "crds/w.yaml", crd(anySchema))).exits(0)
	require.Equal(t, map[string]any{"one": "0", "all": "0"}, w.data("v1/ConfigMap/a"))
}

func TestP16OdditiesThatHelmLetsThrough(t *testing.T) {
	w := newWorld(t)
	const (
		twice   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {motd: {{ toJson .Values.motd }} }}"
		outside = `{apiVersion: v1, kind: ConfigMap, metadata: {name: b,
  annotations: {config.kubernetes.io/depends-on: apps/namespaces/other/Deployment/operator}}}`
		staying = `{apiVersion: v1, kind: Service, spec: {ports: [{port: {{ .Release.Revision }} }]},
  metadata: {name: db,
    annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-failed}}}`
	)
	chart := w.objects(configMap("a"), twice, outside, staying)
	values := w.files("values.yaml", "motd: |\n  Bonjour\n  \u00a0- point\n") + "/values.yaml"
	w.deploy(chart, "-f", values).exits(0, "ConfigMap/a is defined twice", "that is not waited for")
	require.Equal(t, map[string]any{"motd": "Bonjour\n\u00a0- point\n"}, w.data("v1/ConfigMap/a"))
	uid := w.get("v1/Service/db").GetUID()
	w.deploy(chart, "-f", values).exits(0, "updated and not recreated")
	require.Equal(t, uid, w.get("v1/Service/db").GetUID())
	require.Equal(t, "[map[port:2 protocol:TCP targetPort:2]]", fmt.Sprint(w.spec("v1/Service/db")["ports"]))
}

func TestP17APostRendererGetsWhatItsHelmWouldGiveIt(t *testing.T) {
	w := newWorld(t)
	const glued = "---apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, annotations: {%s}}\ndata: {by: chart}\n"
	chart := w.chart(
		fmt.Sprintf(glued, "a", "") + fmt.Sprintf(glued, "hook", "helm.sh/hook: 'pre-install,pre-upgrade'"),
	)
	const manifest = "{apiVersion: v1, type: postrenderer/v1, name: edit, version: 1.0.0, runtime: subprocess, " +
		"runtimeConfig: {platformCommand: [{command: '${HELM_PLUGIN_DIR}/edit.sh'}]}}"
	plugins := w.files("edit/plugin.yaml", manifest, "edit/edit.sh", "#!/bin/sh\nsed 's/by: chart/by: editor/'\n")

	w.deploy(chart, "--post-renderer", plugins+"/edit/edit.sh").exits(0)
	require.Equal(t, "editor", w.data("v1/ConfigMap/a")["by"])
	require.Equal(t, "chart", w.data("v1/ConfigMap/hook")["by"], "Helm 3 gives a program no hooks")
	w.with("HELM_PLUGINS="+plugins).deploy(chart, "--post-renderer", "edit").exits(0)
	require.Equal(t, "editor", w.data("v1/ConfigMap/hook")["by"])
}

func TestP18AKustomizationGivesWhatKubectlGives(t *testing.T) {
	w := newWorld(t)
	w = w.with("PATH=" + filepath.Dir(helmProgram) + ":" + os.Getenv("PATH"))
	const input = "apiVersion: 1\r\nurl: @PROMETHEUS@\r\n"
	const generator = "configMapGenerator: [{name: sources, files: [input.yaml], " +
		"options: {disableNameSuffixHash: true}}]\n"
	repository := w.files(
		"plain/kustomization.yaml", generator,
		"plain/input.yaml", input,
		"charted/kustomization.yaml", "resources: [../plain]\nhelmCharts: [{name: app, releaseName: app}]\n",
		"charted/charts/app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}",
		"charted/charts/app/values.yaml", "",
		"charted/charts/app/templates/a.yaml", configMap("inflated"))
	w.deploy(repository + "/charted").exits(0)
	require.Equal(t, input, w.data("v1/ConfigMap/sources")["input.yaml"])
	require.NotNil(t, w.get("v1/ConfigMap/inflated"))

	const commit = "git init -q -b main && git add . && " +
		"git -c user.name=test -c user.email=test@example.test commit -qm all"
	w.spawn("sh", "-c", "cd "+repository+" && "+commit).exits(0)
	w.deploy("file://"+repository+"//plain?ref=main").exits(0, "1 to delete")
	w.deploy("file://"+repository+"//charted?ref=main").exits(1, "may not run Helm")
	w.write(repository+"/charted/kustomization.yaml",
		"resources: ['file://"+repository+"//charted?ref=main']\nhelmCharts: [{name: app}]\n")
	w.deploy(repository+"/charted").exits(1, "may not run Helm")
}

func TestP20WhatHelmWouldSayIsSaid(t *testing.T) {
	w := newWorld(t)
	w.apply(
		"{apiVersion: v1, kind: Namespace, metadata: {name: NS, " +
			"labels: {pod-security.kubernetes.io/warn: restricted}}}",
	)
	const logged = "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded, " +
		"helm.sh/hook-output-log-policy: hook-succeeded"
	chart := w.chart(idle("", "")+"\n---\n"+job("migrate", logged, "", "Never", "echo migrated 42 tables"),
		"Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, deprecated: true}")
	said := w.deploy(chart, "--labels", "team=first").
		exits(0, "Deployment/web", "would violate PodSecurity", "the chart app is deprecated", "│ migrated 42 tables").
		said()
	require.LessOrEqual(t, strings.Count(said, "would violate"), 2, "once for the hook, and once for the Deployment")
	w.deploy(chart, "--labels", "team=second", "--no-preflight").exits(0)
	w.belay("rollback", "shop", "--yes").exits(0)
	require.Equal(t, map[string]string{"team": "first"}, w.recorded().Labels)
}

func TestAListIsReadAsHelmReadsIt(t *testing.T) {
	w := newWorld(t)
	chart := w.objects(
		"{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: typed}}]}",
		"{apiVersion: v1, kind: List, metadata: {annotations: {helm.sh/resource-policy: keep}}, items: ["+
			configMap("kept")+"]}")
	w.helm3("install", "shop", chart).exits(0)
	w.deploy(chart).exits(0)
	w.belay("uninstall", "shop", "--yes").exits(0, "ConfigMap/kept: kept, by its resource policy")
	require.Nil(t, w.get("v1/ConfigMap/typed"))
	require.NotNil(t, w.get("v1/ConfigMap/kept"))
}

func TestAnObjectOutlivesThePostHookOfItsName(t *testing.T) {
	w := newWorld(t)
	hook := configMap("c, annotations: {helm.sh/hook: post-install, " +
		"helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}")
	w.deploy(w.objects(configMap("c"), hook)).exits(0, "ConfigMap/c: it is also a post hook")
	require.NotNil(t, w.get("v1/ConfigMap/c"))
}

func TestAnInstallOverKeptHistoryIsAFirstOneToTheChart(t *testing.T) {
	w := newWorld(t)
	chart := w.objects(configMap("'r{{ .Release.Revision }}'"))
	w.helm3("install", "shop", chart).exits(0)
	w.helm3("uninstall", "shop", "--keep-history").exits(0)
	w.deploy(chart).exits(0, "revision 2")
	require.NotNil(t, w.get("v1/ConfigMap/r1"))
	require.Equal(t, []string{"superseded", "deployed"}, w.helmHistory())
}

func TestAnObjectThatWentAfterThePlanIsNamed(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.objects(configMap("a"))).exits(0)
	w.deploy(w.objects(configMap("a"), configMap("b")), "--require-approval").exits(3)
	w.delete("v1/ConfigMap/a")
	w.belay("approve", "shop").exits(0, "ConfigMap/a: it was deleted after the plan")
}
