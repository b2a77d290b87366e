package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/release"
)

// These tests are about what outlasts a change to a resource, and what must not.

func TestAnUninstallEndsWhenItsResourceNoLongerWantsIt(t *testing.T) {
	t.Parallel()
	for name, takeBack := range map[string]func(git){
		"orphaned": func(g git) {
			g.commitAs("shop", g.app(), "deletionPolicy: Orphan")
			g.until(func() bool { return g.resource("shop").Name == "" })
			require.Equal(g.t, release.Aborted, g.status().Phase)
		},
		"finalizer removed": func(g git) { g.patchResource(`{"metadata": {"finalizers": null}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newWorld(t).git()
			g.controller()
			g.commitChart(volumeClaim("data")+"\n---\n"+valueMap, "waitForHooksOnly: true, deletionPolicy: Uninstall")
			g.isReadyAt(1)
			claim := g.get("v1/PersistentVolumeClaim/data").GetUID()
			g.delete(belayRelease + "shop")
			g.shows("Ready=Unknown", "AwaitingApproval", "The uninstall", "Orphan")
			takeBack(g)

			g.commitAs("shop", g.app(), "waitForHooksOnly: true")
			g.shows("Ready=True")
			require.NotNil(t, g.get("v1/ConfigMap/a"))
			require.Equal(t, claim, g.get("v1/PersistentVolumeClaim/data").GetUID())
		})
	}
}

func TestAnUninstallByHandOutlastsASecretThatIsCreatedAgain(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	secret := secretWith("v", "values.yaml: 'a: 1'")
	g.apply(secret)
	g.commitChart(valueMap, "valuesFrom: [{kind: Secret, name: v}]")
	g.isReadyAt(1)
	g.helm("uninstall", "shop").exits(0)
	g.shows("Stalled=True", "Uninstalled")
	g.delete("v1/Secret/v")
	g.apply(secret)
	require.Equal(t, v1alpha1.Superseded, g.afterPass().Phase)
}

func TestACommitThatUndoesTheFixOfAPausedRunNeedsApproval(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.commit("values: {web: {image: 'lab/web:missing', envSecret: late}}")
	g.shows("Stalled=True", "lab/web:missing")
	g.belay("fix", "shop", "--set", "web.image=lab/sh:2").exits(3, `secret "late" not found`)
	for _, values := range []string{brokenImage, "values: {web: {image: 'lab/web:missing', replicas: 1}}"} {
		g.commit(values)
		g.shows("Ready=Unknown", "AwaitingApproval", "would undo the fix", "web.image")
		require.Equal(t, "lab/sh:2", g.webImage())
	}
	g.commit("values: {web: {image: 'lab/sh:2'}}")
	g.isReadyAt(1)
}

func TestARefusedCommitEndsThePlanBeforeItAndNamesAPausedRun(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	const invalid = "values: {web: {cpu: bad}}"
	for _, refuse := range []func(){
		func() { g.commit(invalid, "requireApproval: true") },
		func() { g.commitAs("shop", "source: {repo: "+g.repo+", chart: shop, version: 9.9.9}") },
	} {
		g.commit("requireApproval: true")
		g.shows("Ready=Unknown", "AwaitingApproval")
		refuse()
		require.Nil(t, g.shows("Stalled=True", "Refused").Hold)
		g.belay("approve", "shop").exits(1)
	}
	g.commit(brokenImage)
	g.shows("Stalled=True", "lab/web:missing")
	g.commit(invalid)
	g.shows("Stalled=True", "Refused", "Revision 1 is still paused", "lab/web:missing")
}

func TestTheStatusOfARunThatWaitsHasItsCause(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.commit("values: {web: {probe: 'exit 1'}}")
	require.Equal(t, "Deployment/web", g.shows("Reconciling=True", "Readiness probe failed").Cause.Object)
	g.commit()
	g.shows("Reconciling=True", "Readiness probe failed", "A newer change")
}

func TestAReleaseThatLacksAnObjectIsNeitherAdoptedNorReady(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	chart := configMap("a") + "\n---\n" + job("once", "helm.sh/hook: pre-upgrade", "", "Never", "true")
	g.helm("install", "shop", g.chart(chart)).exits(0)
	g.delete("v1/ConfigMap/a")
	g.commitChart(chart, "interval: 1s, drift: Ignore")
	g.isReadyAt(2)

	hook := g.get("batch/v1/Job/once").GetUID()
	g.delete("v1/ConfigMap/a")
	g.shows("Ready=False", "ConfigMap/a", v1alpha1.RedeployAnnotation)
	g.annotate(v1alpha1.RedeployAnnotation)
	g.isReadyAt(3)
	require.Equal(t, hook, g.get("batch/v1/Job/once").GetUID(), "the hook has run for this input")
}

func TestARangeOfVersionsNeverLeadsBackToAnOlderChart(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	chart := g.chart(configMap("a"))
	g.release(chart, "1.0.0")
	require.NoError(t, os.Rename(g.dir+"/index.yaml", g.dir+"/stale"))
	g.release(chart, "1.1.0")
	commit := func(version string) {
		g.commitAs("shop", "source: {repo: "+g.repo+", chart: app, version: "+version+"}", "interval: 1s")
	}
	commit("1.x")
	require.Equal(t, "app-1.1.0", g.isReadyAt(1).Chart)
	require.NoError(t, os.Rename(g.dir+"/stale", g.dir+"/index.yaml"))
	status := g.shows("Reconciling=True", "1.0.0", "1.1.0")
	require.True(t, apimeta.IsStatusConditionTrue(status.Conditions, v1alpha1.Ready))
	require.Len(t, g.helmHistory(), 1)
	commit("1.0.x")
	require.Equal(t, "app-1.0.0", g.isReadyAt(2).Chart)
}
