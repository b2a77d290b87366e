package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// owns makes a document's object the dependent of a live one, and returns the document.
func (w world) owns(ownerPath, document string) string {
	owner := w.get(ownerPath)
	reference := fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}], ",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
	return strings.Replace(document, "metadata: {", reference, 1)
}

func TestDeletingWhatOwnsDataNeedsApproval(t *testing.T) {
	t.Parallel()
	withFinalizer := func(document string) string {
		return strings.Replace(document, "metadata: {", "metadata: {finalizers: [example.com/cleanup], ", 1)
	}
	for name, c := range map[string]struct {
		addData func(db custom)
		says    string
	}{
		"a claim": {
			func(db custom) { db.apply(db.owns(db.path(), volumeClaim("data"))) }, "PersistentVolumeClaim/data",
		},
		"a claim further down": {func(db custom) {
			db.apply(db.owns(db.path(), configMap("between")))
			db.apply(db.owns("v1/ConfigMap/between", volumeClaim("data")))
		}, "PersistentVolumeClaim/data"},
		"a resource with a finalizer": {func(db custom) {
			bucket := db.define(db.namespace+".example.com", "Bucket")
			db.apply(db.owns(db.path(), withFinalizer(bucket.with("spec: {}"))))
		}, "it owns Bucket/one"},
		"a finalizer of its own": {func(db custom) {
			db.applyAs("operator", "", withFinalizer(db.with("spec: {}")))
		}, "example.com/cleanup"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			db := w.define(w.namespace+".example.com", "Database")
			both := w.yaml(configMap("a"), db.with("spec: {}"))
			w.deploy(both, "--wait=hookOnly").exits(0)
			c.addData(db)
			uid := w.get(db.path()).GetUID()

			w.deploy(both, "--replace-object", "Database/one").exits(3, "needs approval", c.says)
			w.deploy(w.yaml(configMap("a")), "--supersede").exits(3, "needs approval", c.says)
			w.belay("uninstall", "shop").exits(3, "needs approval", c.says)
			require.Equal(t, uid, w.get(db.path()).GetUID())
			require.Nil(t, w.get(db.path()).GetDeletionTimestamp())
		})
	}
}

func TestAResourceThatOwnsNoDataIsPrunedUnaskedIfTheAccountCanTell(t *testing.T) {
	w := newWorld(t)
	group := w.namespace + ".example.com"
	route := w.define(group, "Route")
	both := w.yaml(configMap("a"), route.with("spec: {}"))
	w.deploy(both, "--wait=hookOnly").exits(0)
	w.apply(w.owns(route.path(), configMap("generated")), volumeClaim("unrelated"))
	w.deploy(w.yaml(configMap("a"))).exits(0)
	require.Nil(t, w.get(route.path()))

	w.deploy(both, "--wait=hookOnly").exits(0)
	blind := w.as(`[{apiGroups: ["", ` + group + `], resources: [secrets, configmaps, routes], verbs: ["*"]}]`)
	blind.deploy(w.yaml(configMap("a"))).exits(3, "may not read all that it could own")
}

func TestAnUpgradeDoesNotEmptyAReleaseUnasked(t *testing.T) {
	w := newWorld(t)
	chart := w.chart("{{ if not .Values.off }}" + configMap("a") + "{{ end }}")
	w.deploy(chart).exits(0)
	for _, output := range []string{"---", "# nothing", "{apiVersion: v1, kind: List, items: []}"} {
		mute := filepath.Join(w.files("mute", "#!/bin/sh\ncat >/dev/null\necho '"+output+"'\n"), "mute")
		w.deploy(chart, "--post-renderer", mute).exits(1, "printed no object")
	}
	w.deploy(chart, "--set", "off=true").exits(3, "would delete every object")
	require.NotNil(t, w.get("v1/ConfigMap/a"))
	w.belay("approve", "shop").exits(0)
	require.Nil(t, w.get("v1/ConfigMap/a"))
}

func TestAnObjectThatHelmNamedAtRandomCanBeUpgradedAndRemoved(t *testing.T) {
	w := newWorld(t)
	seed := job("seed", "", "", "Never", count+" # {{ .Values.v }}")
	chart := w.chart(strings.Replace(seed, "name: seed", "generateName: seed-", 1))
	jobs := func() int {
		list, err := lab.Client.BatchV1().Jobs(w.namespace).List(background, meta.ListOptions{})
		require.NoError(t, err)
		return len(list.Items)
	}
	for _, upgrades := range []bool{false, true} {
		ran := w.ran("migrations")
		w.helm("install", "shop", chart, "--set", "v=1", "--server-side=false", "--take-ownership").exits(0)
		w.awaitMigrations(ran + 1)
		if upgrades {
			w.deploy(chart, "--set", "v=1").exits(0)
			require.Equal(t, ran+1, w.ran("migrations"), "an unchanged Job does not run again")
			w.deploy(chart, "--set", "v=2").exits(0)
			require.Equal(t, []int{ran + 2, 1}, []int{w.ran("migrations"), jobs()})
		}
		w.belay("uninstall", "shop").exits(0)
		require.Zero(t, jobs())
	}
}
