// Package browsertest drives headless Chromium from tests. The browser reaches
// only this machine, and anything that a page logs as an error fails the test.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

// patience is long because it is only ever spent by a test that fails.
const patience = 60 * time.Second

// A Browser has one tab, and is closed when the test ends.
type Browser struct {
	// Context is for chromedp's own functions.
	Context context.Context
	t       testing.TB
}

// Start starts Chromium, or skips the test if there is none.
func Start(t testing.TB) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium", "/usr/bin/google-chrome", "/usr/bin/chromium-browser")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it will not start with one
		chromedp.Flag("disable-gpu", true), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
	)
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := &Browser{ctx, t}
	b.check(chromedp.Do(ctx)) // the first call's context is the browser's life
	b.watch()
	b.Resize(1280, 800, 1)
	return b
}

// watch fails the test for an exception, or a breach of a content security policy.
func (b *Browser) watch() {
	var mu sync.Mutex
	var faults []string
	b.check(chromedp.Listen(b.Context, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprintf("%s: %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
		case *cdplog.EventEntryAdded:
			if e.Entry.Level == "error" && e.Entry.Source != "network" {
				faults = append(faults, e.Entry.Text)
			}
		}
	}))
	b.t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			b.t.Errorf("the page reported: %s", fault)
		}
	})
}

func (b *Browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("chromium: %v", err)
	}
}

func run[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.Context, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Do runs one of chromedp's steps.
func (b *Browser) Do(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := run(b, step)
	b.check(err)
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.Do(chromedp.Navigate(url))
}

func (b *Browser) eval(expression string) (string, error) {
	return run(b, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", func(p *runtime.EvaluateParams) { p.AwaitPromise = new(true) }))
}

// Eval returns the value of a JavaScript expression, or of its promise, as a string.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	value, err := b.eval(expression)
	b.check(err)
	return value
}

func element(selector string) string {
	return "document.querySelector(" + strconv.Quote(selector) + ")"
}

// Wait waits, through any navigation, for an element whose text holds want. It returns the text.
func (b *Browser) Wait(selector, want string) string {
	b.t.Helper()
	for start := time.Now(); time.Since(start) < patience; time.Sleep(25 * time.Millisecond) {
		// It throws until the page has loaded and the element is there.
		if text, err := b.eval(`(document.readyState === "complete" ? ` + element(selector) + ` : null).textContent`); err == nil && strings.Contains(text, want) {
			return text
		}
	}
	b.t.Fatalf("no %s came to hold %q. The page reads:\n%s", selector, want, b.Eval("document.body.innerText"))
	return ""
}

// Press puts the focus on an element and types, as someone with only a keyboard does.
func (b *Browser) Press(selector, keys string) {
	b.t.Helper()
	b.Wait(selector, "")
	b.Eval(element(selector) + ".focus()")
	b.Do(chromedp.KeyEvent(keys))
}

// Enter is the key that follows a link or presses a button.
const Enter = "\r"

// Resize sets the size of the window in CSS pixels, and the pixels in each of those.
func (b *Browser) Resize(width, height int64, scale float64) {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(width, height, chromedp.EmulateScale(scale)))
}

// Prefer sets the colour scheme: light or dark.
func (b *Browser) Prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	b.check(err)
}

// Travel puts the browser in a time zone, such as Asia/Tokyo.
func (b *Browser) Travel(zone string) {
	b.t.Helper()
	_, err := chromedp.Call(b.Context, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	b.check(err)
}

// InSight reports whether all of an element is in the window.
func (b *Browser) InSight(selector string) bool {
	b.t.Helper()
	return b.Eval("((box) => box.height > 0 && box.top >= 0 && box.bottom <= innerHeight)("+element(selector)+".getBoundingClientRect())") == "true"
}

// Screenshot saves the whole page as NAME.png in $COUNTERSIGN_SCREENSHOTS, if that is set.
func (b *Browser) Screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("COUNTERSIGN_SCREENSHOTS"); dir != "" {
		png, err := run(b, chromedp.FullScreenshot(100))
		b.check(err)
		b.check(os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600))
	}
}

// AddAuthenticator plugs in a virtual authenticator that holds passkeys, and
// says at once that its owner is present and verified.
func (b *Browser) AddAuthenticator() {
	b.t.Helper()
	_, err := chromedp.Call(b.Context, webauthn.Enable, webauthn.EnableParams{})
	b.check(err)
	_, err = chromedp.Call(b.Context, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: "ctap2", Transport: "internal", HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}})
	b.check(err)
}
