//go:build operators

package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/test/cluster"
)

// startOperator installs an operator's CRDs as a release of that name, and runs it until the test ends.
func (w world) startOperator(name string, operator cluster.Operator, args ...string) {
	w.belay("upgrade", "--install", name, operator.CRDs, "-n", "default").exits(0)
	command, err := operator.Command(lab.Kubeconfig, w.t.TempDir(), args...)
	require.NoError(w.t, err)
	var said output
	command.Stdout = &said
	command.Stderr = &said
	require.NoError(w.t, command.Start())
	w.t.Cleanup(func() {
		require.NoError(w.t, command.Process.Kill())
		_ = command.Wait() // it was killed
		if w.t.Failed() {
			w.t.Log(said.String())
		}
	})
}

func TestTheRealPrometheusOperatorIsWaitedForThroughFailureAndRecovery(t *testing.T) {
	w := serialWorld(t)
	operator, err := cluster.BuildPrometheusOperator(background, "../operators")
	require.NoError(t, err)
	w.startOperator("prometheus-operator", operator, "--namespaces", w.namespace)
	server := func(fields string) string {
		const document = "{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: one}, " +
			"spec: {replicas: 2, serviceMonitorSelector: {}, %s}}"
		return w.yaml(fmt.Sprintf(document, fields))
	}
	allRun := func(image string) {
		t.Helper()
		for _, name := range []string{"prometheus-one-0", "prometheus-one-1"} {
			pod := w.get("v1/Pod/" + name)
			require.NotNil(t, pod, name)
			require.Equal(t, image, manifest.Maps(pod.Object, "spec", "containers")[0]["image"], name)
			require.Equal(t, "Running", manifest.String(pod.Object, "status", "phase"), name)
		}
	}
	w.deploy(server("image: 'lab/prometheus:1'")).exits(0, "1 object ready")
	allRun("lab/prometheus:1")
	for version := 2; version < 7; version++ { // the old pods are ready too, and the operator counts them
		image := fmt.Sprint("lab/prometheus:", version)
		w.deploy(server("image: '"+image+"'"), "--settle=2s").exits(0, "1 object ready")
		allRun(image)
	}

	w.deploy(server("image: 'lab/prometheus:missing'"), "--settle=2s").
		exits(3, "Prometheus/one", `"lab/prometheus:missing" was not found`)
	w.belay("fix", "shop", server("image: 'lab/prometheus:7'"), "--settle=2s").exits(0, "1 object ready")
	allRun("lab/prometheus:7")

	withScrapes := server("image: 'lab/prometheus:7', additionalScrapeConfigs: {name: scrapes, key: a}")
	w.deploy(withScrapes, "--settle=2s").exits(3, "Reconciled is False", "scrapes")
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: scrapes}, stringData: {a: '[]'}}")
	w.belay("retry", "shop").exits(0, "1 object ready")
}

// Flux advances observedGeneration only when it succeeds.
func TestTheRealSourceControllersErrorIsShownAndMayPass(t *testing.T) {
	w := serialWorld(t)
	w.startFlux("source")
	var hasMoved atomic.Bool
	repository := w.serve(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/new/index.yaml" && !hasMoved.Load() {
			http.NotFound(reply, r)
			return
		}
		fmt.Fprint(reply, "{apiVersion: v1, entries: {}}")
	})).URL
	source := func(folder string) string {
		const document = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: one}, " +
			"spec: {interval: 1h, url: %s/%s}}"
		return w.yaml(fmt.Sprintf(document, repository, folder))
	}
	w.deploy(source("old")).exits(0, "1 object ready")
	w.deploy(source("new")).exits(3, "HelmRepository/one", "404 Not Found")
	require.Equal(t, "Failing", w.status().Cause.Reason)
	w.belay("abort", "shop").exits(0)

	run := w.belay("upgrade", "shop", source("new")).says("Retrying").says("404 Not Found")
	hasMoved.Store(true)
	run.exits(0, "1 object ready")
}
