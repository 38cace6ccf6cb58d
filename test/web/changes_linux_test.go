//go:build interop

package web

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/trees"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

const (
	retryBefore = `printf 'package upload\n\nfunc Upload(data []byte) (err error) {\n\tbody := bytes.NewReader(data)\n` +
		`\tfor range attempts {\n\t\terr = put(ctx, body)\n\t}\n\treturn err\n}\n' >retry.go`
	retryFix = `sed -i '/body :=/d; s/put(ctx, body)/put(ctx, bytes.NewReader(data)) \/\/ each attempt needs a reader of its own, from the start/' retry.go
		echo '<img src=x onerror=alert(1)>' >'<b>notes.md'; echo TOKEN=hunter2 >.env`
)

func TestReviewATurnAndUndoIt(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	var s *stage
	heard := make(chan string, 1)
	agent := rig.Script(func(ctx context.Context, host agents.Host, prompt string) error {
		script := retryFix
		if prompt != fix {
			heard <- prompt
			script = "echo '// reviewed' >>retry.go"
		}
		cmd := exec.CommandContext(ctx, "sh", "-ec", script)
		cmd.Dir = s.Workspace
		if err := cmd.Run(); err != nil {
			return err
		}
		return host.Emit(say("Done."))
	})
	s = newStage(t, actors.Config{
		DefaultAgent: "demo",
		Drivers:      map[string]agents.Driver{"demo": agent},
		Files:        runner.FileSettings{Track: true, Store: trees.Store{Dir: t.TempDir()}},
	})
	harness.Repository(t, s.Workspace, retryBefore)
	session := s.Session("upload")
	s.run(session, fix)
	fixed := harness.Sh(t, s.Workspace, "cat retry.go")

	b.do(chromedp.EmulateViewport(390, 800, chromedp.EmulateScale(1.5)))
	s.enter(b, events.Operator, session)
	b.shows(".changed", "modified retry.go +1 −2")
	b.shoot("changes-ending-phone")
	b.press(".changed a")
	b.shows(".file-list", "3 files")
	b.shows(".file", "<img src=x onerror=alert(1)>")
	b.shows(`[data-path=".env"]`, "sensitive")
	b.until(`!text("body").includes("hunter2")`)
	b.until(`all(".page *").every((e) => e.getBoundingClientRect().right <= innerWidth + 1)`)

	const file = `[data-path="retry.go"] `
	b.press(file + `[aria-label="Comment on removed line 4"]`)
	b.write(file+".removed + .comment textarea", "Was this used elsewhere?")
	b.press(file + `[aria-label="Comment on line 5"]`)
	b.write(file+".added + .comment textarea", "Put the remark on its own line.")
	b.shows(".review-dock", "2 comments")
	b.shoot("changes-phone")
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Reload())
	b.count(".comment", 2)
	b.shoot("changes-desktop")
	b.press(".send-review")
	b.count(".changed a", 2)
	prompt := <-heard
	for _, want := range []string{
		"retry.go, removed line 4 (turn 1):\n> \tbody := bytes.NewReader(data)\nWas this used elsewhere?\n\nretry.go, line 5 (turn 1):",
		"from the start\nPut the remark on its own line.",
	} {
		if !strings.Contains(prompt, want) {
			t.Errorf("the agent was told:\n%s", prompt)
		}
	}

	b.press(`.tabs a[href$="changes"]`)
	b.shows(".file-list", "+4−2")
	b.count(".review-dock[hidden]", 1)
	b.choose(".review-tools select:has(option + option + option)", "2")
	b.press(".undo:not([hidden])")
	b.shows(".review-tools select", "Turn 2 (undone)")
	if got := harness.Sh(t, s.Workspace, "cat retry.go"); got != fixed {
		t.Errorf("after one undo the file is\n%s", got)
	}
	b.choose(".review-tools select", "1")
	b.shows(".file-list", "3 files")
	harness.Sh(t, s.Workspace, "cp retry.go .git/saved; echo mine >>retry.go")
	b.press(".undo:not([hidden])")
	b.shows(".toasts", "Nothing was changed")
	harness.Sh(t, s.Workspace, "cp .git/saved retry.go")
	b.press(".undo:not([hidden])")
	b.shows(".review-tools select", "Turn 1 (undone)")
	if left := harness.Sh(t, s.Workspace, "git status --porcelain"); left != "" {
		t.Errorf("after both undos git shows\n%s", left)
	}
	b.press(".redo:not([hidden])")
	b.count(".undo:not([hidden])", 1)
	if got := harness.Sh(t, s.Workspace, "cat retry.go"); got != fixed {
		t.Errorf("after the redo the file is\n%s", got)
	}
	b.do(chromedp.EmulateViewport(390, 800, chromedp.EmulateScale(1.5)))
	b.open(s.edge.URL + "/#/")
	b.choose(`[aria-label="Worktree"]`, "worktree")
	b.write(`[aria-label="Base branch"]`, "main")
	b.shoot("changes-home-phone")
	b.say("Try another way")
	b.shows(".titles", "belay/try-another-way")
}
