package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

// console starts one, and returns its link.
func (w world) console(args ...string) string {
	w.t.Helper()
	p := w.belay(append([]string{"console", "--no-browser"}, args...)...).says("token=")
	w.t.Cleanup(func() { require.Zero(w.t, p.stop(syscall.SIGTERM), p.said()) })
	link, _, _ := strings.Cut(p.out.String(), "\n")
	return link
}

// faultsOfAPage lists what would make a page unusable on its screen, by keyboard or by ear.
const faultsOfAPage = `[
  document.documentElement.scrollWidth > innerWidth && "it scrolls sideways",
  document.querySelectorAll("h1").length != 1 && "it needs one h1",
  ...[...document.querySelectorAll("input, textarea, select")]
    .filter(e => e.checkVisibility() && !e.labels.length && !e.ariaLabel).map(e => "no label: " + e.outerHTML),
  ...[...document.querySelectorAll("a, button")]
    .filter(e => e.checkVisibility() && !e.innerText.trim() && !e.closest("[aria-hidden]"))
    .map(e => "no name: " + e.outerHTML),
  ...[...document.querySelectorAll("[id]")].filter(e => document.getElementById(e.id) != e).map(e => "twice: " + e.id),
  ...performance.getEntriesByType("resource").map(r => r.name).filter(url => !url.startsWith(location.origin)),
].filter(Boolean)`

// reads waits for the phrases, and then checks the page on both screens.
func (b browser) reads(name string, phrases ...string) {
	b.t.Helper()
	for _, phrase := range phrases {
		b.shows(phrase)
	}
	for _, s := range screens() {
		b.on(s)
		b.picture(name + "-" + s.name)
		require.Empty(b.t, evaluate[[]string](b, faultsOfAPage), "%s on a %s", name, s.name)
	}
}

// reaches waits until the page's own release or fleet has that badge.
func (b browser) reaches(badge string) {
	b.t.Helper()
	b.shows(badge)
	b.until(func() bool { return strings.Contains(evaluate[string](b, "document.title"), ": "+badge) }, badge)
}

// follow opens the first link whose address has that part.
func (b browser) follow(part string) {
	b.t.Helper()
	b.until(func() bool {
		return evaluate[bool](b, `(e => (e?.click(), !!e))([...document.links].find(e => e.href.includes(%q)))`, part)
	}, "for a link to %s", part)
}

// post sends a form as the page would, and returns the answer's code.
func (b browser) post(path, form string) int {
	b.t.Helper()
	return evaluate[int](b, `(r => (r.open("POST", %q, false), r.send(new URLSearchParams(%q)), r.status))(
  new XMLHttpRequest())`, path, form)
}

// shownHold is the fields by which the page's form names what it shows.
func (b browser) shownHold() string {
	b.shows("Decide")
	return evaluate[string](b, `new URLSearchParams(new FormData(document.querySelector("#decide form"))).toString()`)
}

func (w world) page() string { return "/releases/" + w.namespace + "/shop" }

func TestInTheConsoleAPauseIsFoundReadAndFixed(t *testing.T) {
	w := newWorld(t)
	w.installShop()
	const crash = "echo 'FATAL: cannot reach the database with correct-horse-battery'; exit 1"
	w.deploy(shop, "--set-literal", "web.script="+crash, "--set", "migration.schema=2",
		"--description", "Faster checkout").exits(3, "belay console shop")
	onCall := w.elsewhere()
	b := w.browse(onCall.console())
	b.enter("q", w.namespace+" paused")
	b.click("Search")
	b.reads("overview", "Needs you", w.namespace+" · revision 2")
	b.follow(w.page())
	b.reads("paused", "Faster checkout", "Still serving", "Already run", "FATAL: cannot reach the database with ***",
		"Job/migrate", "Revision 1")
	require.NotContains(t, evaluate[string](b, `document.querySelector("#evidence").innerText`), "correct-horse")
	require.True(t, b.isAbove("#evidence", "#decide"), "on a phone, the error comes before the buttons")
	require.False(t, enginedir.Dir(onCall.home).Alive(), "looking has started an engine")

	b.click("Roll back…")
	b.reads("rollback", "back to revision 1?", "a rollback does not undo them", "sleep 86400")
	b.click("Leave it as it is")
	b.click("Fix…")
	b.reads("fix-empty", "Its values now", "schema: 2", "FATAL: cannot reach the database with ***")
	require.NotContains(t, evaluate[string](b, "document.body.textContent"), "correct-horse")
	b.enter("values", "web.script: sleep 1000")
	b.click("Show the diff")
	b.reads("bad-fix", "has a dot")
	b.enter("values", "web.scirpt=sleep 1000")
	b.click("Show the diff")
	b.reads("idle-fix", "This fix cannot be sent", "misspelt", "web.scirpt")
	b.lacks("Send this fix")
	b.enter("values", "web.replicsa=1\nweb.script = sleep 1000")
	b.click("Show the diff")
	b.reads("fix", "What it will change", "Deployment/web", "have that value already: web.replicsa.", "sleep 1000")
	b.lacks("Job/migrate")
	require.Equal(t, release.Paused, w.status().Phase)
	b.enter("values", "web: {script: sleep 2000}")
	b.enter("reason", "the wrong script")
	b.click("Send this fix") // which only shows it, since it is not the one that was shown
	b.until(func() bool {
		return evaluate[bool](b, `[...document.querySelectorAll(".added")].some(e => /sleep 2000/.test(e.innerText))`)
	})
	require.Equal(t, release.Paused, w.status().Phase)
	b.click("Send this fix")
	b.reaches("Succeeded")
	b.reads("succeeded", "the wrong script", "To commit", "Revision 2 paused at wait", "Revision 1 succeeded",
		"The objects match revision 2")
	require.Equal(t, release.Succeeded, w.status().Phase)
	require.Equal(t, 2, w.ran("migrations"))

	b.click("Compare")
	b.reads("diff", "From revision 1 to 2", "sleep 2000")
	b.click("← shop")
	b.click("Its history in Temporal’s UI")
	b.click("Open Temporal's UI")
	b.shows("COMPLETED")
}

func TestInTheConsoleAStalePageApprovesNothingAndMarkupIsText(t *testing.T) {
	w := newWorld(t)
	const markup = `<img src=x onerror="document.title='run'"></pre><b>bold</b>`
	hook := job("migrate", `helm.sh/hook: pre-install`, "backoffLimit: 0", "Never", "cat $LAB/NS.markup; exit 1")
	failing := w.chart(hook +
		"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: page}, data: {html: {{ .Values.html | toJson }}}}")
	w.write(lab.Dir+"/"+w.namespace+".markup", "log: "+markup)
	w.deploy(failing, "--require-approval", "--set", "html=first").exits(3)
	b := w.browse(w.console("shop"))
	b.reads("approval", "The plan to approve", "html: first", "Job/migrate")
	require.True(t, b.isAbove("#plan", "#decide"), "on a phone, the plan comes before its approval")
	stale := b.shownHold()

	w.deploy(failing, "--require-approval", "--supersede", "--set-literal=html="+markup,
		"--description", "why: "+markup).exits(3)
	b.reads("changed", "There is something new to decide", "why: "+markup)
	b.lacks("Carries out this plan")
	require.Equal(t, http.StatusConflict, b.post(w.page(), stale+"&action=approve"))
	require.Equal(t, http.StatusConflict, b.post(w.page(), "action=approve"))
	require.Equal(t, release.AwaitingApproval, w.status().Phase)

	b.click("Show the choices")
	b.enter("reason", "reason: "+markup)
	b.click("Approve")
	b.reads("hook", "Paused", "log: "+markup, "reason: "+markup)
	require.Zero(t, evaluate[int](b, `document.querySelectorAll("main img, main b").length`))
	b.do(chromedp.Reload())
	b.click("Abort…")
	b.click("Abort")
	b.reaches("Aborted")
	b.reads("aborted", "asked for an approval", "Refused: it is for the ID")
	b.lacks("Retry")
}

func TestInTheConsoleTheLossOfDataIsAskedAbout(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.yaml(configMap("a"), volumeClaim("data"))).exits(0)
	w.deploy(w.yaml(configMap("a"))).exits(3)
	b := w.browse(w.console("shop"))
	b.shows("Keep the data…")
	b.click("Approve, and destroy the data…")
	b.reads("destroy", "Leave it as it is", "PersistentVolumeClaim/data")
	require.Equal(t, release.AwaitingApproval, w.status().Phase)
	b.click("Approve, and destroy the data")
	b.reaches("Succeeded")
}

func TestInTheConsoleEveryHookThatWillRunIsNamedFirst(t *testing.T) {
	w := newWorld(t)
	const migration = "echo ran >>$LAB/NS.migrations; {{ .Values.then }}"
	chart := w.chart(job("migrate", `helm.sh/hook: "pre-upgrade,pre-rollback"`, "backoffLimit: 0", "Never", migration),
		"values.yaml", "then: 'true'")
	w.deploy(chart).exits(0)
	run := w.deploy(chart, "--set", "then=sleep 600")
	w.awaitMigrations(1)
	w.delete(migrate)
	run.exits(3)
	b := w.browse(w.console("shop"))
	b.click("Roll back…")
	b.shows("The rollback runs these hooks: pre-rollback/Job/migrate")
	b.click("Leave it as it is")
	b.click("Run it again…")
	b.reads("again", "It may have run already, in whole or in part")
	b.click("Leave it as it is")

	b.click("Fix…")
	b.enter("values", "then=true")
	b.click("Show the diff")
	b.shows("choose “Run it again”")
	b.lacks("Send this fix")
	b.do(chromedp.Click(chromedp.CSS("[value=rerun]")))
	b.click("Show the diff")
	b.shows("These hooks are still to run: pre-upgrade/Job/migrate")
	require.Equal(t, 1, w.ran("migrations"))
	b.click("Send this fix")
	b.reaches("Succeeded")
	require.Equal(t, 2, w.ran("migrations"))
}

func TestInTheConsoleAFleetsLossOfDataIsApprovedForItsCause(t *testing.T) {
	w := newWorld(t)
	chart := w.chart(configMap("a") + "\n{{ if .Values.keep }}\n---\n" + volumeClaim("data") + "\n{{ end }}")
	f := w.fleet(chart, "values: {keep: true}\nrollout: {waves: [100%]}", "", "")
	f.do("apply").exits(0)
	f.edit("keep: true", "keep: false")
	f.do("apply").exits(3)
	b := w.browse(w.console(f.namespace, "-n", f.member(1).namespace))
	b.click("Approve these…")
	b.reads("fleet-destroy", "2 members (m1, m2)", "PersistentVolumeClaim/data")
	require.Equal(t, "AA", f.phases())
	b.click("Approve these")
	b.reaches("Succeeded")
}

func TestInTheConsoleASoakIsPlottedLiveAndPaused(t *testing.T) {
	w := newWorld(t)
	m := w.prometheus()
	m.setFailing(w, false)
	run := w.deploy(w.yaml(deployment("web", "image: app")), "--soak=1h", "--checks",
		w.checksFile(errorCheck("url: '"+m.url+"'"))).says("of 1h")
	b := w.browse(w.console("shop"))
	b.reads("running", "Last 0, and from 0 to 0. It must be at most 0.01.")
	b.click("Pause")
	run.exits(3, "paused by")
	b.reaches("Paused")
	b.do(chromedp.Reload())
	b.click("Continue")
	b.reaches("Running")
	m.setFailing(w, true)
	b.reaches("Paused")
	b.reads("check", "it must be at most 0.01, and was")
	require.Positive(t, evaluate[int](b, `document.querySelectorAll(".plot circle.fails").length`))
	b.click("Show the choices") // no other button takes the place of Pause
	b.click("Skip…")
	b.click("Skip")
	b.reaches("Partly deployed")
	b.click("← Overview")
	b.enter("q", w.namespace+" partly")
	b.click("Search")
	b.shows(w.namespace + " · revision 1")
}

func TestInTheConsoleAFleetsCauseIsFixedAndItsWaveApproved(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.versioned(), "values: {version: bad}\nrollout: {waves: [2, 100%], approveWaves: true}", "", "", "")
	f.do("apply").exits(3)
	b := w.browse(w.elsewhere().console(f.namespace, "-n", f.member(1).namespace))
	b.reads("fleet", "Causes", "was not found", "Wave 2")
	b.follow("action=fix&cause=")
	b.shows("version: bad")
	b.enter("values", "version=good\nvresion=1")
	b.click("Show the diff")
	b.shows("choose “Run it again”")
	b.lacks("Send this fix")
	b.do(chromedp.Click(chromedp.CSS("[value=rerun]")))
	b.click("Show the diff")
	b.reads("fleet-fix", "app:good", "have that value already: vresion")
	b.enter("reason", "typo")
	b.click("Send this fix")
	b.reaches("Needs approval")
	b.do(chromedp.Reload())
	b.reads("fleet-gate", "The wave to approve", "app:missing")
	stale := b.shownHold()
	b.click("Fix…")
	b.enter("values", "version=good")
	b.click("Show the diff")
	b.click("Send this fix")
	b.until(func() bool { return len(f.status().Decisions) == 2 && f.status().Gate != nil })
	page := "/fleets/" + f.member(1).namespace + "/" + f.namespace
	for _, action := range []string{"approve", "abort"} {
		require.Equal(t, http.StatusConflict, b.post(page, stale+"&confirmed=yes&action="+action))
	}
	require.Equal(t, "bad,good bad,good -", f.versions())
	b.do(chromedp.Reload())
	b.shows("app:good")
	b.click("Approve this wave")
	b.reads("fleet-done", "3 succeeded", "Wave 1: the run paused on m", "chose approve for wave", "“typo”",
		"Refused: someone else has decided since")
	require.Equal(t, "bad,good bad,good good", f.versions())
}

func TestInTheConsoleALargeFleetIsOneLightPage(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.yaml(configMap("a")), "rollout: {waves: [1, 10%, 100%], approveWaves: true}", "")
	var targets strings.Builder
	for n := 2; n <= 1000; n++ {
		fmt.Fprintf(&targets, "  - {name: m%d, namespace: %s-%[1]d}\n", n, w.namespace)
	}
	f.edit("-1, }\n", "-1}\n"+targets.String())
	f.do("apply").exits(3)
	b := w.browse(w.console(f.namespace, "-n", f.member(1).namespace))
	b.reads("fleet-large", "Wave 2 of 3", "The wave to approve")
	require.Equal(t, 999, evaluate[int](b, `document.querySelectorAll(".names > *").length`))
	require.Less(t, evaluate[int](b, `document.querySelectorAll("*").length`), 1500)
	require.Contains(t, evaluate[string](b, `document.querySelector("#waves").textContent`), "m1000")
	b.click("Abort…")
	b.click("Abort")
	b.reaches("Aborted")
}

func TestOnlyThoseWithItsLinkUseTheConsole(t *testing.T) {
	w := newWorld(t)
	address, token, _ := strings.Cut(w.console(), "/?token=")
	bearer := "Authorization: Bearer " + token
	for want, headers := range map[int][]string{
		http.StatusOK:           {bearer},
		http.StatusUnauthorized: {"Authorization: Bearer guess"},
		http.StatusForbidden:    {bearer, "Host: other.example"},
	} {
		code, _ := fetch(address, headers...)
		require.Equal(t, want, code, headers)
	}
	b := w.browse(address + w.page() + "?token=" + token)
	b.reads("missing", "There is no such release")
	require.Equal(t, http.StatusRequestEntityTooLarge, b.post(w.page(), "reason="+strings.Repeat("x", 300_000)))
	w.belay("console", "shop").exits(1, "not found")
}
