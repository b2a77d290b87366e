package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
	"github.com/belay/belay/test/cluster"
)

// metrics is a real Prometheus on loopback, and the application that it scrapes.
type metrics struct {
	server    *process
	port, url string

	mu sync.Mutex
	// errors has a counter for each namespace, which rises with each scrape while that is failing.
	errors  map[string]int
	failing map[string]bool
}

func (m *metrics) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for namespace, isFailing := range m.failing {
		if isFailing {
			m.errors[namespace]++
		}
		fmt.Fprintf(w, "errors_total{namespace=%q} %d\n", namespace, m.errors[namespace])
	}
}

func (m *metrics) setFailing(w world, isFailing bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failing[w.namespace] = isFailing
}

func (w world) prometheus() *metrics {
	program, err := cluster.Tool(background, cluster.Prometheus)
	require.NoError(w.t, err)
	m := &metrics{port: w.freePort(), errors: map[string]int{}, failing: map[string]bool{}}
	m.url = "http://127.0.0.1:" + m.port
	dir := w.files("config.yaml", "{global: {scrape_interval: 200ms}, "+
		"scrape_configs: [{job_name: app, static_configs: [{targets: ['"+hostOf(w.serve(m))+"']}]}]}")
	m.server = w.spawn(
		program,
		"--config.file="+dir+"/config.yaml",
		"--storage.tsdb.path="+dir+"/data",
		"--web.listen-address=127.0.0.1:"+m.port,
	)
	w.t.Cleanup(func() { m.server.stop(syscall.SIGKILL) })
	m.server.says("ready to receive")
	return m
}

// errorCheck is a list of one check, whose server the fields give.
func errorCheck(server string) string {
	return `[{name: errors, prometheus: {` + server + `}, max: 0.01, every: 500ms, failures: 2,
  query: 'sum(rate(errors_total{namespace="$namespace"}[3s]))'}]`
}

func (w world) checksFile(list string) string {
	return w.files("checks.yaml", "checks: "+list) + "/checks.yaml"
}

func TestOnlyGoodValuesFromPrometheusPassASoak(t *testing.T) {
	w := newWorld(t)
	m := w.prometheus()
	source := w.yaml(deployment("web", "image: app"))
	check := errorCheck("url: '" + m.url + "'")
	w.deploy(source, "--checks", w.checksFile(check)).exits(1, "--soak")

	run := w.deploy(source, "--soak=2s", "--checks", w.checksFile(check)).says("the query has no data")
	require.Equal(t, release.Retrying, w.status().Phase)
	m.setFailing(w, false)
	run.exits(0, "with 1 check")

	run = w.deploy(source, "--soak=1h", "--checks", w.checksFile(check)).says("of 1h")
	m.setFailing(w, true)
	run.exits(3, "check errors", "it must be at most 0.01, and was ", `errors_total{namespace="`+w.namespace+`"}`)
	require.Equal(t, "CheckFailed", w.status().Cause.Reason)
	require.Equal(t, []string{"deployed", "failed"}, w.helmHistory())

	w.belay("fix", "shop", "--checks", w.checksFile(strings.Replace(check, "sum(", "sum((", 1))).
		exits(3, "the query is wrong")
	m.server.stop(syscall.SIGKILL)
	w.belay("fix", "shop", "--soak=1s", "--timeout=4s", "--checks", w.checksFile(check)).
		exits(3, "Retrying", "the server does not answer")
}

func TestACheckReachesAServiceWithATokenAndTLS(t *testing.T) {
	w := newWorld(t)
	m := w.prometheus()
	m.setFailing(w, false)
	behind, err := url.Parse(m.url)
	require.NoError(t, err)
	port := w.freePort()
	id := w.identity("metrics." + w.namespace + ".svc")
	w.serveTLS("127.0.0.1:"+port, id.config(), func(answer http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer let-me-in" {
			http.Error(answer, "who is that", http.StatusUnauthorized)
			return
		}
		httputil.NewSingleHostReverseProxy(behind).ServeHTTP(answer, r)
	})
	const login = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {token: %s}}"
	w.apply(fmt.Sprintf(login, "not-this-one"), deployment("metrics", "image: app"),
		"{apiVersion: v1, kind: Service, metadata: {name: metrics}, "+
			"spec: {selector: {app: metrics}, ports: [{port: 9090, targetPort: "+port+"}]}}")
	server := fmt.Sprintf("service: {name: metrics, port: 9090}, tokenFrom: {secret: login}, caBundle: %q", id.bundle)

	run := w.deploy(w.yaml(configMap("a")), "--soak=1s", "--checks", w.checksFile(errorCheck(server))).says("401")
	w.apply(fmt.Sprintf(login, "let-me-in"))
	require.NotContains(t, run.exits(0, "with 1 check").said(), "not-this-one")
}

func TestAFleetStopsAtItsCanaryForARisingErrorRate(t *testing.T) {
	w := newWorld(t)
	m := w.prometheus()
	lines := "checks: " + errorCheck("url: '"+m.url+"'") + "\nsoak: 1s\nrollout: {soak: 1h}"
	f := w.fleet(w.chart(deployment("web", "image: app")), lines, "", "", "")
	m.setFailing(f.member(1), false)
	m.setFailing(f.member(2), false)
	m.setFailing(f.member(3), true)
	run := f.do("apply").says("soak")
	w.until(func() bool { return f.phases() == "SNN" })
	m.setFailing(f.member(1), true)
	run.exits(3, "did not pass the soak", "it must be at most 0.01")
	require.Equal(t, "SNN", f.phases())

	// Each member's own soak has the checks too, and a retry brings it those of the mended file.
	f.edit("soak: 1h", "soak: 0s")
	f.do("apply").exits(3)
	f.do("skip").exits(3, "needs approval")
	f.do("approve").exits(3, "check errors")
	require.Equal(t, "SSP", f.phases())
	f.edit("max: 0.01", "max: 100")
	f.do("apply").exits(3)
	f.do("retry").exits(0, "3 succeeded")
}
