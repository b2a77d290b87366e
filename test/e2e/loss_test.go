package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
)

// No data is lost without an approval, by whatever flag.

func sizedWidgets(fields string) string {
	return crd(
		"schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {" + fields + "}}}}}",
	)
}

const (
	widgets     = "apiextensions.k8s.io/v1/CustomResourceDefinition/widgets.NS.test"
	olderFields = "size: {type: integer}"
	newerFields = olderFields + ", tier: {type: string}"
)

func TestP8ACRDThatSomethingElseLooksAfterIsLeft(t *testing.T) {
	w := newWorld(t)
	w.apply(sizedWidgets(newerFields + ", colour: {type: string, maxLength: 5}"))
	chart := w.chart(configMap("a"), "crds/w.yaml", sizedWidgets(olderFields+", colour: {type: string, maxLength: 9}"))
	w.deploy(chart).exits(0, "left as it is", "owned by someone")
	w.deploy(w.chart(configMap("a"), "crds/w.yaml", sizedWidgets(olderFields))).exits(0, "left as")
	w.deploy(chart, "--force-conflicts").exits(3, "dropping .spec.tier", "needs approval")
	w.belay("skip", "shop").exits(0, "not applied")
	require.Contains(t, fmt.Sprint(w.spec(widgets)), "tier")
}

func TestP8ASchemaThatDropsFieldsNeedsApproval(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"crds/w.yaml", "templates/w.yaml"} {
		t.Run(file, func(t *testing.T) {
			w := newWorld(t)
			w.helm3("install", "shop", w.chart(configMap("a"), file, sizedWidgets(newerFields))).exits(0)
			older := w.chart(configMap("a"), file, sizedWidgets(olderFields))
			w.belay("plan", "shop", older).exits(0, "destroys data, and needs approval")
			w.deploy(older).exits(3, "awaiting approval", "dropping .spec.tier")
			require.Contains(t, fmt.Sprint(w.spec(widgets)), "tier")
			w.belay("approve", "shop").exits(0)
			require.NotContains(t, fmt.Sprint(w.spec(widgets)), "tier")
		})
	}
}

func TestP9AClaimIsReplacedOnlyAfterApproval(t *testing.T) {
	w := newWorld(t)
	const label, claim = "PersistentVolumeClaim/data", "v1/PersistentVolumeClaim/data"
	classed := strings.Replace(volumeClaim("data"), "spec: {", "spec: {storageClassName: '{{ .Values.class }}', ", 1)
	unawaited := strings.Replace(classed, "name: data", "name: data, annotations: {belay.dev/wait: 'false'}", 1)
	chart := w.objects(unawaited, deployment("web", "image: '{{ .Values.image }}'"))
	w.deploy(chart, "--set", "class=first,image=app").exits(0)
	first := w.get(claim).GetUID()

	w.deploy(chart, "--set", "class=second,image=app:missing").exits(1, "loses its data", "--replace-object "+label)
	w.deploy(chart, "--set", "class=second,image=app:missing", "--replace-object", label).exits(3, "awaiting approval")
	require.Equal(t, first, w.get(claim).GetUID())
	w.belay("approve", "shop").exits(3, "was not found")
	second := w.get(claim).GetUID()
	require.NotEqual(t, first, second)

	// One approval is for one loss.
	w.belay("retry", "shop", "--replace-object", label).exits(3, "awaiting approval")
	w.belay("abort", "shop").exits(0)
	require.Equal(t, second, w.get(claim).GetUID())

	// A plan that shows the loss is approved with it.
	w.deploy(chart, "--set", "class=third,image=app", "--replace-object", label, "--require-approval").
		exits(3, "replace "+label+" (destroys data")
	w.belay("approve", "shop").exits(0)
	require.NotEqual(t, second, w.get(claim).GetUID())
}

func TestAHooksPolicyAndAStatefulSetsClaimsNeedApprovalToo(t *testing.T) {
	w := newWorld(t)
	const policy = "annotations: {helm.sh/hook: 'pre-install,pre-upgrade', " +
		"helm.sh/hook-delete-policy: before-hook-creation}"
	hook := strings.Replace(volumeClaim("scratch"), "name: scratch", "name: scratch, "+policy, 1)
	set := workload(
		"StatefulSet",
		"db",
		"replicas: 0, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}",
		"image: app",
	)
	w.deploy(w.objects(hook, set)).exits(0)
	w.deploy(w.objects(hook, configMap("a"))).exits(3, "PersistentVolumeClaim/scratch", "needs approval")
	w.belay("approve", "shop").exits(3, "deleting StatefulSet/db destroys data")
	w.belay("skip", "shop").exits(0)
	require.NotNil(t, w.get("apps/v1/StatefulSet/db"))
}

func TestP8ACRDOfAnotherReleaseIsLeft(t *testing.T) {
	w := newWorld(t)
	w.helm("install", "crds", w.chart(sizedWidgets(olderFields))).exits(0)
	w.deploy(w.chart(configMap("a"), "crds/w.yaml", sizedWidgets(newerFields))).exits(0, "belongs to the release")
	require.Equal(t, w.namespace+"/crds", manifest.Owner(w.get(widgets)))
}

func TestAFixThatGivesAnOldClaimADeletePolicyNeedsApproval(t *testing.T) {
	w := newWorld(t)
	const annotations = "annotations: {helm.sh/hook: 'pre-install,pre-upgrade', {{ .Values.policy }} }"
	chart := w.objects(volumeClaim("data, "+annotations), deployment("web", "image: '{{ .Values.image }}'"))
	w.deploy(chart, "--set", "image=app").exits(0)
	uid := w.get("v1/PersistentVolumeClaim/data").GetUID()
	w.deploy(chart, "--set", "image=app:missing").exits(3)
	w.belay("fix", "shop", "--keep-hooks", "--set", "image=app,policy=helm.sh/hook-delete-policy: hook-succeeded").
		exits(3, "destroys data, and needs approval")
	w.belay("skip", "shop").exits(0)
	require.Equal(t, uid, w.get("v1/PersistentVolumeClaim/data").GetUID())
}
