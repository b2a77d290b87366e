package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/manifest"
)

func TestDriftIsCorrectedWithNoHookAndNoRevision(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"--server-side=true", "--server-side=false"} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			container := "image: " + w.image() + ", env: [{name: A, value: a}, {name: B, value: $(A)}]"
			source := w.yaml(deployment("web", container), configMap("a"), configMap("b"), hookOf(w.image()),
				secretWith("login", "password: correct-horse"))
			w.deploy(source, method).exits(0)
			deployed, hook := w.spec(web), w.get(migrate).GetUID()

			w.patch(web, "kubectl-edit", `{"metadata": {"labels": {"added": "x"}}, "spec": {"paused": true, "template":
  {"spec": {"containers": [{"name": "app", "image": "other:1", "env": [{"name": "A", "$patch": "delete"},
  {"name": "DEBUG", "value": "1"}]}, {"name": "sidecar", "image": "other:2"}]}}}}`)
			w.patch("v1/ConfigMap/a", "kubectl-edit", `{"data": {"a": null, "added": "x"}}`)
			w.patch("v1/ConfigMap/a", "some-controller", `{"metadata": {"annotations": {"seen": "yes"}}}`)
			w.patch("v1/Secret/login", "kubectl-edit", `{"stringData": {"password": "battery-staple"}}`)
			w.delete("v1/ConfigMap/b")
			said := w.belay("drift", "shop", "--correct").exits(0, "restored to revision 1", "DEBUG").said()
			require.NotContains(t, said, "battery-staple")

			require.Equal(t, deployed, w.spec(web))
			require.NotContains(t, w.get(web).GetLabels(), "added")
			require.Equal(t, map[string]any{"a": "b"}, w.data("v1/ConfigMap/a"))
			require.Equal(t, "yes", manifest.Annotation(w.get("v1/ConfigMap/a"), "seen"))
			require.Equal(t, hook, w.get(migrate).GetUID())
			require.Len(t, w.helmHistory(), 1)
			w.belay("drift", "shop").exits(0)
			w.deploy(w.yaml(deployment("web", "image: "+w.image()+"x"), configMap("b"))).exits(0)
			require.Nil(t, manifest.Containers(w.get(web))[0]["env"], "the restored fields are the release's again")
		})
	}
}

func TestCorrectingDriftSparesAutoscalersDataAndHolds(t *testing.T) {
	w := newWorld(t)
	retention := "replicas: 1, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, volumeClaimTemplates: [" +
		"{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	source := w.yaml(workload("Deployment", "web", "replicas: 1", "image: "+w.image()),
		workload("StatefulSet", "db", retention, "image: "+w.image()),
		job("once", "", "", "Never", "true"), volumeClaim("data"), configMap("a"))
	w.deploy(source, "--wait=hookOnly").exits(0)
	w.apply(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {minReplicas: 1, maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	w.patch(web, "kubectl-edit", `{"spec": {"replicas": 2}}`)
	w.patch("apps/v1/StatefulSet/db", "kubectl-edit", `{"spec": {"replicas": 2}}`)
	w.patch("v1/ConfigMap/a", "kubectl-edit", `{"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}`)
	for _, path := range []string{"batch/v1/Job/once", "v1/PersistentVolumeClaim/data"} {
		w.delete(path)
		w.until(func() bool {
			live, err := w.cluster().Get(background, w.ref(path))
			return err == nil && live == nil
		})
	}
	w.belay("drift", "shop", "--correct").exits(2, "left to HorizontalPodAutoscaler/web", "would destroy data",
		"would run it again", "would be empty", "may be protecting data")
	require.EqualValues(t, 2, w.spec("apps/v1/StatefulSet/db")["replicas"])
	require.Nil(t, w.get("batch/v1/Job/once"))

	w.patch("v1/ConfigMap/a", "kubectl-edit", `{"data": {"added": "x"}}`)
	w.deploy(w.yaml(configMap("a")), "--require-approval").exits(3)
	w.belay("drift", "shop", "--correct").exits(1, "is AwaitingApproval")
	require.Equal(t, "x", w.data("v1/ConfigMap/a")["added"])
}

func TestTheControllerReportsDriftAndCorrectsItIfAsked(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.commitChart(configMap("a"))
	g.shows("Drifted=False")
	g.patch("v1/ConfigMap/a", "kubectl-edit", `{"data": {"a": "not-for-viewers"}}`)
	g.annotate(v1alpha1.CheckAnnotation)
	drifted := g.shows("Drifted=True", "ConfigMap/a .data.a (by kubectl-edit)")
	require.NotContains(t, statusOf{&drifted}.String(), "not-for")
	g.isReadyAt(1)
	g.commitAs("shop", g.app(), "drift: Correct, suspend: true")
	g.shows("Ready=Unknown", "Suspended")
	require.Equal(t, "not-for-viewers", g.data("v1/ConfigMap/a")["a"])
	g.commitAs("shop", g.app(), "drift: Correct")
	g.shows("Drifted=False")
	require.Equal(t, "b", g.data("v1/ConfigMap/a")["a"])
	require.Len(t, g.helmHistory(), 1)
}
