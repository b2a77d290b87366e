package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// forbidding is the world of a user whose writes to one object are refused, though their dry runs pass.
func (w world) forbidding(method, path string) world {
	return w.behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if r.Method == method && strings.HasSuffix(r.URL.Path, path) && isWrite(r) {
			http.Error(w, "a policy forbids it", http.StatusForbidden)
			return
		}
		cluster.ServeHTTP(w, r)
	})
}

// requireLeftOut checks that the end of the output, the status and Helm's record all name what was left out.
func (p *process) requireLeftOut(name string) {
	p.t.Helper()
	lines := strings.Split(strings.TrimSpace(p.out.String()), "\n")
	require.Contains(p.t, strings.Join(lines[max(0, len(lines)-3):], "\n"), name)
	status := decode[struct{ LeftOut []struct{ Object string } }](p.belay("status", "shop", "-o", "json").exits(0))
	require.Len(p.t, status.LeftOut, 1)
	require.Equal(p.t, name, status.LeftOut[0].Object)
	p.helm("status", "shop").exits(0, "STATUS: deployed", name)
}

func TestD4SkipLeavesOutOnlyWhatWasRefused(t *testing.T) {
	w := newWorld(t).forbidding(http.MethodPatch, "/configmaps/extra")
	w.deploy(w.yaml(configMap("old"), deployment("web", "image: app:1"))).exits(0)
	template := configMap("extra") + "\n---\n" + deployment("web", "image: app:2")
	next := w.chart(template, "templates/NOTES.txt", "one\ntwo\nthree\nfour")
	w.deploy(next, "--description", "my words").exits(3, "ConfigMap/extra")
	w.belay("skip", "shop").exits(0, "1 object ready").requireLeftOut("ConfigMap/extra")
	w.helm("status", "shop").exits(0, "my words")
	require.Equal(t, "app:2", w.webImage())
	require.Nil(t, w.get("v1/ConfigMap/old"))
}

func TestD4SkipOfAPruneDeletesTheRest(t *testing.T) {
	w := newWorld(t).forbidding(http.MethodDelete, "/deployments/web")
	w.deploy(w.yaml(configMap("old"), deployment("web", "image: app:1"))).exits(0)
	w.deploy(w.yaml(configMap("new"))).exits(3)
	w.belay("skip", "shop").exits(0).requireLeftOut("Deployment/web")
	require.Nil(t, w.get("v1/ConfigMap/old"))
}

func TestD4SkipOfAWaitStillWaitsForTheRest(t *testing.T) {
	w := newWorld(t)
	slow := deployment("web", probedBy("test -e $LAB/NS.gate"))
	w.deploy(w.yaml(job("seed", "", "backoffLimit: 0", "Never", "exit 1"), slow)).exits(3, "Job failed")
	run := w.belay("skip", "shop").says("Deployment/web: 0 of 1")
	_, open := w.gated()
	open()
	run.exits(0).requireLeftOut("Job/seed")
}

func TestD4AnApplyInWhichNothingFailedCannotBeSkipped(t *testing.T) {
	w := newWorld(t).behind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if r.Method == http.MethodPatch && isWrite(r) {
			hangUp()
		}
		cluster.ServeHTTP(w, r)
	})
	w.deploy(w.yaml(configMap("a")), "--timeout=2s").exits(3, "cannot be reached")
	w.belay("skip", "shop").exits(1, "refused")
	require.Equal(t, []string{"failed"}, w.helmHistory())
}
