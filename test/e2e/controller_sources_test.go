package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/api/v1alpha1"
)

func TestARangeFollowsItsRepositoryThroughAnOutage(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	source := "source: {repo: " + g.repo + ", chart: app, version: 1.4.x}"
	g.repoIsDown.Store(true)
	g.commitAs("shop", source, "interval: 1s")
	require.Equal(t, v1alpha1.Retrying, g.shows("Reconciling=True", "Retrying", "503").Phase)
	g.repoIsDown.Store(false)
	require.Equal(t, "ChartUnavailable", g.shows("Stalled=True", `"app"`, "not found").Cause.Reason)

	chart := g.chart(deployment("web", "image: app:1"))
	g.release(chart, "1.4.0")
	first := g.isReadyAt(1).LastInput
	g.release(chart, "1.5.0")
	g.release(chart, "1.4.1")
	status := g.isReadyAt(2)
	require.Equal(t, "app-1.4.1", status.Chart)
	require.NotEqual(t, first.ChartDigest, status.LastInput.ChartDigest)

	g.repoIsDown.Store(true)
	status = g.shows("Reconciling=True", "Retrying")
	require.True(t, apimeta.IsStatusConditionTrue(status.Conditions, v1alpha1.Ready), "what is deployed is still ready")
	g.delete("apps/v1/Deployment/web")
	g.shows("Ready=False", "Deployment/web")
}

func secretWith(name, data string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, stringData: {" + data + "}}"
}

func TestAResourceHasItsOwnLoginAndNotTheControllers(t *testing.T) {
	g := newWorld(t).git()
	host := hostOf(g.serve(withLogin(newRegistry())))
	g.helm("registry", "login", host, "-u", "ci", "-p", "open-sesame", "--plain-http").exits(0)
	g.release(g.chart(`{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}}`), "1.2.0")
	g.helm("push", g.dir+"/app-1.2.0.tgz", "oci://"+host+"/charts", "--plain-http").exits(0)
	login := base64.StdEncoding.EncodeToString([]byte("ci:open-sesame"))
	dockerConfig := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, login)
	g.with("DOCKER_CONFIG=" + g.files("config.json", dockerConfig)).controller() // it has Helm's login too
	source := "source: {repo: 'oci://" + host + "/charts', chart: app, version: 1.x, plainHTTP: true"

	g.apply(secretWith("basic", "username: ci, password: open-sesame"),
		secretWith("docker", fmt.Sprintf(".dockerconfigjson: %q", dockerConfig)))
	for _, name := range []string{"basic", "docker"} {
		g.commitAs(name, source+", secretRef: {name: "+name+"}}")
		g.resourceShows(name, "Ready=True")
	}
	g.commitAs("shop", source+"}")
	require.Equal(t, "ChartUnavailable", g.shows("Stalled=True").Cause.Reason)

	g.apply(secretWith("later", "username: ci, password: wrong-password"))
	private := g.serve(withLogin(http.FileServer(http.Dir(g.dir)))).URL
	g.commitAs("shop", "source: {repo: "+private+", chart: app, secretRef: {name: later}}")
	require.NotContains(t, g.shows("Stalled=True", "401").Cause.Message, "wrong-password")
	g.apply(secretWith("later", "username: ci, password: open-sesame"))
	g.isReadyAt(1)
}

func TestValuesFromIsFollowedAndStaysOutOfTheStatus(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	const password = "tr0ub4dor-and-3"
	template := `{apiVersion: v1, kind: ConfigMap, metadata: {name: a},
  data: {a: "{{ .Values.a }}{{ .Values.b }}{{ .Values.c }}"}}
{{ if .Values.password }}
---
` + job("login", "", "backoffLimit: 0,", "Never", "echo bad password {{ .Values.password }}; exit 1") + "\n{{ end }}"
	g.commitChart(template, "values: {c: 3}", `valuesFrom: [{kind: ConfigMap, name: first},
  {kind: Secret, name: second, key: more}, {kind: Secret, name: absent, optional: true}]`)
	g.shows("Stalled=True", "ConfigMap/first")
	g.apply(secretWith("second", "more: 'a: ["+password+"'"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {values.yaml: '{a: 1, b: 1, c: 1}'}}")
	require.NotContains(t, g.shows("Stalled=True", "not a valid values file").Cause.Message, password)
	g.apply(secretWith("second", "more: '{b: 2, c: 2}'"))
	g.isReadyAt(1)
	require.Equal(t, "123", g.data("v1/ConfigMap/a")["a"])

	// One commit changes two objects, and is one run.
	g.apply(secretWith("second", "more: '{b: 4}'"))
	g.shows("Reconciling=True", "Settling")
	g.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {values.yaml: '{a: 5}'}}")
	g.isReadyAt(2)
	require.Equal(t, "543", g.data("v1/ConfigMap/a")["a"])

	g.apply(secretWith("second", "more: 'password: "+password+"'"))
	status, err := yaml.Marshal(g.shows("Stalled=True", "Job/login"))
	require.NoError(t, err)
	require.NotContains(t, string(status), password)
}

func TestAResourceCanDoOnlyWhatItsAccountMay(t *testing.T) {
	g := newWorld(t).git()
	other := serialWorld(t)
	other.apply(secretWith("theirs", "key: not-for-tenants"))
	hanging := g.serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	g.controller("--concurrent=1")
	for i := range 20 {
		g.commitAs(fmt.Sprint("hangs", i), fmt.Sprintf("source: {repo: %s, chart: c%d}", hanging.URL, i))
	}
	g.apply(resourceWith("nobody", "serviceAccountName: nobody, grace: 0s, "+g.app()))
	g.commitChart(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a},
  data: {a: "{{ (lookup "v1" "Secret" "` + other.namespace + `" "theirs").data.key }}"}}`)
	g.resourceShows("nobody", "Stalled=True", g.fill("system:serviceaccount:NS:nobody"))
	g.resourceShows("hangs0", "Reconciling=True", "Fetching")
	g.shows("Stalled=True", "forbidden")

	trespass := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: " + other.namespace + "}}"
	g.release(g.chart(trespass), "2.0.0")
	g.annotate(v1alpha1.CheckAnnotation)
	g.shows("Stalled=True", "configmaps", "forbidden")
	g.belay("retry", "shop").code() // with an admin's rights, which the run must not get
	require.Nil(t, other.get("v1/ConfigMap/a"))
}

func TestARefusedInputIsDeployedOnceItsCauseIsGone(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.apply(configMap("a"))
	g.commitChart(configMap("a"))
	require.Equal(t, v1alpha1.Refused, g.shows("Stalled=True", "belongs to no release").Phase)
	g.delete("v1/ConfigMap/a")
	g.isReadyAt(1)

	g.release(g.chart("{{ fail \"not yet\" }}"), "2.0.0")
	g.annotate(v1alpha1.CheckAnnotation)
	g.shows("Stalled=True", "not yet")
	g.commitAs("shop", "source: {repo: "+g.repo+", chart: app, version: 1.0.0}")
	g.isReadyAt(1)
}

// artifact serves a folder as Flux's source-controller would, and returns its fields in a source's status.
func (w world) artifact(dir string) string {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	require.NoError(w.t, files.AddFS(os.DirFS(dir)))
	link := &tar.Header{Typeflag: tar.TypeSymlink, Name: "charts/app/own.txt", Linkname: w.kubeconfig}
	require.NoError(w.t, files.WriteHeader(link))
	require.NoError(w.t, files.Close())
	require.NoError(w.t, zipped.Close())
	server := w.serve(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		_, _ = reply.Write(archive.Bytes())
	}))
	return fmt.Sprintf("artifact: {url: %q, digest: 'sha256:%x'}", server.URL, sha256.Sum256(archive.Bytes()))
}

func TestAFluxSourceStartsARunOnlyIfItsChartHasChanged(t *testing.T) {
	g := newWorld(t).git()
	g.define("source.toolkit.fluxcd.io", "Bucket")
	g.controller()
	const bucket = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, metadata: {name: one}, "
	publish := func(ready, readme, value string) {
		artifact := g.artifact(g.files("README.md", readme,
			"charts/app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}",
			"charts/app/templates/a.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a},
  data: {a: "`+value+`{{ .Files.Get "own.txt" | b64enc }}"}}`))
		g.applyAs("source-controller", "status", bucket+"status: {observedGeneration: 1, "+artifact+
			", conditions: [{type: Ready, status: '"+ready+"', message: the signature is wrong}]}}")
	}
	g.apply(bucket + "spec: {}}")
	g.commitAs("shop", "source: {fluxRef: {kind: Bucket, name: one, path: ../..}}")
	g.shows("Reconciling=True", "it has no artifact yet")
	publish("True", "", "one")
	g.shows("Stalled=True", "leads out of the artifact")
	g.commitAs("shop", "source: {fluxRef: {kind: Bucket, name: one, path: ./charts/app}}")
	g.isReadyAt(1)
	require.Equal(t, "one", g.data("v1/ConfigMap/a")["a"], "a link leads to no file of the controller's")

	publish("False", "", "unsigned")
	g.shows("Reconciling=True", "the signature is wrong")
	publish("True", "another commit", "one")
	g.awaitStatus("shop", func(status v1alpha1.Status) bool { return status.Phase == v1alpha1.Succeeded })
	publish("True", "another commit", "two")
	g.isReadyAt(2)
	require.Equal(t, "two", g.data("v1/ConfigMap/a")["a"])
}
