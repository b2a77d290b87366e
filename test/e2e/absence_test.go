package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// No run succeeds because an object is not there to be judged.

func TestP7AnUninstallKeepsWhatHelmKeepsAndSaysSo(t *testing.T) {
	w := newWorld(t)
	var objects []string
	for i, policy := range []string{"keep", "Keep", "keep ", "retain"} {
		objects = append(objects, configMap(fmt.Sprintf("c%d, annotations: {helm.sh/resource-policy: %q}", i, policy)))
	}
	w.deploy(w.objects(append(objects, "{apiVersion: v1, kind: Namespace, metadata: {name: NS}}")...)).exits(0)
	w.belay("uninstall", "shop").exits(0,
		"ConfigMap/c0, ConfigMap/c1, ConfigMap/c2, ConfigMap/c3: kept", "Namespace/"+w.namespace+": not deleted")
	for i := range objects {
		require.NotNil(t, w.get(fmt.Sprint("v1/ConfigMap/c", i)))
	}
}

func TestP10AJobsResultIsReadBeforeItsTTLActs(t *testing.T) {
	w := newWorld(t)
	const seed = "batch/v1/Job/seed"
	const later = `{apiVersion: v1, kind: ConfigMap,
  metadata: {name: later, annotations: {config.kubernetes.io/depends-on: batch/Job/slow}}}`
	const script = "echo ran >> $LAB/NS.seeds; echo the seed says {{ .Values.code }}; exit {{ .Values.code }}"
	chart := w.objects(later, job("slow", "", "", "Never", "sleep 4"),
		job("seed", "", "backoffLimit: 0, ttlSecondsAfterFinished: 0", "Never", script))
	w.deploy(chart, "--set", "code=1").exits(3, "the seed says 1")
	w.until(func() bool { return w.get(seed) == nil }, "for the failed Job's TTL")
	w.belay("retry", "shop").exits(3, "the seed says 1")
	w.until(func() bool { return w.get(seed) == nil }, "for the failed Job's TTL")
	w.belay("fix", "shop", "--set", "code=0").exits(0)
	w.until(func() bool { return w.get(seed) == nil }, "for the finished Job's TTL")
	require.Equal(t, 3, w.ran("seeds"))
}

func TestP10ARetryDoesNotForgetAFailedJobThatOthersDependOn(t *testing.T) {
	w := newWorld(t)
	later := configMap("later, annotations: {config.kubernetes.io/depends-on: batch/Job/seed}")
	w.deploy(w.objects(later, job("seed", "", "backoffLimit: 0, ttlSecondsAfterFinished: 0", "Never", "false"))).
		exits(3)
	w.until(func() bool { return w.get("batch/v1/Job/seed") == nil }, "for the failed Job's TTL")
	w.belay("retry", "shop").exits(3, "the Job failed")
	require.Nil(t, w.get("v1/ConfigMap/later"))
}

func TestP10AnObjectOnItsWayOutIsWaitedForOrNamed(t *testing.T) {
	w := newWorld(t)
	const settings = "v1/ConfigMap/a"
	hold := func() { w.patch(settings, "operator", `{"metadata": {"finalizers": ["example.test/hold"]}}`) }
	w.deploy(w.objects(configMap("a"))).exits(0)
	hold()
	w.delete(settings)
	w.deploy(w.objects(configMap("a")), "--wait=hookOnly", "--timeout=1s").
		exits(3, "being deleted", "example.test/hold")
	w.patch(settings, "operator", `{"metadata": {"finalizers": null}}`)
	w.belay("retry", "shop", "--timeout=1m").exits(0)
	require.NotNil(t, w.get(settings))

	hold()
	w.deploy(w.objects(configMap("b"))).exits(0, "ConfigMap/a: deleted, but not gone yet")
}

// It runs alone, since an API that is down slows every other command's discovery, and fails Helm's.
func TestP10AnAPIThatIsDownIsNotTakenForEmpty(t *testing.T) {
	w := serialWorld(t)
	const registration = "apiregistration.k8s.io/v1/APIService/v1.NS.test"
	w.apply(crd(anySchema))
	w.client(w.ref("NS.test/v1/Widget/one"))
	w.deploy(w.objects(widget, configMap("a"))).exits(0)
	w.until(func() bool { return w.get(registration) != nil })
	t.Cleanup(func() { w.delete(registration) })
	w.patch(registration, "test", w.fill(`{"metadata": {"labels": null},
  "spec": {"insecureSkipTLSVerify": true, "service": {"namespace": "NS", "name": "nobody"}}}`))
	w.until(func() bool {
		catalog, err := w.cluster().Discover(background)
		return err == nil && catalog.Unavailable(w.ref("NS.test/v1/Widget/one"))
	}, "for the API to be down")

	w.deploy(w.objects(configMap("a")), "--timeout=2s").exits(3, "Widget/one", "does not answer")
	w.belay("skip", "shop").exits(0, "Widget/one (not deleted)")
	w.belay("uninstall", "shop", "--timeout=2s").exits(3, "Widget/one", "does not answer")
	w.belay("abort", "shop").exits(0)
}

func TestP14ACustomResourceIsGoneBeforeItsOperator(t *testing.T) {
	w := newWorld(t)
	const one = "NS.test/v1/Widget/one"
	guarded := strings.Replace(widget, "name: one", "name: one, finalizers: [example.test/cleanup]", 1)
	w.deploy(w.chart(guarded+"\n---\n"+idle("", ""), "crds/w.yaml", crd(anySchema))).exits(0)
	w.belay("uninstall", "shop", "--yes", "--timeout=1s").exits(3, "Widget/one", "example.test/cleanup")
	require.NotNil(t, w.get(web), "the operator is still there to lift the finalizer")
	w.applyAs("helm", "", widget)
	require.Nil(t, w.get(one))
	w.belay("retry", "shop", "--timeout=1m").exits(0, "uninstalled")
	require.Nil(t, w.get(web))
}
