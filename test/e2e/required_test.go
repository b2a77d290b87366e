package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

// ruled is a user in a cluster with that policy, in which NS stands for the namespace.
func ruled(t *testing.T, policy string) world {
	w := newWorld(t).withOwnPolicy()
	w.setPolicy(policy)
	return w
}

const approvalRequired = "approval: {requiredIn: [NS]}"

// oneValue is a chart with one ConfigMap, whose key a has the value of that name.
func (w world) oneValue() string {
	return w.chart("{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {a: '{{ .Values.a }}'}}")
}

func (w world) valueOfA() any { return platform{world: w}.valueOf("shop") }

func TestEveryRunNeedsTheApprovalThatThePolicyRequires(t *testing.T) {
	w := ruled(t, approvalRequired)
	chart := w.oneValue()
	const why = "the cluster's policy requires one"
	w.deploy(chart, "--set=a=1", "--dry-run").exits(0, "would need approval", why)
	w.deploy(chart, "--set=a=1").exits(3, why, `+  a: "1"`)
	require.Nil(t, w.valueOfA())
	w.belay("approve", "shop").exits(0)
	w.deploy(chart, "--set=a=1", "--skip-unchanged").exits(0, "is unchanged")

	w.linked().sh("helm upgrade shop --set=a=2 "+chart).exits(3, why)
	w.signal("approve")
	w.until(func() bool { return w.status().Phase == release.Succeeded })

	w.belay("rollback", "shop", "--yes").exits(3, why)
	w.belay("abort", "shop").exits(0)
	w.belay("uninstall", "shop", "--yes").exits(3, why)
	require.Equal(t, "2", w.valueOfA())
	w.belay("approve", "shop").exits(0, "is uninstalled")

	w.setPolicy("approval: {requiredIn: ['NS-*']}")
	w.deploy(chart).exits(0)
}

func TestOnlyTheRollbackOfAFailedRunNeedsNoApproval(t *testing.T) {
	w := ruled(t, "")
	chart := w.imageChart()
	w.deploy(chart, "--set=image=app:1").exits(0)
	w.deploy(chart, "--set=image=app:2").exits(0)
	w.setPolicy(approvalRequired)
	w.deploy(chart, "--set=image=app:missing").exits(3, "requires one")
	w.belay("approve", "shop").exits(3, "was not found")
	w.belay("fix", "shop", "--set=image=other:missing").exits(3, "requires one")
	w.belay("approve", "shop").exits(3, "was not found")

	w.belay("rollback", "shop", "1", "--yes").exits(3, "requires one")
	w.belay("abort", "shop").exits(0)
	w.belay("rollback", "shop", "--yes").exits(0)
	require.Equal(t, "app:2", w.webImage())
}

func TestAFleetStopsOnceBeforeItsGuardedNamespaces(t *testing.T) {
	w := ruled(t, "approval: {requiredIn: ['NS-[3-5]']}")
	f := w.fleet(w.oneValue(), "values: {a: 1}\nrollout: {waves: [1, 2], maxParallel: 2}", "", "", "", "", "")
	f.do("apply").exits(3, "wave 3 needs approval, since the cluster's policy requires one", `+  a: "1"`)
	require.Equal(t, []string{"m3", "m4", "m5"}, f.status().Gate.Members)
	require.Equal(t, []any{"1", nil}, []any{f.member(2).valueOfA(), f.member(3).valueOfA()})

	f.on(w.elsewhere()).do("approve", "--reason=change 7").exits(0)
	require.Equal(t, "SSSSS", f.phases())
	require.Equal(t, "change 7", f.member(5).status().Decisions[0].Reason)
}

func TestASetAndTheControllerNeedTheApprovalToo(t *testing.T) {
	w := ruled(t, approvalRequired)
	p := w.platform()
	p.plain("first", "1")
	p.plain("second", "1", after("first"))
	p.applyAll().exits(3, "requires one")
	require.Nil(t, p.valueOf("first"))
	p.approve().exits(0)
	require.Equal(t, "1", p.valueOf("second"))

	g := w.git()
	g.controller()
	g.commitChart(configMap("one"))
	g.shows("Ready=Unknown", "AwaitingApproval", "requires one")
	g.belay("approve", "shop").exits(0)
	g.isReadyAt(1)
}

func TestAPolicyIsCheckedWithNoCluster(t *testing.T) {
	w := newWorld(t)
	w.kubeconfig = "/nowhere"
	dir := w.files(
		"good.yaml", "freezes: [{name: always, namespaces: ['*'], from: '2020-01-01T00:00:00Z'}]",
		"empty.yaml", "",
		"bad.yaml", "approval:\n  requiredIn: [Prod]")
	w.belay("policy", "check", dir+"/good.yaml").exits(0, "is a valid policy", "always, in *: in force now")
	w.belay("policy", "check", dir+"/empty.yaml").exits(1, "is empty")
	w.belay("policy", "check", dir+"/bad.yaml").exits(1, "bad.yaml, line 2:")
}

func TestAClusterWithNoPolicyIsAskedForItOnce(t *testing.T) {
	var policyReads, others atomic.Int32
	w := newWorld(t).withOwnPolicyBehind(func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		switch address := r.URL.Path + r.URL.Query().Get("labelSelector"); {
		case strings.HasSuffix(address, "/belay-policy"):
			policyReads.Add(1)
		case strings.Contains(address, "audit"), strings.Contains(address, "belay.freeze"):
			others.Add(1)
		}
		cluster.ServeHTTP(w, r)
	})
	w.deploy(w.oneValue()).exits(0)
	require.Equal(t, []int32{1, 0}, []int32{policyReads.Load(), others.Load()})
}

func TestAFleetThatIsRolledBackAtItsGateLeavesTheGuardedMemberAsItIs(t *testing.T) {
	w := ruled(t, "")
	f := w.fleet(w.oneValue(), "values: {a: 1}", "", "")
	f.do("apply").exits(0)
	w.setPolicy("approval: {requiredIn: [NS-2]}")
	f.edit("a: 1", "a: 2")
	f.do("apply").exits(3)
	f.do("rollback", "--yes").exits(0)
	require.Equal(t, "1", f.member(1).valueOfA())
	require.Equal(t, []string{"deployed"}, f.member(2).helmHistory())
	require.Equal(t, release.Aborted, f.member(2).status().Phase)
}

func TestAFleetsRollbackAndFixAreThoseOfWhoeverDecidesThem(t *testing.T) {
	w := ruled(t, "")
	f := w.fleet(w.oneValue(), "values: {a: 1}", "", "")
	as := func(name string) testFleet {
		return f.on(w.with("HELM_KUBEASUSER="+name, "HELM_KUBEASGROUPS=system:masters"))
	}
	as("starter").do("apply").exits(0)
	f.edit("a: 1", "a: 2")
	as("starter").do("apply").exits(0)
	as("fixer").do("fix", "--set=a=3", "--reason=a typo").exits(0)
	entries := f.member(1).auditEntries()
	fixed := entries[len(entries)-1]
	require.Equal(t, []string{"fixer", "with a fix by fixer: a typo"}, []string{fixed.By, fixed.Reason})

	w.setPolicy("approval: {requiredIn: [NS-2], notBySelf: true}")
	as("on-call").do("rollback", "--yes", "--reason=it is slow").exits(3)
	as("on-call").do("approve").exits(1, "someone else must approve")
	as("starter").do("approve").exits(4, "2 rolled back")
	entries = f.member(2).auditEntries()
	last := entries[len(entries)-1]
	require.Equal(t, []string{"rollback", "on-call", "it is slow"}, []string{last.Action, last.By, last.Reason})
}
