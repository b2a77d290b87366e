package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the pages")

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

// text is that of the page, and of the frames in which Temporal's UI renders Markdown. It is empty while one loads.
func (b browser) text() string {
	const script = `[document, ...[...document.querySelectorAll("iframe")].map(f => f.contentDocument)]
  .map(d => d?.body?.innerText).join("\n")`
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
	return text
}

func (b browser) shows(phrase string) {
	b.t.Helper()
	var page output
	b.until(func() bool {
		page.buffer.Reset()
		fmt.Fprint(&page, b.text())
		return strings.Contains(page.String(), phrase)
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

// evaluate runs a script until the page is there to answer it.
func evaluate[T any](b browser, script string, args ...any) (value T) {
	b.t.Helper()
	var err error
	b.until(func() bool {
		value, err = chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(script, args...)))
		return err == nil
	}, "for the script %s", script)
	return value
}

// lacks checks the page as it is now.
func (b browser) lacks(phrase string) {
	b.t.Helper()
	require.NotContains(b.t, evaluate[string](b, "document.body.innerText"), phrase)
}

// enter puts text in the first visible field of that name.
func (b browser) enter(field, text string) {
	b.t.Helper()
	b.until(func() bool {
		return evaluate[bool](b, `(e => !!e && (e.value = %q, true))(
  [...document.getElementsByName(%q)].find(e => e.checkVisibility()))`, text, field)
	}, "for the field %s", field)
}

// screen is a device, with the colours that its owner prefers.
type screen struct {
	name, colours string
	width, height int64
}

var (
	desktop = screen{"desktop", "light", 1280, 800}
	phone   = screen{"phone", "dark", 375, 740}
)

func (b browser) on(s screen) {
	b.do(chromedp.EmulateViewport(s.width, s.height))
	colours := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.colours}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: colours})
	require.NoError(b.t, err)
}

// picture keeps one of the whole page, if the flag asks for that.
func (b browser) picture(name string) {
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	require.NoError(b.t, err)
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
}
