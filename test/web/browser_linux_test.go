//go:build interop

package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
)

// browser starts Chromium and returns its first tab. It returns nil if the test
// has just been run in a network namespace, and has nothing more to do.
func browser(t *testing.T) *tab {
	path, err := exec.LookPath(cmp.Or(os.Getenv("BELAY_TEST_CHROMIUM"), "chromium"))
	if err != nil && os.Getenv("BELAY_TEST_CHROMIUM") == "" {
		t.Skip("chromium is not on PATH, and BELAY_TEST_CHROMIUM is not set")
	}
	harness.Must(t, err)
	if !realagents.Isolate(t) {
		return nil
	}
	home, err := os.MkdirTemp("", "chromium") // not t.TempDir, which fails if a helper process is slow to die
	harness.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoInheritEnv, chromedp.Env("HOME="+home, "PATH=/usr/bin:/bin"), chromedp.UserDataDir(home), chromedp.DisableGPU,
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Without this, headless Chromium says that it has no mouse.
		chromedp.Flag("blink-settings", "primaryPointerType=4,primaryHoverType=2"), chromedp.WindowSize(1280, 860), chromedp.WSURLReadTimeout(harness.Patience))
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	return (&tab{t: t, ctx: ctx}).another()
}

// tab fails its test if a script throws, the security policy is broken, or a dialog opens unasked.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	requests []string
	confirms bool
}

func (b *tab) another() *tab {
	n := &tab{t: b.t}
	var cancel func()
	n.ctx, cancel = chromedp.NewContext(b.ctx, chromedp.WithNewWindow(true))
	b.t.Cleanup(cancel)
	n.do()
	harness.Must(n.t, chromedp.Listen(n.ctx, func(event any) {
		n.mu.Lock()
		defer n.mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			n.requests = append(n.requests, e.Request.URL)
		case *page.EventJavascriptDialogOpening:
			if !n.confirms {
				n.t.Errorf("a dialog opened: %s", e.Message)
			}
			go func() {
				_, _ = chromedp.Call(n.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
			}()
		}
	}))
	_, err := chromedp.Call(n.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: `
		window.faults = [];
		for (const type of ["error", "unhandledrejection", "securitypolicyviolation"])
			addEventListener(type, (e) => faults.push(type + ": " + (e.error?.stack ?? e.reason?.stack ?? e.message ?? e.blockedURI)));
		for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"])
			addEventListener(type, (e) => {
				if (window.aim && !aim.contains(e.target)) e.preventDefault(), e.stopImmediatePropagation();
				else if (type === "click") window.aim = null;
			}, true);
		window.all = (selector) => [...document.querySelectorAll(selector)];
		window.text = (selector) => all(selector).map((e) => e.textContent).join("\n");` + jitter(n.t)})
	harness.Must(n.t, err)
	return n
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	harness.Must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

func eval[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	harness.Must(b.t, err)
	return value
}

func quote(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

// until waits for a condition, through any reloads.
func (b *tab) until(condition string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText`))
			b.t.Logf("the page shows:\n%.3000s", shown)
		}
	}()
	harness.Eventually(b.t, condition, func() bool {
		got, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(`faults.join("\n") || String(Boolean(%s))`, condition)))
		if got != "true" && got != "false" && got != "" {
			b.t.Fatal(got)
		}
		return got == "true"
	})
}

// shows waits until the elements that match hold some text.
func (b *tab) shows(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`all(%[1]s).length && text(%[1]s).includes(%s)`, quote(selector), quote(text)))
}

func (b *tab) count(selector string, n int) {
	b.t.Helper()
	b.until(fmt.Sprintf(`all(%s).length === %d`, quote(selector), n))
}

// press clicks an element with the mouse, once it is on top and has come to rest. If the page moves
// before the click arrives, the page swallows or refuses that click and press aims again. The further
// clicks, each the nth in a row, go to the same spot whatever is there by then.
func (b *tab) press(selector string, clicks ...int) {
	b.t.Helper()
	var at [2]float64
	harness.Eventually(b.t, "a click to land on "+selector, func() bool {
		b.until(fmt.Sprintf(`(() => {
			const e = (window.aim = all(%s)[0]), was = String(window.spot);
			window.toasts = all(".toasts p");
			e?.scrollIntoView({block: "nearest"});
			const r = e?.getBoundingClientRect();
			window.spot = r && [r.x + r.width / 2, r.y + r.height / 2];
			return r && String(spot) === was && e.contains(document.elementFromPoint(...spot));
		})()`, quote(selector)))
		at = eval[[2]float64](b, "spot")
		b.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(1)))
		const refused = `all(".toasts p").some((p) => !toasts.includes(p) && p.textContent.includes("nothing was done"))`
		missed, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`Boolean(window.aim) || `+refused)) // fails if the click has left the page
		return !missed
	})
	for _, n := range clicks {
		b.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(n)))
	}
}

// write puts text in a field at once, as pasting does.
func (b *tab) write(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`all(%s).length`, quote(selector)))
	eval[bool](b, fmt.Sprintf(`all(%s)[0].focus(), document.execCommand("insertText", false, %s)`, quote(selector), quote(text)))
}

func (b *tab) say(text string) {
	b.t.Helper()
	b.write("textarea", text)
	b.press(".send")
}

func (b *tab) choose(selector, value string) {
	b.t.Helper()
	b.count(selector, 1)
	eval[bool](b, fmt.Sprintf(`Object.assign(all(%s)[0], {value: %s}).dispatchEvent(new Event("change", {bubbles: true}))`, quote(selector), quote(value)))
}

// requested counts the requests whose address holds some text.
func (b *tab) requested(text string) (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, url := range b.requests {
		if strings.Contains(url, text) {
			n++
		}
	}
	return n
}

// shoot writes a picture of the page to $BELAY_TEST_SHOTS, if that is set.
func (b *tab) shoot(name string) {
	b.t.Helper()
	if dir := os.Getenv("BELAY_TEST_SHOTS"); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		harness.Must(b.t, err)
		harness.Must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644))
	}
}
