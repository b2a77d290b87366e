package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/manifest"
)

// These are the helpers for tests of the controller.

const (
	belayRelease = "belay.dev/v1alpha1/BelayRelease/"
	everything   = `[{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`
)

// git is a namespace with the account deployer, and a Helm repository that has the chart shop.
type git struct {
	world
	repo, dir string
	// repoIsDown has the repository answer 503.
	repoIsDown *atomic.Bool
}

func (w world) git() git {
	crd, err := os.ReadFile("../../deploy/chart/crds/belay.dev_belayreleases.yaml")
	require.NoError(w.t, err)
	w.apply(string(crd))
	w.client(w.ref(belayRelease + "shop"))
	w.as(everything)
	g := git{world: w, dir: w.t.TempDir(), repoIsDown: &atomic.Bool{}}
	files := http.FileServer(http.Dir(g.dir))
	g.repo = w.serve(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if g.repoIsDown.Load() {
			reply.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		files.ServeHTTP(reply, r)
	})).URL
	g.release(shop, "1.0.0")
	return g
}

// release adds a version of a chart to the repository.
func (g git) release(chart, version string) {
	g.helm("package", chart, "--version", version, "-d", g.dir).exits(0)
	g.helm("repo", "index", g.dir).exits(0)
}

// controller starts one for this namespace, with an empty disk.
func (w world) controller(args ...string) *process {
	w.home = filepath.Join(scratch, fmt.Sprintf("controller-%d", namespaces.Add(1)))
	w.lifetime = time.Hour // the test's end stops it
	p := w.belay(append([]string{"controller", "--namespaces", w.namespace, "--leader-elect=false"}, args...)...)
	w.t.Cleanup(func() {
		p.stop(syscall.SIGKILL)
		require.NotContains(w.t, p.said(), "DATA RACE")
		require.NotContains(w.t, p.said(), "panic")
		if w.t.Failed() {
			w.t.Log(p.said())
		}
	})
	return p
}

// commit applies the resource shop for the chart shop. fields are more of its spec.
func (g git) commit(fields ...string) {
	g.t.Helper()
	g.commitAs("shop", "source: {repo: "+g.repo+", chart: shop}", fields...)
}

// commitAs gives the resource no settling and little patience for trouble.
func (g git) commitAs(name, source string, fields ...string) {
	g.t.Helper()
	spec := append([]string{"serviceAccountName: deployer, settle: 0s, grace: 1s, maxAttempts: 2", source}, fields...)
	g.apply(resourceWith(name, strings.Join(spec, ", ")))
}

func resourceWith(name, spec string) string {
	return "{apiVersion: belay.dev/v1alpha1, kind: BelayRelease, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

// commitChart publishes a chart called app, and applies the resource shop for it.
func (g git) commitChart(template string, fields ...string) {
	g.t.Helper()
	g.release(g.chart(template), "1.0.0")
	g.commitAs("shop", g.app(), fields...)
}

func (g git) app() string { return "source: {repo: " + g.repo + ", chart: app}" }

func (w world) resource(name string) (br v1alpha1.BelayRelease) {
	w.t.Helper()
	live, err := w.cluster().Get(background, w.ref(belayRelease+name))
	require.NoError(w.t, err)
	if live != nil {
		require.NoError(w.t, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &br))
	}
	return br
}

// statusOf prints as the status that a wait has last seen.
type statusOf struct{ *v1alpha1.Status }

func (s statusOf) String() string { return fmt.Sprintf("%s %+v", s.Phase, s.Conditions) }

// awaitStatus waits for one at the resource's present generation.
func (w world) awaitStatus(name string, fits func(v1alpha1.Status) bool) (status v1alpha1.Status) {
	w.t.Helper()
	w.until(func() bool {
		br := w.resource(name)
		status = br.Status
		return br.Name != "" && status.ObservedGeneration == br.Generation && fits(status)
	}, "for %s, whose status is %s", name, statusOf{&status})
	return status
}

// shows waits until the condition of the resource shop, such as Ready=True, has each phrase in its reason or message.
func (w world) shows(condition string, phrases ...string) v1alpha1.Status {
	w.t.Helper()
	return w.resourceShows("shop", condition, phrases...)
}

func (w world) resourceShows(name, condition string, phrases ...string) v1alpha1.Status {
	w.t.Helper()
	kind, value, _ := strings.Cut(condition, "=")
	return w.awaitStatus(name, func(status v1alpha1.Status) bool {
		found := apimeta.FindStatusCondition(status.Conditions, kind)
		fits := found != nil && string(found.Status) == value
		for _, phrase := range phrases {
			fits = fits && strings.Contains(found.Reason+" "+found.Message, phrase)
		}
		return fits
	})
}

func (w world) isReadyAt(revision int) v1alpha1.Status {
	w.t.Helper()
	return w.shows("Ready=True", fmt.Sprintf("Revision %d of", revision))
}

// patchResource changes the resource shop by hand.
func (w world) patchResource(patch string) {
	w.t.Helper()
	client := w.client(w.ref(belayRelease + "shop"))
	options := meta.PatchOptions{FieldManager: "someone"}
	_, err := client.Patch(background, "shop", types.MergePatchType, []byte(patch), options)
	require.NoError(w.t, err)
}

// annotate gives an annotation of the resource shop a new value.
func (w world) annotate(key string) {
	w.t.Helper()
	w.patchResource(fmt.Sprintf(`{"metadata": {"annotations": {%q: "%d"}}}`, key, namespaces.Add(1)))
}

// afterPass returns once the controller has made a whole pass over the resource shop. A new interval is no new input.
func (w world) afterPass() v1alpha1.Status {
	w.t.Helper()
	w.patchResource(fmt.Sprintf(`{"spec": {"interval": "%ds"}}`, 300+namespaces.Add(1)))
	return w.awaitStatus("shop", func(status v1alpha1.Status) bool { return status.Phase != v1alpha1.Waiting })
}

// tryToApply returns the API server's error for a dry run.
func (w world) tryToApply(document string) error {
	parsed, err := manifest.Parse(manifest.Split("test", document))
	require.NoError(w.t, err)
	o := parsed[0].Object
	options := meta.CreateOptions{DryRun: []string{meta.DryRunAll}, FieldValidation: meta.FieldValidationStrict}
	_, err = w.client(w.ref(belayRelease+o.GetName())).Create(background, o, options)
	return err
}
