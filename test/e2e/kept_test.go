package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/release"
)

func TestAServiceAccountThatTheChartDropsOrChangesIsNotKept(t *testing.T) {
	afterEachTool(t, func(w world, install func(chart string, args ...string)) {
		w.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}",
			"{apiVersion: v1, kind: ServiceAccount, metadata: {name: b}}")
		chart := w.chart(withPodField(deployment("web", "image: app:1"), " {{ .Values.field }}"))
		account := func() string {
			return manifest.String(w.spec("apps/v1/Deployment/web"), "template", "spec", "serviceAccountName")
		}
		install(chart, "--set-literal", "field=serviceAccount: a")
		for _, c := range [][2]string{
			{"serviceAccount: b", "b"}, {"serviceAccountName: a", "a"}, {`serviceAccountName: ""`, ""},
			{"serviceAccountName: b", "b"}, {"hostname: web", ""},
		} {
			upgrade := w.deploy(chart, "--set-literal", "field="+c[0]).exits(0)
			if c[1] == "" {
				upgrade.exits(0, "its pods leave the service account")
			}
			require.Equal(w.t, c[1], account(), c[0])
		}
	})
}

func TestAFieldThatTheServerKeepsIsNamedWithTheWayOut(t *testing.T) {
	afterEachTool(t, func(w world, install func(chart string, args ...string)) {
		chart := w.chart("{apiVersion: v1, kind: Service, metadata: {name: web}, " +
			"spec: {ports: [{port: 80}], {{ .Values.fields }}}}")
		install(chart, "--set-literal", "fields=clusterIP: None, sessionAffinity: None")
		said := w.deploy(chart, "--set-literal", "fields=clusterIP: None").exits(0).said()
		require.NotContains(w.t, said, "sessionAffinity", "a default that comes back is what was asked for")

		withAddress := []string{"--set-literal", "fields=type: ClusterIP"}
		w.deploy(chart, withAddress...).
			exits(1, "would keep the old value of .spec.clusterIP", "--replace-object Service/web")
		w.deploy(chart, append(withAddress, "--replace-object", "Service/web")...).exits(0)
		require.NotEqual(w.t, "None", w.spec("v1/Service/web")["clusterIP"])
	})
}

func TestAFieldThatAnotherManagerHasSetTooIsNamed(t *testing.T) {
	w := newWorld(t)
	const shared = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {debug: x}}"
	w.deploy(w.yaml(shared)).exits(0)
	w.applyAs("tuner", "", shared)
	w.deploy(w.yaml(configMap("a"))).exits(0, ".data.debug stays, since tuner has set it too")
}

func TestARefusedPlanShowsOnlyWhatTheUpgradeWouldDo(t *testing.T) {
	afterEachTool(t, func(w world, install func(chart string, args ...string)) {
		chart := w.chart("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {mode: {{ .Values.mode }}}}")
		install(chart, "--set", "mode=one")
		w.patch("v1/ConfigMap/a", "kubectl-edit", `{"data": {"mode": "edited", "added": "by-hand"}}`)
		refused := w.belay("plan", "shop", chart, "--set", "mode=two", "-o", "json").exits(1)
		forced := w.belay("plan", "shop", chart, "--set", "mode=two", "-o", "json", "--force-conflicts").exits(0)
		require.Equal(w.t, decode[release.Plan](forced).Changes, decode[release.Plan](refused).Changes)
	})
}
