//go:build interop

package web

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestAFolderChosenAfterAFailureIsUsed(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, actors.Config{})
	folder := filepath.Join(s.Workspace, "second-thought")
	harness.Must(t, os.Mkdir(folder, 0o755))
	s.enter(b, events.Operator, nil)
	b.count(".start", 1)
	// The session is made, and the answer is lost.
	eval[bool](b, `(() => {
		const real = fetch;
		window.fetch = (url, init) => init.method !== "POST" ? real(url, init) : real(url, init).then(() => (window.fetch = real, Promise.reject()));
		return true;
	})()`)
	b.say("hi")
	b.shows(".toasts", "cannot be reached")
	b.write(`[aria-label="Workspace"]`, folder)
	b.press("textarea")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows(".reply", "echo: hi")
	b.shows(".titles", folder)
}
