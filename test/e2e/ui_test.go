package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func (b browser) send(signal string) {
	b.click("More Actions")
	b.click("Send a Signal")
	b.do(chromedp.Click(chromedp.CSS("dialog[open] #signal-select")))
	b.click(signal)
	b.click("Submit")
}

func TestInTheWebUIAPausedRunIsFoundReadAndRetried(t *testing.T) {
	w := newWorld(t).elsewhere()
	w.holdShop()
	b := w.browse(w.belay("ui").exits(0).out.String())
	b.click(w.workflowID())
	b.click("User Metadata")
	b.shows(`secret "late" not found`)
	b.shows("send one of these signals")
	b.picture("temporal")
	w.createLateSecret()
	w.until(func() bool { return w.status().Now[0].Ready })
	b.send("retry")
	w.until(func() bool { return w.status().Phase == release.Succeeded })
	b.do(chromedp.Reload())
	b.shows("COMPLETED")
	require.Equal(t, 2, w.ran("migrations"))
}

func TestInTheWebUIAGateFromElsewhereIsApprovedAndMarkupIsText(t *testing.T) {
	w := newWorld(t)
	const markup = "<img src=x onerror=alert(1)> **bold** [link](http://127.0.0.1/)"
	probe := "web.probe=echo '" + markup + "'; exit 1"
	w.deploy(shop, "--require-approval", "--timeout=6s", "--set-literal", probe).exits(3)
	b := w.browse(w.elsewhere().belay("ui", "shop").exits(0).out.String())
	b.shows("create Deployment/web")
	b.send("approve")
	w.until(func() bool { return w.status().Phase == release.Paused })
	b.do(chromedp.Reload())
	b.shows(markup)
}

func TestInTheWebUIARefusalIsOnTopAndAnAbortedRunIsNoSuccess(t *testing.T) {
	w := newWorld(t).elsewhere()
	w.holdShop()
	w.signal("fix", "--input", `{"values": {"web.envSecret": ""}}`)
	w.until(func() bool { return len(w.status().Decisions) == 1 })
	b := w.browse(w.belay("ui", "shop").exits(0).out.String())
	b.shows("Refused: the fix")
	b.shows("has a dot")
	b.shows(`{"hold":"` + w.status().Hold.ID)
	b.shows(".spec.template.spec.containers")
	b.send("abort")
	w.until(func() bool { return w.status().Phase == release.Aborted })
	w.temporalCLI("workflow", "result", "--workflow-id", w.workflowID()).exits(1, "FAILED", "was aborted")
	w.temporalCLI("workflow", "query", "--workflow-id", w.workflowID(), "--type", "status").exits(0, `"Aborted"`)
	b.do(chromedp.Reload())
	b.shows("revision 2: Aborted")
	require.NotContains(t, b.text(), "send one of these signals")
}

func TestInTheWebUIAHeldFleetIsFoundByItsPhaseAndItsName(t *testing.T) {
	w := newWorld(t)
	f := w.fleet(w.yaml(configMap("a")), "rollout: {waves: [1, 100%], approveWaves: true}", "", "")
	f.do("apply").exits(3)
	there := w.elsewhere()
	b := w.browse(there.belay("ui", f.namespace, "-n", f.member(1).namespace).exits(0).out.String())
	b.shows("wave 2 needs approval")
	w.until(func() bool {
		held := there.temporalCLI("workflow", "list", "--query", `BelayPhase = "AwaitingApproval"`)
		return strings.Contains(held.exitsAnyhow(), "belay-fleet/"+f.namespace)
	})
	b.send("approve")
	w.until(func() bool { return f.status().Phase == release.Succeeded })
}
