package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnExistingReleaseIsAdoptedIfNothingDiffers(t *testing.T) {
	const random = `{apiVersion: v1, kind: Secret, metadata: {name: "{{ .Release.Name }}"},
  stringData: {a: {{ randAlpha 9 | quote }}, n: "{{ .Values.n }}"}}`
	g := newWorld(t).git()
	g.controller()
	chart := g.chart(random)
	g.release(chart, "1.0.0")
	g.helm3("install", "helm3", chart, "--set", "n=1").exits(0)
	g.helm("install", "helm4", chart, "--set", "n=1").exits(0)
	g.helm("install", "differs", chart, "--set", "n=2").exits(0)
	g.installShop("--set", "unused=1")
	for name, revision := range map[string]string{"helm3": "1", "helm4": "1", "differs": "2"} {
		g.commitAs(name, g.app(), "values: {'n': 1}")
		g.resourceShows(name, "Ready=True", "Revision "+revision)
	}
	g.commit()
	g.isReadyAt(1)
	require.Equal(t, 1, g.ran("migrations"))
	g.helm("get", "values", "helm4").exits(0, "1")
}

func TestAnAccountThatCannotSeeTheResourceIsRefusedToo(t *testing.T) {
	g := newWorld(t).git()
	controller := g.controller()
	source := g.chart(configMap("a"))
	g.helm("install", "shop", source).exits(0)
	g.commitChart(configMap("a"))
	g.isReadyAt(1)
	controller.stop(syscall.SIGKILL)
	pipeline := g.as(`[{apiGroups: [""], resources: [secrets, configmaps], verbs: ["*"]}]`)
	g.until(func() bool { return strings.Contains(pipeline.deploy(source).exits(1).said(), "may not read whether") })

	g.commitAs("shop", g.app(), "suspend: true")
	g.deploy(source).exits(0)
	pipeline.deploy(source, "--take-ownership").exits(0)
}

func TestAReleaseThatFluxManagesIsLeftAloneUntilThatIsSuspended(t *testing.T) {
	g := newWorld(t).git()
	g.define("helm.toolkit.fluxcd.io", "HelmRelease")
	g.controller()
	helmRelease := func(spec string) {
		g.apply("{apiVersion: helm.toolkit.fluxcd.io/v1, kind: HelmRelease, metadata: {name: theirs}, " +
			"spec: {" + spec + "}}")
	}
	helmRelease("releaseName: shop")
	g.helm("install", "shop", g.chart(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a,
  labels: {helm.toolkit.fluxcd.io/name: theirs, helm.toolkit.fluxcd.io/namespace: NS}}}`)).exits(0)
	refusal := g.fill("Flux's HelmRelease NS/theirs manages this release")
	g.deploy(g.yaml(configMap("a"))).exits(1, refusal)
	g.belay("uninstall", "shop").exits(1, refusal)
	g.commitChart(configMap("a"), "deletionPolicy: Uninstall")
	g.shows("Stalled=True", refusal)
	g.delete(belayRelease + "shop")
	g.until(func() bool { return g.resource("shop").Name == "" })
	require.Equal(t, []string{"deployed"}, g.helmHistory())

	helmRelease("releaseName: shop, suspend: true, storageNamespace: elsewhere")
	g.delete("v1/Secret/sh.helm.release.v1.shop.v1")
	g.commitAs("shop", g.app())
	g.shows("Stalled=True", "keeps its release Secrets in the namespace elsewhere")
	helmRelease("releaseName: shop, suspend: true")
	g.isReadyAt(1)
}

func TestAChangedSubchartIsNotAdopted(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	withSubchart := func(value, labels string) string {
		return g.chart("", "charts/inner/Chart.yaml", "{apiVersion: v2, name: inner, version: 1.0.0}",
			"charts/inner/templates/a.yaml", `{apiVersion: v1, kind: ConfigMap,
  metadata: {name: "{{ .Release.Name }}", labels: {`+labels+`}}, data: {a: `+value+`}}`)
	}
	const ofFlux = "helm.toolkit.fluxcd.io/name: gone, helm.toolkit.fluxcd.io/namespace: NS"
	g.helm("install", "same", withSubchart("new", ofFlux)).exits(0)
	g.helm("install", "shop", withSubchart("old", ofFlux)).exits(0)
	g.helm("install", "unapproved", withSubchart("old", "")).exits(0)
	g.release(withSubchart("new", ""), "1.0.0")
	g.commitAs("same", g.app())
	g.commitAs("shop", g.app())
	g.resourceShows("same", "Ready=True", "Revision 1")
	g.isReadyAt(2)

	g.commitAs("unapproved", g.app(), "requireApproval: true, deletionPolicy: Uninstall")
	g.resourceShows("unapproved", "Ready=Unknown", "AwaitingApproval")
	g.delete(belayRelease + "unapproved")
	g.until(func() bool { return g.resource("unapproved").Name == "" })
	require.NotNil(t, g.get("v1/ConfigMap/unapproved"), "the resource has never deployed it")
}
