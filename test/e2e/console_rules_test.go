package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestInTheConsoleAReleaseFromGitShowsItsSourceAndTheLinesToCommit(t *testing.T) {
	g := newWorld(t).git()
	g.controller()
	g.release(g.imageChart(), "1.0.0")
	g.commitAs("later", g.app(), "dependsOn: [{name: shop}]")
	g.commitAs("shop", g.app(), "values: {image: 'app:missing'}")
	g.shows("Stalled=True")
	b := g.browse(g.console())
	b.enter("q", g.namespace+" git")
	b.click("Search")
	b.follow("/releases/" + g.namespace + "/later")
	b.reads("git-waiting", "later is not installed", "Depends on")
	b.click(g.namespace + "/shop")
	b.reads("git-paused", "From Git", "from "+g.repo, "A commit that corrects")
	b.click("Fix…")
	b.enter("values", "image=app:1")
	b.click("Show the diff")
	b.reads("git-fix", "spec:\n  values:\n    image: app:1")
	b.click("Send this fix")
	b.reaches("Succeeded")
	b.reads("git-overridden", "overrides the spec in: image", "spec:\n  values:\n    image: app:1")
}

func TestInTheConsoleASetIsReviewedOnOnePageAndApprovedBySomeoneElse(t *testing.T) {
	p := ruled(t, "approval: {notBySelf: true}").platform()
	p.plain("first", "1")
	p.plain("second", "2", after("first"))
	job := p.as("ci").applyAll("--require-approval", "--decision-timeout=5m", "--description=two at once").
		says("awaiting approval")

	b := p.browse(p.as("ci").console())
	b.enter("q", p.namespace+"/first")
	b.click("Search")
	b.shows("Waiting for someone else")
	b.until(func() bool { return evaluate[bool](b, `location.search.includes("first")`) })
	page := evaluate[string](b, `document.querySelector("#all a").pathname`)
	b.follow(page)
	b.reads("set-own", "someone else must approve it")
	require.Equal(t, http.StatusConflict, b.post(page, "action=approve"))

	address, token, _ := strings.Cut(p.as("lead").console(), "/?")
	b.do(chromedp.Navigate(address + page + "?" + token))
	b.reads("set", "two at once", "create ConfigMap/first", "create ConfigMap/second",
		"deploys what is approved by then")
	require.True(t, b.isAbove("#plan", "#decide"))
	b.enter("reason", "change 7")
	b.click("Approve")
	job.exits(0)
	b.reads("set-done", "Its releases have been started", "lead chose approve for the plan", "“change 7”")
	require.Equal(t, "2", p.valueOf("second"))
}

func TestInATeamsConsoleASetNeedsTheRoleInEachOfItsNamespaces(t *testing.T) {
	w := newWorld(t)
	other := serialWorld(t)
	w.as(allRights)
	c := w.teamConsole("temporal.address=")
	c.grant("approver")
	c.start(c.pod.elsewhere())
	p := w.platform()
	p.plain("first", "1")
	planOf := func() string {
		return "/sets/" + decode[release.SetStatus](p.applyAll("--require-approval", "-o=json").exits(3)).Proposal.ID
	}
	b := w.browse("about:blank")
	alone := planOf()
	p.put("hidden.yaml", strings.Replace(resourceWith("hidden", "source: {path: "+w.oneValue()+"}"),
		"name: hidden", "name: hidden, namespace: "+other.namespace, 1))
	both := planOf()
	c.signIn(b, "approver", both)
	b.reads("set-hidden", "1 more release that you may not see")
	b.lacks(other.namespace)
	require.Equal(t, http.StatusConflict, b.post(both, "action=approve"))
	require.Equal(t, http.StatusConflict, b.post(alone, "action=approve"))

	p.put("hidden.yaml", "")
	b.do(chromedp.Navigate(c.url + planOf()))
	b.click("Approve")
	b.reaches("Approved")
	b.reads("set-approved", "deployed when its pipeline runs again")
	p.applyAll("--require-approval").exits(0)
	require.Equal(t, "approver@example.com", p.statusOf("first").Decisions[0].By)
}

func TestInATeamsConsoleAFreezeIsSetByOneOverriddenByAnotherAndAuditedByAThird(t *testing.T) {
	w := newWorld(t)
	other := serialWorld(t)
	other.deploy(other.yaml(configMap("a"))).exits(0)
	other.patch("v1/Secret/belay.journal.shop.v1", "someone", `{"stringData": {"journal": "torn"}}`)
	other.belay("history").exits(1, "damaged") // which is no concern of those who may not see that namespace
	w.as(allRights)
	c := w.teamConsole("temporal.address=")
	for _, role := range []string{"viewer", "operator", "overrider"} {
		c.grant(role)
	}
	chart := w.oneValue()
	w.deploy(chart, "--set", "a=1").exits(0)
	c.start(c.pod.elsewhere())
	b := w.browse("about:blank")

	c.signIn(b, "operator", w.page())
	b.click("Freeze…")
	b.reads("freeze", "Keeps new runs from changing shop", "(required)")
	b.enter("reason", "=incident 7")
	b.click("Freeze")
	b.shows("operator@example.com froze it at")
	w.deploy(chart, "--set", "a=2").exits(3, "incident 7")
	b.click("Show the choices")
	b.reads("frozen", "Override the freeze: operator@example.com lacks the verb override",
		"Continue: That is possible only once the freeze has ended")
	require.Equal(t, http.StatusForbidden, b.post(w.page(), b.shownHold()+"&action=approve override&confirmed=yes"))
	b.click("Freezes")
	b.reads("freezes", "“=incident 7”")

	c.signIn(b, "overrider", w.page())
	b.click("Override the freeze…")
	b.shows("(required)")
	b.enter("reason", "the cure")
	b.click("Override the freeze")
	b.reaches("Succeeded")
	b.shows("It overrode the freeze that operator@example.com set")
	b.click("Lift the freeze…")
	b.click("Lift the freeze")
	w.until(func() bool { return w.status().OwnFreeze == nil })
	w.belay("freeze", "shop", "--reason==again").exits(0)

	c.signIn(b, "viewer", "/audit")
	b.reads("audit", "“the cure”", "upgrade: Succeeded")
	b.lacks(other.namespace + "/")
	b.enter("by", "overrider")
	b.click("Filter")
	b.shows("1 entry")
	const download = `(r => (r.open("GET", %q, false), r.send(), r.responseText))(new XMLHttpRequest())`
	exported := evaluate[string](b, download, evaluate[string](b, `document.querySelector(".filters a").href`))
	require.Len(t, strings.Split(strings.TrimSpace(exported), "\n"), 2, exported)
	require.Contains(t, evaluate[string](b, download, "/audit.csv?release=shop"), ",'=again,")
	require.Equal(t, 1, strings.Count(evaluate[string](b, download, "/audit.csv?namespace="+other.namespace), "\n"))
}

func TestInTheConsoleThePolicysFreezesAreShownWithTheirTimes(t *testing.T) {
	w := ruled(t, `freezes: [{name: year-end, namespaces: [NS], until: '2099-01-04T00:00:00Z'},
  {name: leap-day, namespaces: ['*'], schedule: '0 0 29 2 *', duration: 1h, timeZone: Asia/Tokyo}]`)
	w.deploy(w.oneValue()).exits(3, "once the freeze has ended: belay retry")
	b := w.browse(w.console("shop"))
	b.reaches("Frozen")
	b.shows("year-end: in force until Sun 4 Jan 2099")
	b.click("Freezes")
	b.reads("freezes-planned", "leap-day", "29 Feb", "JST")

	w.setPolicy("")
	b.click("← Overview")
	b.follow(w.page())
	b.click("Continue")
	b.reaches("Succeeded")
}

func TestATeamsConsoleContinuesItsOwnRunsAfterARestartAndNoOthers(t *testing.T) {
	w := newWorld(t)
	w.as(allRights)
	c := w.teamConsole("temporal.address=,rbac.namespaces={" + w.namespace + "}")
	c.grant("approver")
	gated, open := w.gated()
	w.deploy(shop, gated, "--require-approval").exits(3)
	laptop := w.elsewhere()
	laptop.belay("install", "other", w.yaml(deployment("slow", "image: app")), "--soak=1h", "--detach").exits(0)
	laptop.killEngine()

	first := c.pod.elsewhere()
	stop := c.start(first)
	b := w.browse("about:blank")
	c.signIn(b, "approver", w.page())
	b.click("Approve")
	w.awaitMigrations(1)
	stop()
	first.killEngine()
	open()

	c.start(c.pod.elsewhere())
	b.reaches("Succeeded")
	require.Equal(t, 1, w.ran("migrations"))
	require.True(t, platform{world: w}.statusOf("other").OwnerLost)
}

func TestATeamsConsoleContinuesItsFleetAfterARestart(t *testing.T) {
	w := newWorld(t)
	gate := filepath.Join(lab.Dir, w.namespace+".gate")
	waits := fmt.Sprintf(`values: {version: a, then: "until test -e %s; do sleep 0.1; done"}`, gate)
	f := w.fleet(w.versioned(), waits+"\nrollout: {waves: [1, 2, 100%], approveWaves: true}", "", "", "")
	w.write(gate, "")
	f.do("apply").exits(3)
	require.NoError(t, os.Remove(gate))
	home := f.member(1)
	home.as(allRights)
	home.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, name: deployer, namespace: NS}]}`)
	c := home.teamConsole("temporal.address=,rbac.namespaces={" + home.namespace + "}")
	c.grant("approver")

	first := c.pod.elsewhere()
	stop := c.start(first)
	b := w.browse("about:blank")
	c.signIn(b, "approver", "/fleets/"+home.namespace+"/"+f.namespace)
	b.click("Approve this wave")
	f.member(2).awaitMigrations(1)
	stop()
	first.killEngine()
	w.write(gate, "")

	c.start(c.pod.elsewhere())
	b.shows("wave 3 needs approval")
	require.Equal(t, "a a -", f.versions())
}
