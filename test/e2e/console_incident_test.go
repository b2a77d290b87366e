package e2e

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

func TestInTheConsoleABadDeployIsRolledBackToAnyKeptRevision(t *testing.T) {
	w := newWorld(t)
	chart := w.imageChart()
	for _, image := range []string{"app:1", "app:2", "app:3"} {
		w.deploy(chart, "--set", "image="+image).exits(0)
	}
	b := w.browse(w.console("shop"))
	b.click("Roll back…")
	b.reads("rollback-choose", "back to revision 2?", "What is live now is revision 3", "app:2")
	b.enter("reason", "it is slow")
	b.enter("to", "1")
	b.click("Roll back") // which only shows it, since it is not the one that was shown
	b.shows("back to revision 1?")
	require.Equal(t, "app:3", w.webImage())
	b.click("Roll back")
	b.reads("rolled-back", "which restores revision 1", "started the rollback to revision 1, as revision 4",
		"“it is slow”", "1 of 1 object ready")
	require.Equal(t, "app:1", w.webImage())

	w.deploy(chart, "--set", "image=app:missing").exits(3)
	w.belay("abort", "shop").exits(0)
	w.belay("status", "shop").says("belay rollback shop")
	w.patch("apps/v1/Deployment/web", "kubectl-set",
		`{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app:hotfix"}]}}}}`)
	b.do(chromedp.Reload())
	b.shows("Revision 4, and parts of revision 5.")
	b.click("Roll back to revision 2…")
	b.reads("rollback-overwrite", "It overwrites what has been changed outside Belay", "kubectl-set", "app:hotfix")
	b.click("Overwrite, and roll back")
	b.shows("which restores revision 2")
	b.back()
	b.do(chromedp.Reload())
	b.reads("stale-question", "Nothing was changed", "See its current state")
	require.Equal(t, "app:2", w.webImage())
}

func TestInTheConsoleTypedTextSurvivesAnOutageAnotherAnswerAndBack(t *testing.T) {
	var down atomic.Bool
	w := newWorld(t)
	w.deploy(w.imageChart(), "--set", "image=app:missing").exits(3)
	b := w.browse(w.behindSwitch(&down).console("shop"))
	b.enter("reason", "a wrong tag")
	b.click("Fix…")
	b.enter("values", "image=app:1")
	down.Store(true)
	b.click("Show the diff")
	b.reads("outage", "What you have typed", "image=app:1", "a wrong tag")
	down.Store(false)
	b.click("Try again")
	b.shows("Send this fix")
	b.do(chromedp.Reload())
	b.back()
	b.shows("Fix shop")
	require.Equal(t, []string{"image=app:1", "a wrong tag"}, []string{b.typed("values"), b.typed("reason")})
	require.NotContains(t, evaluate[string](b, "location.href"), "app")

	b.click("Show the diff")
	b.shows("Send this fix")
	w.with("HELM_KUBEASUSER=colleague", "HELM_KUBEASGROUPS=system:masters").belay("retry", "shop").exits(3)
	b.click("Send this fix")
	b.reads("answered", "colleague chose retry", "Typed, and not sent", "image=app:1", "Refused: it is for the ID")
	b.click("Fix…")
	b.click("Send this fix")
	b.reaches("Succeeded")
	b.lacks("Typed, and not sent")
	decisions := w.status().Decisions
	require.Equal(t, "a wrong tag", decisions[len(decisions)-1].Reason)
}

func TestInTheConsoleAMigrationIsSkippedByKeyboardWithNoScript(t *testing.T) {
	w := newWorld(t)
	w.deploy(shop, "--set-literal", "migration.script=seq 40; echo no such column; exit 1").exits(3)
	b := w.browse("about:blank")
	b.withoutScripts()
	b.do(chromedp.Navigate(w.console("shop")))
	b.reads("no-script", "no such column", "attempt 1", "earlier lines", "started the install")
	b.tabTo("reason")
	b.do(chromedp.KeyEvent("done by hand\r")) // Enter in the field presses no button
	b.tabTo("Skip…")
	b.do(chromedp.KeyEvent("\r"))
	b.reads("skip", "Leave it as it is", "without Job/migrate, whose work stays undone")
	require.Equal(t, release.Paused, w.status().Phase)
	b.tabTo("Skip")
	b.do(chromedp.KeyEvent("\r"))
	w.until(func() bool { return w.status().Phase == release.Succeeded })
	require.Equal(t, "done by hand", w.status().Decisions[0].Reason)
}

func TestInTheConsoleAFixedHooksLogsTimesAndPreviewAreTrue(t *testing.T) {
	w := newWorld(t)
	hooks := job("migrate", `helm.sh/hook: pre-install`, "backoffLimit: 0", "Never", "{{ .Values.then }}") + "\n---\n" +
		job("farewell", `helm.sh/hook: pre-delete`, "", "Never", "{{ .Values.then }}")
	w.deploy(w.chart(hooks), "--set-literal", "then=echo the first failure; exit 1").exits(3)
	paused := w.status()
	b := w.browse(w.console("shop"))
	b.click("Fix…")
	b.enter("values", "then=echo it works")
	b.click("Show the diff")
	b.reads("hook-fix", "Job/farewell (a hook for pre-delete; this run does not run it)",
		"These hooks are still to run: pre-install/Job/migrate.")
	b.click("Send this fix")
	b.reaches("Succeeded")
	b.reads("hook-fixed", "attempt 2")
	require.NotContains(t, b.textOf("#logs"), "the first failure")
	require.Contains(t, evaluate[string](b, `document.querySelector("#timeline").textContent`), "the first failure")

	done := w.status()
	at := slices.IndexFunc(done.Steps, func(step release.Step) bool { return step.Runs })
	require.GreaterOrEqual(t, time.Duration(done.Steps[at].Idle), done.Decisions[0].At.Sub(paused.Hold.Since))
}

func TestInTheConsoleKeptDataAndAnUninstallAreToldAsTheyAre(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.yaml(configMap("a"), volumeClaim("data"), volumeClaim("logs"))).exits(0)
	w.deploy(w.yaml(configMap("a"), volumeClaim("logs"))).exits(3)
	b := w.browse(w.console("shop"))
	b.reads("plain-yaml", "Fix: Its source is not a chart")
	b.click("Keep the data…")
	b.shows("Leaves PersistentVolumeClaim/data in the cluster")
	b.click("Keep the data")
	b.reads("kept", "keep PersistentVolumeClaim/data (no longer in the release, but not deleted)")
	w.until(func() bool { return w.status().Phase == release.Succeeded })

	w.belay("uninstall", "shop").exits(3)
	require.Equal(t, 2, decode[release.Plan](w.belay("rollback", "shop", "--dry-run", "-o=json").exits(0)).Target)
	b.click("Show the choices")
	b.click("Roll back…")
	b.shows("back to revision 2?")
	require.Equal(t, "2", b.typed("to"))
	b.click("Leave it as it is")
	b.click("Keep the data…")
	b.click("Keep the data")
	b.reaches("Uninstalled")
	b.reads("uninstalled", "Left in the cluster", "PersistentVolumeClaim/logs", "chose skip for the uninstall")
}

func TestInTheConsoleADeployedReleaseShowsItsHealthAndItsDrift(t *testing.T) {
	w := newWorld(t)
	w.deploy(w.imageChart(), "--set", "image=app:1").exits(0)
	w.patch("apps/v1/Deployment/web", "kubectl-edit",
		`{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app:missing"}]}}}}`)
	b := w.browse(w.console("shop"))
	b.reaches("Not ready now")
	b.reads("drifted", "Deployment/web is not ready", "differs from revision 1", "by kubectl-edit")

	w.deploy(w.imageChart(), "--set", "image=app:2", "--no-preflight").exits(3, "--force-conflicts")
	b.click("Show the choices")
	b.reads("conflict", "On the command line", "Overwrites the fields that another manager has set")
	b.lacks("--force-conflicts")
	b.click("Overwrite, and retry…")
	b.click("Overwrite, and retry")
	b.reaches("Succeeded")
	require.Equal(t, "app:2", w.webImage())
}

func TestInTheConsoleAFleetsRollbackNamesEachMembersLiveVersionAndTarget(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.versioned(), "values: {version: a}\nrollout: {waves: [2, 100%]}", "", "", "")
	f.edit("  - {name: m2", "#  - {name: m2")
	f.do("apply").exits(0)
	f.edit("#  - {name: m2", "  - {name: m2")
	f.edit("version: a", "version: bad")
	f.do("apply").exits(3)
	as := f.member(1).with("HELM_KUBEASUSER=colleague", "HELM_KUBEASGROUPS=system:masters")
	as.belay("retry", "shop", "--reason=once more").exits(3)

	b := w.browse(w.console(f.namespace, "-n", f.member(1).namespace))
	b.follow("action=skip&cause=")
	b.reads(
		"fleet-skip",
		"Lets 2 members (m1, m2) continue without",
		"needs approval before it reaches any other member",
	)
	b.click("Leave it as it is")
	b.click("Roll back…")
	b.reads("fleet-rollback", "Takes 1 member (m1) back", "and goes back to revision 1 (app-1.0.0)",
		"This file stays on 1 member (m2)", "keeps revision 1 (app-1.0.0), and does not have this file")
	b.click("Roll back")
	b.reads("fleet-rolled-back", "which restores revision 1", "left out, and still has this file",
		"colleague chose retry for the run of m1 alone", "the rollback succeeded on m1",
		"Wave 1: the run succeeded on m")
}

func TestInTheConsoleALateDecisionIsRecordedAndMovesNothing(t *testing.T) {
	w := newWorld(t).elsewhere()
	gated, open := w.gated()
	defer open()
	w.deploy(shop, gated, "--require-approval").exits(3)
	onCall := w.elsewhere()
	b := w.browse(onCall.console("shop"))
	late := b.shownHold()
	w.belay("approve", "shop", "--detach").exits(0)
	w.awaitMigrations(1)
	w.killEngine()
	b.reaches("Belay process died")
	require.Equal(t, http.StatusConflict, b.post(w.page(), late+"&action=abort&confirmed=yes"))
	status := w.status()
	require.True(t, status.OwnerLost)
	require.Contains(t, status.Decisions[1].Refused, "with the ID")
	require.False(t, enginedir.Dir(onCall.home).Alive())
}
