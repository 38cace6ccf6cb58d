//go:build interop

package web

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/shell"
	"github.com/belay/belay/test/rig/harness"
)

func (m *terminal) press(keys ...string) { m.tmux(append([]string{"send-keys"}, keys...)...) }

func (m *terminal) lacks(text string) {
	m.t.Helper()
	if strings.Contains(m.text(), text) {
		m.t.Errorf("the terminal shows %q:\n%s", text, m.tmux("capture-pane", "-p"))
	}
}

// holds waits until the box has just some text.
func (m *terminal) holds(text string) {
	m.t.Helper()
	harness.Eventually(m.t, "the box to hold "+text, func() bool {
		return strings.HasSuffix(m.text(), "leaves › "+text)
	})
}

func (m *terminal) rang() bool {
	return strings.TrimSpace(m.tmux("display", "-p", "#{window_bell_flag}")) == "1"
}

func numberedLines(word string, n int) string {
	var lines strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&lines, "%s %d.\n", word, i)
	}
	return lines.String()
}

func TestTerminalChatDayToDay(t *testing.T) {
	t.Parallel()
	finished := func(id, command, output string) events.ToolUpdated {
		return events.ToolUpdated{Tool: events.Tool{
			ID: id, Name: "Bash", Kind: "execute", Command: command, Output: output, Status: events.ToolCompleted,
		}}
	}
	edited := edit
	edited.Status = events.ToolCompleted
	owner := play{
		"test": {
			events.ToolUpdated{Tool: edited},
			finished("t", "go test", numberedLines("case", 19)+"\x1b[32mPASS\x1b[0m \x1b]0;owned\a__init__\n"),
			say("Done."),
		},
		"build":  {finished("b", "make", numberedLines("object", events.MaxInline/10)+"linked\n")},
		"deploy": {agents.Request{Tool: &events.Tool{ID: "d", Name: "Bash", Command: "make deploy"}}, say("Stopped.")},
	}.owner("")
	owner.Drivers["shell"] = shell.New(agents.Program{})
	s := newStage(t, owner)
	s.User("dan", events.Driver)
	harness.Must(t, os.MkdirAll(filepath.Join(s.Workspace, "upload"), 0o700))
	harness.Must(t, os.WriteFile(filepath.Join(s.Workspace, "upload", "retry.go"), []byte("\t# a*b*c\n"), 0o600))
	homes := map[string]string{events.Operator: t.TempDir(), "dan": t.TempDir()}
	chat := func(user string, args ...string) *terminal {
		env := []string{"HOME=" + homes[user], "BELAY_TOKEN=" + s.edge.Token(user)}
		m := inTerminal(t, env, append([]string{"chat", "--url", s.edge.URL}, args...)...)
		m.shows(args[0] + " · ")
		return m
	}

	// Output and diffs are bounded, until Ctrl-O.
	m := chat(events.Operator, "work")
	m.say("test")
	m.shows("… 14 earlier lines · Ctrl-O shows all ┊ case 15.")
	m.shows("PASS __init__ Done.")
	m.shows("+ // Each attempt needs a reader of its own.")
	m.lacks("case 14.")
	if styled := m.tmux("capture-pane", "-p", "-e"); !strings.Contains(styled, "\x1b[32mPASS") {
		t.Errorf("the output has lost its colour: %q", styled)
	}
	if title := m.tmux("display", "-p", "#{pane_title}"); strings.Contains(title, "owned") {
		t.Error("the output has set the title")
	}
	m.press("C-o")
	m.shows("go test (completed) ┊ case 1.")
	m.say("build")
	m.shows("┊ linked") // which only the call's blob has
	m.press("C-o")
	m.shows("object 3. ┊ … Ctrl-O shows all")

	// A mention is completed where the cursor is, from the session's workspace.
	m.tmux("send-keys", "-l", "read @retrplease")
	m.press("-N", "6", "Left")
	m.press("Tab")
	m.holds("read @upload/retry.go please")
	m.press("Enter")
	m.shows("please read @upload/retry.go please")

	// The bell is for whoever may answer. A driver is told who that is.
	session := s.Session("work")
	_, err := session.Configure(harness.Context(t), events.Change{Share: []string{"dan"}})
	harness.Must(t, err)
	m = chat(events.Operator, "work") // on a slow machine, a turn's end has rung the old one
	driver := chat("dan", "work")
	if m.rang() {
		t.Error("the bell rang with nothing to answer")
	}
	driver.say("deploy")
	driver.shows("Waiting for someone with the approver role: admin.")
	driver.lacks("`allow`")
	m.shows("Reply `allow`")
	harness.Eventually(t, "the bell", m.rang)
	if driver.rang() {
		t.Error("the bell rang for someone who may not answer")
	}
	m.say("deny")
	driver.shows("The turn ended with 1 request denied or expired.")

	// The next run recalls prompts, but no answers, and keeps what was being typed.
	m.say(" a secret")
	m.shows("a secret a secret")
	m = chat(events.Operator, "by-hand", "--agent", "shell", "--workspace", s.Workspace)
	m.tmux("send-keys", "-l", "cat @up")
	m.press("Up")
	m.holds("read @upload/retry.go please")
	m.press("Up")
	m.holds("build")
	m.press("Down", "Down")
	m.holds("cat @up")

	// The shell gets a bare path, and its reply is not Markdown.
	m.press("Tab")
	m.holds("cat @upload/")
	m.press("Tab")
	m.holds("cat upload/retry.go")
	m.press("Enter")
	m.shows("Reply `allow`")
	m.say("allow")
	m.shows("# a*b*c")
	if screen := m.tmux("capture-pane", "-p"); !strings.Contains(screen, "\n        # a*b*c\n") {
		t.Errorf("the indentation is lost:\n%s", screen)
	}
}

func TestTerminalChatKnowsTheShellBeforeItsFirstTurn(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[owner]\nagent = \"shell\"\n")
	harness.Must(t, os.WriteFile(filepath.Join(b.Workspace, "main.py"), nil, 0o600))
	m := inTerminal(t, b.Env, "chat", "new", "--workspace", b.Workspace)
	m.shows("new · ")
	m.tmux("send-keys", "-l", "cat @ma")
	m.press("Tab")
	m.holds("cat main.py")
}
