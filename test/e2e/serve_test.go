package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// teamConsole is belay serve with the arguments and the rights that the chart gives it, and its OIDC provider.
type teamConsole struct {
	world
	provider     *mockoidc.MockOIDC
	address, url string
	args         []string
	// pod is its own account and home.
	pod world
}

// teamConsole installs the chart. Its release, and so the roles, are named after the namespace.
func (w world) teamConsole(values string) teamConsole {
	provider, err := mockoidc.Run()
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = provider.Shutdown() })
	address := "127.0.0.1:" + w.freePort()
	c := teamConsole{world: w, provider: provider, address: address, url: "http://" + address}
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: oidc}}")
	w.belay("install", w.namespace, "../../deploy/chart", "--settle=0s", "--set", strings.Join([]string{
		"console.enabled=true,rbac.impersonateServiceAccount=deployer,console.url=" + c.url,
		"console.oidc.secret=oidc,console.oidc.scopes={email,groups},console.oidc.groupsPrefix=sso:",
		"console.oidc.issuer=" + provider.Issuer(), values,
	}, ","), "--set-literal=console.oidc.clientID="+provider.ClientID).exits(0)
	name := w.namespace + "-console"
	deployed, err := lab.Client.AppsV1().Deployments(w.namespace).Get(background, name, meta.GetOptions{})
	require.NoError(w.t, err)
	c.args = append(deployed.Spec.Template.Spec.Containers[0].Args, "--listen", address)
	c.pod = w.asUser(&api.AuthInfo{Token: w.token(name)}).with("BELAY_OIDC_CLIENT_SECRET=" + provider.ClientSecret)
	return c
}

func (c teamConsole) start(pod world) (stop func()) {
	server := pod.belay(c.args...).says("Serving the console")
	stop = func() { server.stop(syscall.SIGKILL) }
	c.t.Cleanup(stop)
	return stop
}

// grant binds one of the chart's roles in this namespace, to the provider's group of that name.
func (c teamConsole) grant(role string) {
	c.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NS-%[1]s},
  subjects: [{kind: Group, name: "sso:%[1]s"}]}`, role))
}

// expect makes ROLE@example.com the next person at the provider.
func (c teamConsole) expect(role string, otherGroups ...string) {
	c.provider.QueueUser(&mockoidc.MockUser{
		Subject: role, Email: role + "@example.com", EmailVerified: true, Groups: append(otherGroups, role),
	})
}

// signIn opens a page as the person ROLE@example.com.
func (c teamConsole) signIn(b browser, role, page string) {
	c.t.Helper()
	b.do(chromedp.Navigate(c.url + "/static/icon.svg"))
	b.post("/logout", "")
	c.expect(role)
	b.do(chromedp.Navigate(c.url + page))
	b.until(func() bool {
		return evaluate[string](b, `document.querySelector(".who")?.textContent ?? ""`) == role+"@example.com"
	})
}

const allRights = `[{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`

func TestInATeamsConsoleEachRoleDoesWhatItMayAndNoMore(t *testing.T) {
	w := newWorld(t)
	other := serialWorld(t)
	other.deploy(other.yaml(configMap("a")), "--require-approval").exits(3)
	w.as(allRights)
	c := w.teamConsole("temporal.address=")
	for _, role := range []string{"viewer", "approver", "operator"} {
		c.grant(role)
	}
	w.deploy(shop, "--require-approval", "--set", "web.envSecret=late").exits(3)
	stop := c.start(c.pod.elsewhere())
	b := w.browse("about:blank")

	c.signIn(b, "operator", w.page())
	gate := b.shownHold()
	c.signIn(b, "stranger", "/")
	b.reads("empty", "There is no release here that you may see")
	b.do(chromedp.Navigate(c.url + w.page()))
	b.reads("forbidden", "lacks the verb get")

	c.signIn(b, "viewer", w.page())
	b.reads("viewer", "You cannot decide on this", "lacks the verb approve", "Deployment/web")
	b.lacks("correct-horse")
	require.Equal(t, http.StatusForbidden, b.post(w.page(), gate+"&action=approve"))

	b.click("← Overview")
	b.reads("viewer-overview", "Nothing is waiting for a decision of yours", "Waiting for someone else")

	c.signIn(b, "approver", "/")
	b.shows(w.namespace + " · revision 1")
	require.Contains(t, b.textOf("#needs"), w.namespace+" · revision 1")
	b.lacks(other.namespace + " · ")
	require.Equal(t, http.StatusForbidden, b.post(other.page(), gate+"&action=approve"))
	for _, action := range []string{"abort", "fix", "rollback"} {
		require.Equal(t, http.StatusForbidden, b.post(w.page(), gate+"&confirmed=yes&action="+action))
	}
	require.Equal(t, release.AwaitingApproval, w.status().Phase)
	b.follow(w.page())
	b.click("Approve")
	b.shows(`secret "late" not found`)
	b.reaches("Paused")

	stop()
	b.reads("away", "The console does not answer")
	c.start(c.pod.elsewhere())
	b.do(chromedp.Reload())
	b.shows("You cannot decide on this") // as the same person, with no new sign-in
	c.signIn(b, "operator", w.page())
	b.click("Fix…")
	b.enter("values", "web.envSecret=")
	b.click("Show the diff")
	b.click("Send this fix")
	b.reaches("Needs approval")
	b.do(chromedp.Reload())
	b.click("Approve")
	b.reaches("Succeeded")
	var names []string
	for _, decision := range w.status().Decisions {
		require.False(t, decision.Claimed)
		names = append(names, decision.By)
	}
	require.Equal(t, []string{"approver@example.com", "operator@example.com", "operator@example.com"}, names)
	require.Equal(t, 1, w.ran("migrations"))
	b.click("Sign out")
	b.reads("signed-out", "You are signed out")
	require.Equal(t, http.StatusUnauthorized, b.post(w.page(), gate+"&action=abort"))
}

func TestATeamsConsoleLendsNoRightsOfItsOwn(t *testing.T) {
	w := newWorld(t)
	w.as(`[{apiGroups: [""], resources: [secrets], verbs: ["*"]}]`)
	c := w.teamConsole("temporal.address=,rbac.namespaces={" + w.namespace + "}")
	c.grant("operator")
	w.deploy(w.yaml(configMap("a")), "--require-approval").exits(3)
	mighty := c.pod.elsewhere()
	mighty.kubeconfig = lab.Kubeconfig
	c.start(mighty)
	b := w.browse("about:blank")
	c.signIn(b, "operator", "/")
	b.follow(w.page())
	b.click("Approve")
	b.shows("system:serviceaccount:" + w.namespace + ":deployer")
	_, err := lab.Client.CoreV1().ConfigMaps(w.namespace).Get(background, "a", meta.GetOptions{})
	require.ErrorContains(t, err, "not found")
}

func TestATeamsConsoleOnItsOwnTemporalKeepsTheStarterFromApproving(t *testing.T) {
	w := newWorld(t)
	w.as(allRights)
	var posted output
	hook := w.serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&posted, r.Body) }))
	c := w.teamConsole("temporal.uiURL=https://temporal.example,rbac.namespaces={" + w.namespace + "}")
	c.grant("approver")
	c.grant("operator")
	w.setPolicy("{approval: {notBySelf: true}, consoleURL: '" + c.url + "'}")
	team := w.withOwnPolicy().team()
	team.with("BELAY_NOTIFY_URL=" + hook.URL).worker("--impersonate-service-account=deployer")
	c.start(c.pod.with(team.env...))

	starter := team.with("HELM_KUBEASUSER=operator@example.com", "HELM_KUBEASGROUPS=system:masters")
	starter.deploy(w.yaml(configMap("a")), "--require-approval", "--description", "a small one").
		exits(3, c.url+w.page())
	require.Contains(t, posted.String(), `"link":"`+c.url+w.page()+`"`)
	require.Contains(t, posted.String(), `"description":"a small one"`)
	starter.belay("approve", "shop").exits(1, "notBySelf")
	b := w.browse("about:blank")
	c.signIn(b, "operator", w.page())
	b.reads("starter", "Approve: You have started or changed this", "someone else must approve it")
	require.Equal(t, http.StatusConflict, b.post(w.page(), b.shownHold()+"&action=approve"))
	b.click("← Overview")
	b.shows("Waiting for someone else")
	c.signIn(b, "approver", "/")
	b.follow(w.page())
	b.click("Approve")
	b.reaches("Succeeded")
	require.Contains(t, evaluate[string](b, `document.querySelector("#temporal a").href`),
		"https://temporal.example/namespaces/default/workflows/")

	f := starter.fleet(w.publish(w.chart(configMap("b"))), "rollout: {waves: [1, 100%], approveWaves: true}", "", "")
	team.worker("--task-queue=members")
	f.edit(", }", ", taskQueue: members}")
	f.do("apply").exits(3, "wave 2 needs approval")
	require.Equal(t, c.url+"/fleets/-/"+f.namespace, f.status().ConsoleURL)
	f.do("approve").exits(1, "someone else must approve it")
	f.on(team).do("approve").exits(0)
}

func TestATeamsConsoleRefusesOtherSitesAndDoesNotStartOpen(t *testing.T) {
	w := newWorld(t)
	c := w.teamConsole("temporal.address=")
	w.belay(c.args...).exits(1, "does not start without a login")
	c.pod.belay(append(c.args, "--impersonate-service-account=")...).exits(1, "never acts with its own rights")
	c.pod.belay(append(c.args, "--url=http://belay.example")...).exits(1, "https://")
	w.belay("template", "c", "../../deploy/chart", "--set", "console.enabled=true,rbac.impersonateServiceAccount=a").
		exits(1, "console.url")
	c.start(c.pod.elsewhere())

	code, _ := fetch(c.url+w.page(), "Host: other.example")
	require.Equal(t, http.StatusForbidden, code)
	code, _ = fetch(c.url+"/healthz", "Host: 10.0.0.1")
	require.Equal(t, http.StatusOK, code)
	code, _ = fetch(c.url + "/callback?code=x&state=")
	require.Equal(t, http.StatusUnauthorized, code)

	c.grant("operator")
	w.as(allRights)
	w.deploy(w.yaml(configMap("a")), "--require-approval").exits(3)
	b := w.browse("about:blank")
	c.signIn(b, "operator", w.page())
	fields := b.shownHold() + "&action=approve"
	require.Empty(t, evaluate[string](b, "document.cookie"))
	otherSite := w.serve(http.HandlerFunc(func(page http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(page, "<html><form method=post action=%q>", c.url+w.page())
		for field := range strings.SplitSeq(fields, "&") {
			name, value, _ := strings.Cut(field, "=")
			fmt.Fprintf(page, "<input name=%q value=%q>", name, value)
		}
		fmt.Fprint(page, "<button>Win a prize</button></form>")
	}))
	b.do(chromedp.Navigate(otherSite.URL)) // on the same host, so that the cookie is sent
	b.click("Win a prize")
	b.shows("cross-origin request")
	require.Equal(t, release.AwaitingApproval, w.status().Phase)
}

func TestAJournalLeadsNoDecisionToAnotherNamespacesRun(t *testing.T) {
	w := newWorld(t)
	other := serialWorld(t)
	for _, each := range []world{w, other} {
		each.deploy(each.yaml(configMap("a")), "--require-approval").exits(3)
	}
	cluster, err := kube.Connect(lab.Config)
	require.NoError(t, err)
	_, err = journal.For(
		cluster,
		w.journal(1).State.Ref(),
	).Acquire(
		background,
		other.journal(1).State.Lease,
		journal.Predecessor{GoneEpoch: 0},
	)
	require.NoError(t, err)
	require.Equal(t, other.workflowID(), w.journal(1).State.Lease.WorkflowID)
	w.belay("abort", "shop").exits(0)
	require.Equal(t, release.Aborted, w.status().Phase)
	require.Empty(t, other.status().Decisions)
}
