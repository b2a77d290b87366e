package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/release"
)

const frozenForGood = "freezes: [{name: year-end, namespaces: [NS], until: '2099-01-04T00:00:00Z'}]"

func TestARunWaitsForAFreezeThatBeganAfterItsApproval(t *testing.T) {
	w := ruled(t, "")
	chart := w.oneValue()
	w.deploy(chart, "--set=a=1").exits(0)
	w.deploy(chart, "--set=a=2", "--require-approval").exits(3)

	w.setPolicy(frozenForGood)
	const which = "the freeze year-end lasts until 2099-01-04T00:00:00Z"
	w.belay("approve", "shop").exits(3, which, "Nothing has been changed")
	w.elsewhere().belay("retry", "shop").exits(3, which)
	w.belay("approve", "shop").exits(1, "an approval alone does not override a freeze")
	w.belay("skip", "shop").exits(1)
	w.deploy(chart, "--dry-run").exits(0, "the run would wait, since "+which)
	require.Equal(t, "year-end", w.status().Freezes[0].Name)
	require.Equal(t, []string{"deployed"}, w.helmHistory())

	w.setPolicy("")
	w.belay("status", "shop").exits(0, "a retry would continue the run")
	w.belay("retry", "shop").exits(0)
	require.Equal(t, "2", w.valueOfA())
}

func TestARunThatHasWaitedNeedsTheApprovalThatIsRequiredByThen(t *testing.T) {
	w := ruled(t, frozenForGood)
	w.deploy(w.oneValue(), "--set=a=1").exits(3, "year-end")
	w.setPolicy(approvalRequired)
	w.belay("retry", "shop").exits(3, "requires one", `+  a: "1"`)
	w.belay("approve", "shop").exits(0)
}

func TestAnOverrideNeedsAReasonAndIsForOneRun(t *testing.T) {
	w := ruled(t, "freezes: [{name: always, namespaces: [NS], schedule: '0 * * * *', duration: 1h}]")
	chart := w.oneValue()
	w.deploy(chart, "--set=a=1").exits(3, "the freeze always lasts until the cluster's policy is changed")
	w.belay("approve", "shop", "--override-freeze").exits(1, "needs a reason")
	w.belay("approve", "shop", "--override-freeze", "--reason=CVE").exits(0, "through the freeze always")
	w.belay("history", "shop").exits(0, "overrode the freeze always", "CVE")

	w.deploy(chart, "--set=a=2").exits(3)
	w.signal("approve", "--input", `{"overrideFreeze": true, "reason": "from the UI"}`)
	w.until(func() bool { return w.status().Phase == release.Succeeded })
	w.belay("rollback", "shop", "--yes").exits(3, "the freeze always")
	w.belay("abort", "shop").exits(0)
	w.belay("uninstall", "shop", "--yes").exits(3, "the freeze always")
	require.Equal(t, "2", w.valueOfA())
}

func TestARunThatHasBegunMayBeFixedOrRolledBackInAFreeze(t *testing.T) {
	w := ruled(t, "")
	chart := w.imageChart()
	w.deploy(chart, "--set=image=app:1").exits(0)
	w.deploy(chart, "--set=image=app:missing").exits(3)
	w.setPolicy(frozenForGood)
	w.belay("fix", "shop", "--set=image=app:2").exits(0)

	w.deploy(chart, "--set=image=other:missing").exits(3, "year-end")
	w.belay("approve", "shop", "--override-freeze", "--reason=urgent").exits(3, "was not found")
	w.belay("freeze", "shop", "--reason=incident").exits(0)
	w.belay("rollback", "shop", "--yes").exits(0)
	require.Equal(t, "app:2", w.webImage())
}

func TestAnUninstallThatHasDeletedNothingWaitsForAFreeze(t *testing.T) {
	w := ruled(t, "")
	w.deploy(w.yaml(volumeClaim("data")), "--wait=hookOnly").exits(0)
	w.belay("uninstall", "shop").exits(3, "destroys data")
	w.setPolicy(frozenForGood)
	w.belay("approve", "shop").exits(3, "year-end")
	require.Equal(t, []string{"deployed"}, w.helmHistory())
	w.belay("approve", "shop", "--override-freeze", "--reason=now").exits(0, "is uninstalled")
}

func TestOneReleaseIsFrozenWithNoPolicyAndNoRightBeyondHelms(t *testing.T) {
	w := newWorld(t).as(`[{apiGroups: [""], resources: [secrets, configmaps], verbs: ["*"]}]`)
	chart := w.oneValue()
	w.belay("freeze", "shop", "--reason=typo").exits(1, "there is no shop")
	w.deploy(chart, "--set=a=1").exits(0)
	w.belay("freeze", "shop").exits(1, "needs a reason")
	w.belay("freeze", "shop", "--reason=incident 7").exits(0, "belay unfreeze shop")
	w.belay("status", "shop").exits(0, "Frozen", "incident 7")
	w.belay("list").exits(0, "Succeeded (frozen)")
	w.helm("list").exits(0, "deployed")

	w.patch("v1/ConfigMap/shop", "someone", `{"data": {"a": "by hand"}}`)
	w.belay("drift", "shop", "--correct").exits(1, "not corrected during a freeze")
	w.deploy(chart, "--set=a=2", "--force-conflicts").exits(3, "incident 7", "belay unfreeze")
	w.belay("upgrade", "--install", "other", w.yaml(configMap("other"))).exits(0)
	require.Equal(t, "by hand", w.valueOfA())

	w.belay("unfreeze", "shop").exits(0, "is lifted", "belay retry shop")
	w.belay("unfreeze", "shop").exits(0, "no freeze of its own")
	w.belay("retry", "shop").exits(0)
	require.Equal(t, "2", w.valueOfA())
}

func TestTheControllerContinuesWithTheNewestCommitWhenAFreezeEnds(t *testing.T) {
	g := ruled(t, frozenForGood).git()
	first := g.controller()
	g.release(g.oneValue(), "1.0.0")
	commit := func(a string) { g.commitAs("shop", g.app(), "values: {a: "+a+"}, deletionPolicy: Uninstall") }
	commit("old")
	status := g.shows("Reconciling=True", "Frozen", "year-end lasts until 2099")
	require.Equal(t, v1alpha1.Waiting, status.Phase)
	commit("new")
	g.shows("Reconciling=True", "Frozen")
	first.stop(syscall.SIGKILL)
	g.controller()

	soon := time.Now().Add(5 * time.Second).Format(time.RFC3339)
	g.setPolicy("freezes: [{name: year-end, namespaces: [NS], until: '" + soon + "'}]")
	g.isReadyAt(1)
	require.Equal(t, "new", g.valueOfA())

	g.belay("freeze", "shop", "--reason=incident").exits(0)
	commit("urgent")
	g.shows("Reconciling=True", "Frozen", "incident")
	g.belay("approve", "shop", "--override-freeze", "--reason=the cure").exits(0)
	g.isReadyAt(2)

	require.NoError(t, g.client(g.ref(belayRelease+"shop")).Delete(background, "shop", meta.DeleteOptions{}))
	g.shows("Reconciling=True", "Frozen", "The uninstall waits")
	require.Equal(t, "urgent", g.valueOfA())
	g.belay("unfreeze", "shop").exits(0)
	g.until(func() bool { return g.resource("shop").Name == "" })
	require.Nil(t, g.valueOfA())
}

func TestASetWaitsForAFreeze(t *testing.T) {
	p := ruled(t, frozenForGood).platform()
	commit := func(a string) {
		p.plain("first", a)
		p.plain("second", a, after("first"))
	}
	commit("1")
	p.applyAll().exits(3, "year-end")
	p.applyAll().exits(3, "year-end")
	require.Empty(t, p.statusOf("first").Decisions)
	p.setPolicy("")
	p.applyAll().exits(0)

	p.setPolicy(frozenForGood)
	commit("2")
	p.applyAll("--require-approval").exits(3, "the run would wait")
	p.approve().exits(3, "year-end")
	p.approve("--override-freeze").exits(1, "needs a reason")
	p.approve("--override-freeze", "--reason=urgent").exits(0)
	require.Equal(t, "2", p.valueOf("second"))
}

func TestAFleetWaitsAtAFrozenMember(t *testing.T) {
	w := ruled(t, "freezes: [{name: year-end, namespaces: ['NS-[23]'], until: '2099-01-04T00:00:00Z'}]")
	f := w.fleet(w.oneValue(), "rollout: {waves: [1, 2]}", "", "", "")
	f.do("apply").exits(3, "year-end")
	require.Equal(t, "SPN", f.phases())
	f.do("skip").exits(1, "skip does not apply")
	f.do("approve", "--override-freeze", "--reason=urgent").exits(3, "year-end")
	require.Equal(t, "SSP", f.phases())
	w.setPolicy("")
	f.do("retry").exits(0)
}

func TestDriftInAFreezeDoesNotKeepTheNextCommitOut(t *testing.T) {
	g := ruled(t, "").git()
	g.controller()
	g.release(g.oneValue(), "1.0.0")
	commit := func(a string) { g.commitAs("shop", g.app(), "values: {a: "+a+"}, drift: Correct, interval: 2s") }
	commit("old")
	g.isReadyAt(1)
	g.belay("freeze", "shop", "--reason=incident").exits(0)
	_, err := lab.Client.CoreV1().ConfigMaps(g.namespace).Patch(background, "shop", types.MergePatchType,
		[]byte(`{"data": {"a": "by hand"}}`), meta.PatchOptions{FieldManager: "kubectl-patch"})
	require.NoError(t, err)
	commit("new")
	g.shows("Stalled=True", "conflict")
	require.Equal(t, "by hand", g.valueOfA())
	g.belay("unfreeze", "shop").exits(0)
	g.isReadyAt(2)
	require.Equal(t, "new", g.valueOfA())
}
