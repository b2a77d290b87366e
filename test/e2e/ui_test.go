package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

var screenshot = flag.String("screenshot", "", "a file for a picture of a paused run in the web UI")

// browser is a headless Chromium that can reach nothing but loopback.
type browser struct {
	world
	ctx context.Context
}

func (w world) browse(address string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.WindowSize(1500, 1250),
		chromedp.WSURLReadTimeout(eventually),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-component-update", true))
	ctx, cancel := context.WithTimeout(background, 2*eventually)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	w.t.Cleanup(func() {
		closeTab()
		closeBrowser()
		cancel()
	})
	b := browser{w, ctx}
	b.do(chromedp.Navigate(strings.TrimSpace(address)))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// shows waits for text on the page, or in the frames in which the UI renders Markdown.
func (b browser) shows(phrase string) {
	b.t.Helper()
	var page output
	b.until(func() bool {
		const script = `[document, ...[...document.querySelectorAll("iframe")].map(f => f.contentDocument)]
  .map(d => d?.body?.innerText).join("\n")`
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
		page.buffer.Reset()
		fmt.Fprint(&page, text)
		return strings.Contains(text, phrase)
	}, "for %q in: %s", phrase, &page)
}

// click waits for a visible element with exactly that text, and clicks the first such.
func (b browser) click(text string) {
	b.t.Helper()
	b.until(func() bool {
		const script = `(e => (e?.click(), !!e))([...document.querySelectorAll("a, button, li, [role=option]")]
  .find(e => e.checkVisibility() && !e.disabled && e.innerText.trim() == %q))`
		clicked, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf(script, text)))
		return clicked
	}, "for something to click that says %q", text)
}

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
	if *screenshot != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(*screenshot, picture, 0o600))
	}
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
