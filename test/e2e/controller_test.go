package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/release"
)

const brokenImage = "values: {web: {image: 'lab/web:missing'}}"

// The controller has only the rights that its chart gives it.
func TestTheNextCommitContinuesTheRunThatTheLastHasPaused(t *testing.T) {
	g := newWorld(t).git()
	g.belay("install", "belay", "../../deploy/chart", "--settle=0s",
		"--set", "controller.enabled=true,controller.namespaces={"+g.namespace+"}").exits(0)
	pod := manifest.Containers(g.get("apps/v1/Deployment/belay-controller"))[0]
	require.Contains(t, pod["args"], "--namespaces="+g.namespace)
	own := g.asUser(&api.AuthInfo{Token: g.token("belay-controller")})
	own.belay("list").exits(1, "forbidden")
	address := "127.0.0.1:" + g.freePort()

	g.commit()
	require.EqualValues(t, -1, g.resource("shop").Status.ObservedGeneration)
	own.controller("--leader-elect", "--listen", address)
	require.Equal(t, "shop-1.0.0", g.isReadyAt(1).Chart)

	g.release(shop, "1.1.0")
	g.commit(brokenImage)
	paused := g.shows("Stalled=True", "lab/web:missing")
	require.Equal(t, v1alpha1.Paused, paused.Phase)
	require.True(t, apimeta.IsStatusConditionFalse(paused.Conditions, v1alpha1.Ready))
	require.Nil(t, apimeta.FindStatusCondition(paused.Conditions, v1alpha1.Reconciling))
	require.Equal(t, "Deployment/web", paused.Cause.Object)
	require.NotEmpty(t, paused.Events)
	require.Equal(t, g.status().Hold.ID, paused.Hold.ID)
	g.until(func() bool {
		_, metrics := fetch("http://" + address + "/metrics")
		return strings.Contains(metrics, g.fill(`belay_release_phase{name="shop",namespace="NS",phase="Paused"} 1`)) &&
			strings.Contains(metrics, "belay_release_hold_age_seconds{")
	})

	g.commit("values: {web: {image: 'lab/sh:2'}}")
	require.Equal(t, "shop-1.1.0", g.isReadyAt(2).Chart)
	require.Equal(t, 2, g.ran("migrations"))
	require.Equal(t, "lab/sh:2", g.webImage())
	require.Equal(t, []string{"superseded", "deployed"}, g.helmHistory())
	for _, path := range []string{"/healthz", "/readyz"} {
		code, _ := fetch("http://" + address + path)
		require.Equal(t, http.StatusOK, code)
	}
	g.until(func() bool {
		selector := meta.ListOptions{FieldSelector: "involvedObject.kind=BelayRelease,reason=Paused,type=Warning"}
		events, err := lab.Client.CoreV1().Events(g.namespace).List(background, selector)
		return err == nil && len(events.Items) == 1
	})
}

func TestTheAPIServerRefusesABadResource(t *testing.T) {
	g := newWorld(t).git()
	const account, source = "serviceAccountName: a, ", "source: {repo: 'https://x.test', chart: c}"
	require.NoError(t, g.tryToApply(resourceWith("shop", account+source)))
	require.ErrorContains(t, g.tryToApply(resourceWith(strings.Repeat("x", 54), account+source)), "53 characters")
	for spec, want := range map[string]string{
		source:                        "serviceAccountName: Required",
		account + "source: {}":        "either repo or fluxRef",
		account + "source: {path: .}": "only belay apply",
		account + "source: {repo: 'https://x.test'}":                                   "needs the chart's name",
		account + "source: {repo: 'https://me:pw@x.test', chart: c}":                   "spec.source.repo",
		account + "source: {repo: 'file:///etc', chart: c}":                            "spec.source.repo",
		account + "source: {repo: 'https://x.test', chart: ../c}":                      "spec.source.chart",
		account + "source: {fluxRef: {kind: Bucket, name: b}, version: '1'}":           "go with repo",
		account + source + ", interval: 0s":                                            "1s or more",
		account + source + ", interval: 1d":                                            "such as 90s",
		account + source + ", timeout: 99999999999999h":                                "spec.timeout",
		account + source + ", drift: Fix":                                              `"Correct"`,
		account + source + ", valuesFrom: [{kind: Secret, name: s, namespace: other}]": "unknown field",
	} {
		require.ErrorContains(t, g.tryToApply(resourceWith("shop", spec)), want, spec)
	}
}

func TestAKilledControllerContinuesFromAnEmptyDisk(t *testing.T) {
	g := newWorld(t).git()
	flag, open := g.gated()
	first := g.controller()
	g.commit("values: {web: {envSecret: late}, " + migrationOf(flag) + "}")
	g.awaitMigrations(1)
	first.stop(syscall.SIGKILL)
	open()

	second := g.controller()
	g.shows("Stalled=True", `secret "late" not found`)
	second.stop(syscall.SIGKILL)
	g.createLateSecret()
	retry := g.elsewhere().belay("retry", "shop").says("Waiting for Belay's controller")
	g.controller()
	retry.exits(0)
	g.isReadyAt(1)
	require.Equal(t, 1, g.ran("migrations"))
	require.NoDirExists(t, retry.home+"/data", "the run stays with the controller")
}

func TestAStandbyTakesOverFromALeaderThatStops(t *testing.T) {
	g := newWorld(t).git()
	leader := g.controller("--leader-elect").says("Leading")
	standby := g.controller("--leader-elect").says("to acquire leader lease")
	g.commitChart(configMap("a"), "requireApproval: true")
	g.shows("Ready=Unknown", "AwaitingApproval")
	require.NotContains(t, standby.said(), "Leading")
	require.Equal(t, 0, leader.stop(syscall.SIGTERM), leader.said())
	g.belay("approve", "shop").exits(0)
	g.isReadyAt(1)
}

func TestAPersonsFixAndRollbackStandUntilTheInputChanges(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.commit()
	g.isReadyAt(1)
	g.deploy(shop).exits(1, g.fill("the BelayRelease NS/shop manages this release"))
	g.belay("uninstall", "shop").exits(1, "manages this release")
	g.belay("plan", "shop", shop).exits(0, "would be refused")
	g.commit(brokenImage)
	g.shows("Stalled=True", "lab/web:missing")

	g.belay("fix", "shop", "--set", "web.image=lab/sh:2").exits(0)
	g.isReadyAt(2)
	g.shows("Overridden=True", "web.image", "admin")
	g.afterPass()
	require.Equal(t, "lab/sh:2", g.webImage())
	g.commit("values: {web: {image: 'lab/sh:2'}}")
	require.Nil(t, apimeta.FindStatusCondition(g.isReadyAt(3).Conditions, v1alpha1.Overridden))

	g.commit("values: {web: {image: 'lab/sh:2', envSecret: late}}")
	g.shows("Stalled=True", "late")
	g.belay("rollback", "shop", "--yes").exits(0)
	g.shows("Stalled=True", "RolledBack", "admin rolled the release back to revision 3")
	g.createLateSecret()
	require.Equal(t, v1alpha1.Aborted, g.afterPass().Phase)
	require.Len(t, g.helmHistory(), 5)
	g.annotate(v1alpha1.RedeployAnnotation)
	g.isReadyAt(6)

	g.helm("rollback", "shop", "3", "--no-hooks").exits(0)
	g.shows("Stalled=True", "ChangedOutside")
	g.commit("values: {web: {image: 'lab/sh:2'}}")
	g.isReadyAt(7) // which has this input, and so is adopted
}

func TestAnInputThatChangesAFinishedHookWaitsForAChoice(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.commit(brokenImage)
	g.shows("Stalled=True", "lab/web:missing")
	g.commit("values: {migration: {schema: 2}, web: {envSecret: late}}")
	g.shows("Stalled=True", "ChangedHooks", "Job/migrate")
	g.afterPass()
	require.Len(t, g.status().Decisions, 1, "the input is offered once")
	g.belay("fix", "shop", "--keep-hooks").exits(3, `secret "late" not found`)
	require.Equal(t, 1, g.ran("migrations"))

	g.commit("values: {migration: {schema: 3}}")
	g.shows("Stalled=True", "ChangedHooks")
	g.commit("values: {migration: {schema: 3}}", "changedHooks: Rerun")
	require.Nil(t, apimeta.FindStatusCondition(g.isReadyAt(1).Conditions, v1alpha1.Overridden))
	require.Equal(t, 2, g.ran("migrations"))
}

const valueMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: "{{ .Values.a }}"}}`

func TestAnApprovalIsForWhatGitHasNow(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.commitChart(valueMap, "values: {a: 1}")
	g.isReadyAt(1)
	commit := func(a string) string {
		g.commitAs("shop", g.app(), "requireApproval: true, values: {a: "+a+"}")
		status := g.shows("Ready=Unknown", "AwaitingApproval")
		require.Len(t, status.Conditions, 1, "it is neither reconciling nor stalled")
		return status.Hold.ID
	}
	old := commit("2")
	commit("3")
	g.belay("approve", "shop", "--hold", old).exits(1, "now on hold with the ID")
	g.commitAs("shop", g.app(), "requireApproval: true, values: {a: 1}")
	g.isReadyAt(1)

	commit("3")
	g.belay("abort", "shop").exits(0)
	g.shows("Stalled=True", "Aborted")
	commit("4")
	g.belay("approve", "shop").exits(0)
	g.isReadyAt(2)
	require.Equal(t, "4", g.data("v1/ConfigMap/a")["a"])
}

func TestAPersonsPauseOutlastsACommitAndTheController(t *testing.T) {
	g := newWorld(t).git()
	controller := g.controller()
	slow := job("work", "", "", "Never", "sleep 200")
	g.commitChart(slow+"\n---\n"+valueMap, "values: {a: 1}")
	g.until(func() bool { return g.get("v1/ConfigMap/a") != nil })
	g.belay("pause", "shop", "--reason", "wait").exits(0)
	g.commitAs("shop", g.app(), "values: {a: 2}")
	g.shows("Stalled=True", "paused by admin: wait", "No change to the spec")
	require.Equal(t, "1", g.data("v1/ConfigMap/a")["a"])

	controller.stop(syscall.SIGKILL)
	g.belay("abort", "shop").exits(0, "The controller has not answered")
}

func TestAChangedOptionContinuesAPausedRunAndStartsNone(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	template := deployment("web", "image: 'lab/web:missing'")
	g.commitChart(template)
	g.shows("Stalled=True", "lab/web:missing")
	g.commitAs("shop", g.app(), "waitForHooksOnly: true")
	g.isReadyAt(1)
	g.commitAs("shop", g.app(), "timeout: 1m")
	g.shows("Ready=False", "NotReady", "Deployment/web")
	require.Len(t, g.helmHistory(), 1)
}

func TestAPassOverAnUnchangedReleaseWritesNothing(t *testing.T) {
	g := newWorld(t).git()
	var writes, passes atomic.Int32
	watched := g.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if isWrite(r) && !strings.HasSuffix(r.URL.Path, "/events") {
			writes.Add(1)
		}
		if strings.HasSuffix(r.URL.Path, "/configmaps/random") {
			passes.Add(1)
		}
		cluster.ServeHTTP(reply, r)
	})
	first := watched.controller()
	const random = `{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {a: {{ randAlpha 9 | quote }}}}`
	g.commitChart(random, "interval: 1s", "drift: Correct")
	g.shows("Drifted=False")
	awaitPasses := func() {
		seen := passes.Load()
		g.until(func() bool { return passes.Load() >= seen+3 })
	}
	awaitPasses()
	writes.Store(0)
	awaitPasses()
	first.stop(syscall.SIGKILL)
	watched.controller()
	awaitPasses()
	require.Zero(t, writes.Load())
}

func TestAResourceWaitsForItsDependencies(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.release(g.chart(`{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}}`), "1.0.0")
	uninstall := "deletionPolicy: Uninstall"
	g.commitAs("shop", g.app(), uninstall, "dependsOn: [{name: database}]")
	g.shows("Reconciling=True", "DependencyNotReady", "database does not exist")
	g.commitAs("database", g.app(), uninstall, "dependsOn: [{name: shop}]")
	g.shows("Stalled=True", "cycle")
	g.commitAs("database", g.app(), uninstall, "requireApproval: true")
	g.shows("Reconciling=True", "database is not ready")
	g.resourceShows("database", "Ready=Unknown", "AwaitingApproval")
	require.Nil(t, g.get("v1/ConfigMap/shop"))
	g.belay("approve", "database").exits(0)
	g.isReadyAt(1)

	g.commitAs("database", g.app(), uninstall)
	g.commitAs("shop", g.app(), uninstall, "requireApproval: true, dependsOn: [{name: database}]")
	g.isReadyAt(1)
	g.delete(belayRelease + "database")
	g.delete(belayRelease + "shop")
	g.resourceShows("database", "Reconciling=True", "DependentNotUninstalled")
	g.shows("Ready=Unknown", "AwaitingApproval")
	g.belay("approve", "shop").exits(0)
	g.until(func() bool { return g.resource("database").Name == "" })
	require.Nil(t, g.get("v1/ConfigMap/database"))
}

func TestDeletingAResourceLeavesItsReleaseUnlessItSaysOtherwise(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.commitChart(volumeClaim("data"), "waitForHooksOnly: true")
	g.isReadyAt(1)
	require.Empty(t, g.resource("shop").Finalizers)
	g.delete(belayRelease + "shop")
	require.Equal(t, []string{"deployed"}, g.helmHistory())

	g.commitAs("shop", g.app(), "waitForHooksOnly: true, deletionPolicy: Uninstall")
	g.isReadyAt(1)
	g.delete(belayRelease + "shop")
	g.shows("Ready=Unknown", "AwaitingApproval", "PersistentVolumeClaim/data")
	g.belay("abort", "shop").exits(0)
	g.shows("Stalled=True", "NotUninstalled", "Orphan")
	g.commitAs("shop", g.app(), "deletionPolicy: Orphan")
	g.until(func() bool { return g.resource("shop").Name == "" })
	require.NotNil(t, g.get("v1/PersistentVolumeClaim/data"))
}

// This test removes the CRD from the whole cluster, and so runs alone.
func TestDeletingTheCRDUninstallsNothing(t *testing.T) {
	g := serialWorld(t).git()
	g.controller()
	g.commitChart(configMap("a"), "deletionPolicy: Uninstall")
	g.isReadyAt(1)
	g.delete("apiextensions.k8s.io/v1/CustomResourceDefinition/belayreleases.belay.dev")
	g.until(func() bool {
		catalog, err := g.cluster().Discover(background)
		return err == nil && !catalog.HasGroup("belay.dev")
	})
	require.Equal(t, []string{"deployed"}, g.helmHistory())
	g.deploy(g.yaml(configMap("b"))).exits(0)
	g.belay("controller").exits(1, "no BelayRelease CRD")
}

func TestTheControllerWorksWithAnExternalTemporalAndItsSignals(t *testing.T) {
	g := newWorld(t).git()
	g.lifetime = time.Hour
	team := g.team()
	team.controller("--ui-url", "https://temporal.test")
	g.commitChart(valueMap, "requireApproval: true")
	require.Contains(t, g.shows("Ready=Unknown", "AwaitingApproval").Link, "https://temporal.test/namespaces/default")
	team.spawn(g.temporalProgram(), "workflow", "signal",
		"--workflow-id", g.status().WorkflowID, "--name", "approve").exits(0)
	g.isReadyAt(1)

	for i, person := range []world{team, g.elsewhere()} {
		g.commitAs("shop", g.app(), "requireApproval: true, values: {a: "+string(rune('a'+i))+"}")
		g.shows("Ready=Unknown", "AwaitingApproval")
		person.belay("approve", "shop").exits(0)
		g.isReadyAt(2 + i)
		require.Equal(t, release.Succeeded, g.status().Phase)
		require.Contains(t, g.status().ManagedBy, "BelayRelease")
	}
}

func TestWhatHelmDoesInTheMiddleOfARunStands(t *testing.T) {
	t.Parallel()
	for reason, command := range map[string][]string{
		"ChangedOutside": {"rollback", "shop", "1", "--no-hooks"}, "Uninstalled": {"uninstall", "shop", "--no-hooks"},
	} {
		t.Run(reason, func(t *testing.T) {
			g := newWorld(t).git()
			g.controller()
			g.commit()
			g.isReadyAt(1)
			flag, open := g.gated()
			g.commit("values: {" + migrationOf(flag) + "}")
			g.awaitMigrations(2)
			g.helm(command...).exits(0)
			open()
			g.shows("Stalled=True", reason)
			require.Equal(t, 2, g.ran("migrations"))
		})
	}
}

// migrationOf turns the flag of a gated migration into values.
func migrationOf(flag string) string {
	return fmt.Sprintf("migration: {script: %q}", strings.TrimPrefix(flag, "--set-literal=migration.script="))
}

func TestAnInputThatWasOnlyOfferedDoesNotComeBackUnasked(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.commit()
	g.isReadyAt(1)
	g.commit(brokenImage)
	hold := g.shows("Stalled=True", "lab/web:missing").Hold.ID
	offer := func() {
		g.commit("values: {migration: {schema: 2}}")
		g.shows("Stalled=True", "ChangedHooks")
	}
	offer()
	g.commit(brokenImage)
	require.Equal(t, hold, g.shows("Stalled=True", "lab/web:missing").Hold.ID)
	g.belay("fix", "shop", "--rerun-hooks").exits(1, "needs values")

	offer()
	g.belay("rollback", "shop", "--yes").exits(0)
	g.shows("Stalled=True", "RolledBack")
	require.Equal(t, 2, g.ran("migrations"))
}
