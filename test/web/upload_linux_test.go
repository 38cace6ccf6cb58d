//go:build interop

package web

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestAnUploadWaitsForRoom(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, play{}.owner(""))
	session := s.Session("work")
	s.enter(b, events.Operator, session)
	free := s.edge.Crowd(session)
	file := filepath.Join(t.TempDir(), "large.bin")
	harness.Must(t, os.WriteFile(file, make([]byte, 10<<20), 0o600))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
	b.shows(".composer .chip", "large.bin")
	b.say("with a file")
	harness.Eventually(t, "a second refusal", func() bool { return s.edge.Metric("belay_http_bodies_refused_total") >= 2 })
	free()
	b.shows(".reply", "with a file")
	b.shows(".prompt", "large.bin")
	b.count(".toasts p", 0)
}
