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
		chromedp.IgnoreCertErrors, // those of the tests' own proxies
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

// screens has each size once. For pictures, it has each in both colours.
func screens() []screen {
	if *screenshots == "" {
		return []screen{desktop, phone}
	}
	return []screen{desktop, {"desktop-dark", "dark", 1280, 800}, {"phone-light", "light", 375, 740}, phone}
}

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

// typed is the text in the field of that name, once the page has one.
func (b browser) typed(field string) string {
	b.t.Helper()
	return evaluate[string](b, `document.getElementsByName(%q)[0].value`, field)
}

// textOf is that of the first element that matches, once the page has one.
func (b browser) textOf(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `document.querySelector(%q).innerText`, selector)
}

// isAbove reports whether one element begins above another, on the present screen.
func (b browser) isAbove(first, second string) bool {
	b.t.Helper()
	const top = "document.querySelector(%q).getBoundingClientRect().top"
	return evaluate[bool](b, top+" < "+top, first, second)
}

// withoutScripts turns off those of the pages that are loaded from now on.
func (b browser) withoutScripts() {
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled,
		emulation.SetScriptExecutionDisabledParams{Value: true})
	require.NoError(b.t, err)
}

// tabTo presses the Tab key until the focus is on the field of that name, or on what has that text.
func (b browser) tabTo(target string) {
	b.t.Helper()
	const isThere = `(e => e != document.body && [e.name, e.innerText.trim()].includes(%q))(document.activeElement)`
	for range 60 {
		if b.do(chromedp.KeyEvent("\t")); evaluate[bool](b, isThere, target) {
			return
		}
	}
	require.Fail(b.t, "the keyboard does not reach "+target)
}

// back presses the browser's Back button, and waits until the page has gone.
func (b browser) back() {
	b.t.Helper()
	from := evaluate[string](b, "(from => (history.back(), from))(location.href)")
	b.until(func() bool { return evaluate[string](b, "location.href") != from })
}
