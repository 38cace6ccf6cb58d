//go:build interop

package web

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/test/rig/harness"
)

func TestALostTurnsFilesAreShownAndAForkLeavesThemBehind(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	belay := harness.New(t, "")
	harness.Repository(t, belay.Workspace, "echo 0 >a")
	belay.Start()
	belay.Run("run", "-s", "s", "--yes", "[run] echo 1 >a").Want(0)
	terminal := inTerminal(t, belay.Env, "chat", "s")
	terminal.shows("modified a +1 −1")

	belay.Run("run", "-s", "s", "--yes", "--detach", "[run] echo half >half; sleep 600").Want(0)
	harness.Eventually(t, "the file", func() bool {
		_, err := os.Stat(filepath.Join(belay.Workspace, "half"))
		return err == nil
	})
	belay.Up.KillRunners()
	terminal.shows("Allowed, and never ended")

	link := regexp.MustCompile(`http://\S+`).FindString(belay.Run("token", "link").Want(0).Stdout)
	b.do(chromedp.EmulateViewport(390, 800, chromedp.EmulateScale(1.5)))
	b.open(link + "#/s/s")
	b.shows(".lost .leftovers", "half")
	b.shows(".lost .leftovers", "Allowed, and never ended")
	b.until(`document.documentElement.scrollWidth <= innerWidth`)
	b.shoot("lost-files-phone")
	b.press(".discard")
	b.count(".lost", 0)

	b.press(`[data-generation="1"] .changed a`)
	b.press(".fork:not([hidden])")
	b.shows(".titles", "belay/")
	if got := harness.Sh(t, belay.Workspace, "cd .belay/worktrees/* && ls && cat a"); got != "a\n1" {
		t.Errorf("the fork has %q", got)
	}
}
