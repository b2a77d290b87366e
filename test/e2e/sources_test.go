package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func withLogin(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ci" || password != "open-sesame" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
}

var login = []string{"--username", "ci", "--password", "open-sesame"}

func TestARepositoryWithALoginAndMutualTLS(t *testing.T) {
	w := newWorld(t)
	dir := t.TempDir()
	chart := w.chart(configMap("a"))
	id := w.identity("charts")
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		w.helm("package", chart, "--version", version, "-d", dir).exits(0)
	}
	w.helm("repo", "index", dir).exits(0)
	config := id.config()
	config.ClientAuth = tls.RequireAndVerifyClientCert
	config.ClientCAs = x509.NewCertPool()
	config.ClientCAs.AddCert(id.pair.Leaf)
	var downloads atomic.Int32
	failsFirstDownload := func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") && downloads.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}
	repository := w.serveTLS("127.0.0.1:0", config, withLogin(http.HandlerFunc(failsFirstDownload))).URL
	certificates := []string{"--ca-file", id.certFile, "--cert-file", id.certFile, "--key-file", id.keyFile}
	access := append(certificates, login...)

	w.deploy("app", "--repo", repository).exits(1, "certificate")
	w.deploy("app", append(certificates, "--repo", repository)...).exits(1, "401")
	w.deploy("app", append(access, "--repo", repository, "--version", "^1")...).exits(0, "is tried again")
	require.Equal(t, "app-1.1.0", w.status().Chart)
	require.EqualValues(t, 2, downloads.Load(), "once, after the fault")
	w.deploy(repository+"/app-1.0.0.tgz", access...).exits(0)
	w.deploy(repository+"/app-1.0.0.tgz", append(access, "--verify")...).exits(1, "provenance")

	w.helm(append([]string{"repo", "add", "ours", repository}, access...)...).exits(0)
	w.deploy("ours/app").exits(0)
	require.Equal(t, "app-2.0.0", w.status().Chart)
	parent := w.files("Chart.yaml", `{apiVersion: v2, name: parent, version: 1.0.0,
  dependencies: [{name: app, version: 1.0.0, repository: "@ours"}]}`)
	w.deploy(parent).exits(1, "--dependency-update")
	w.deploy(parent, "--dependency-update").exits(0)
}

func TestARegistryWithALoginAndTLS(t *testing.T) {
	w := newWorld(t)
	dir := t.TempDir()
	id := w.identity("registry")
	host := hostOf(w.serveTLS("127.0.0.1:0", id.config(), withLogin(newRegistry())))
	authority := "--ca-file=" + id.certFile
	w.helm("package", w.chart(configMap("a")), "-d", dir).exits(0)
	push := []string{"push", dir + "/app-1.0.0.tgz", "oci://" + host + "/charts", authority}
	w.helm(append(push, login...)...).exits(0)

	chart := "oci://" + host + "/charts/app"
	w.deploy(chart, authority).exits(1, "credential")
	w.deploy(chart, append(login, authority)...).exits(0)
	w.helm(append([]string{"registry", "login", host, authority}, login...)...).exits(0)
	w.deploy(chart, authority, "--version", "1.0.0").exits(0, "revision 2")
}

func TestKustomizeYAMLAndStandardInput(t *testing.T) {
	w := newWorld(t)
	const kustomization = "namePrefix: k-\nresources: [base.yaml]"
	w.deploy(w.files("kustomization.yaml", kustomization, "base.yaml", configMap("a"))).exits(0)
	require.NotNil(t, w.get("v1/ConfigMap/k-a"))
	w.stdin = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}, ` +
		`"data": {"text": "{{ not a template }}"}}`
	w.deploy("-").exits(0, "1 deleted")
	w.helm("get", "manifest", "shop").exits(0, "{{ not a template }}")
	w.belay("uninstall", "shop").exits(0)
	require.Nil(t, w.get("v1/ConfigMap/b"))
	require.Empty(t, w.secretNames())
}

func TestRenderingIsHelmsByteForByte(t *testing.T) {
	w := newWorld(t)
	w.apply(configMap("outside"))
	chart := w.files(
		"Chart.yaml", `{apiVersion: v2, name: app, version: 1.0.0, dependencies: [
  {name: part, version: 1.0.0, alias: one},
  {name: part, version: 1.0.0, alias: two, condition: two.enabled},
  {name: part, version: 1.0.0, alias: three, condition: three.enabled}]}`,
		"values.yaml", "{global: {zone: eu}, two: {enabled: false}, three: {enabled: true, size: 3}, dropped: x}",
		"templates/_helpers.tpl", `{{ define "who" }}{{ .Release.Service }}/{{ .Chart.Name }}{{ end }}`,
		"templates/all.yaml", `{{- /* a comment */ -}}
apiVersion: v1
kind: ConfigMap
metadata: {name: top}
data:
  all: {{ list (include "who" .) .Values .Release.IsUpgrade .Release.Revision
    .Capabilities.KubeVersion.Version (.Capabilities.APIVersions.Has "apps/v1/Deployment") | toJson | quote }}
  numbers: "{{ .Values.big }} {{ .Values.fromFile }}"
  found: {{ (lookup "v1" "ConfigMap" .Release.Namespace "outside").data.a }}
`,
		"charts/part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}", "charts/part/values.yaml", "size: 1",
		"charts/part/templates/part.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Chart.Name }} },
  data: {a: "{{ .Values.global.zone }}{{ .Values.size }}"} }`,
		"more.yaml", "fromFile: 1000000")
	manifests := map[string][]string{}
	for _, program := range []string{helmProgram, belayProgram} {
		for _, args := range [][]string{
			{"--set", "big=1000000", "-f", chart + "/more.yaml"},
			{"--reuse-values", "--set", "two.enabled=true"},
			{"--set", "big=1000000,dropped=null"},
			{},
			{"--reset-values"},
		} {
			w.spawn(program, append([]string{"upgrade", "--install", "shop", chart}, args...)...).exits(0)
			manifests[program] = append(manifests[program], w.helm("get", "manifest", "shop").exits(0).out.String())
		}
		w.spawn(program, "uninstall", "shop", "--wait").exits(0)
	}
	require.Equal(t, manifests[helmProgram], manifests[belayProgram])
}

func TestAPostRendererRunsAsItsCallerWouldRunIt(t *testing.T) {
	w := newWorld(t)
	renderer := filepath.Join(w.files("rename", "#!/bin/sh\nsed \"s/name: a/name: $1-$SUFFIX/\""), "rename")
	chart := w.chart(configMap("a"))
	w.with("SUFFIX=mine").deploy(chart, "--post-renderer", renderer, "--post-renderer-args", "post").exits(0)
	require.NotNil(t, w.get("v1/ConfigMap/post-mine"))
}

func TestTheHelmPluginAndCompletion(t *testing.T) {
	w := newWorld(t).with("PATH=" + filepath.Dir(belayProgram) + ":" + os.Getenv("PATH"))
	manifest, err := os.ReadFile("../../plugin.yaml")
	require.NoError(t, err)
	w.helm("plugin", "install", w.files("belay/plugin.yaml", string(manifest))+"/belay").exits(0)
	w.with("HELM_NAMESPACE=default").helm("belay", "install", "shop", w.yaml(configMap("a")), "-n", w.namespace).
		exits(0, "in namespace "+w.namespace)
	w.belay("__complete", "status", "").exits(0, "shop\tSucceeded")
	w.belay("version").exits(0, "Helm v4.")
}
