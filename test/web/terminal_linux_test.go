//go:build interop

package web

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// terminal is a `belay` command in a tmux of its own, which says what a person would see.
type terminal struct {
	t      *testing.T
	socket string
}

func inTerminal(t *testing.T, env []string, args ...string) *terminal {
	t.Helper()
	m := &terminal{t, filepath.Join(t.TempDir(), "s")}
	command := append(append([]string{"env"}, env...), harness.Program(t, "./cmd/belay"))
	m.tmux(append(append([]string{"-u", "-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "50", "-c", t.TempDir()}, command...), args...)...)
	t.Cleanup(func() {
		if screen, _ := exec.Command("tmux", "-S", m.socket, "capture-pane", "-p").Output(); t.Failed() || testing.Verbose() {
			t.Logf("the screen:\n%s", strings.TrimSpace(string(screen)))
		}
		_ = exec.Command("tmux", "-S", m.socket, "kill-server").Run()
	})
	return m
}

func (m *terminal) tmux(args ...string) string {
	m.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-S", m.socket}, args...)...)
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LANG=C.UTF-8"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		m.t.Fatalf("tmux %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// text is the screen as one line, wherever it was wrapped.
func (m *terminal) text() string {
	return strings.Join(strings.Fields(m.tmux("capture-pane", "-p")), " ")
}

func (m *terminal) shows(text string) {
	m.t.Helper()
	harness.Eventually(m.t, "the terminal to show "+text, func() bool { return strings.Contains(m.text(), text) })
}

func (m *terminal) say(text string) {
	m.tmux("send-keys", "-l", text)
	m.tmux("send-keys", "Enter")
}

func TestTerminalChat(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	b.Run("run", "--session", "earlier", "an earlier prompt").Want(0)
	m := inTerminal(t, b.Env, "chat", "--workspace", b.Workspace)
	m.shows("an earlier prompt")
	m.say("fresh")
	m.shows("fresh · ")
	s := b.Session("fresh")

	m.say("**bold** and `code`")
	m.shows("echo: bold and code")
	m.say("[ask] make deploy")
	m.shows("│ ")
	m.say("ok")
	m.shows("not taken as an answer")
	m.say("deny: not today")
	m.shows("denied by admin (cli): not today")
	m.shows("echo: ok")

	// A word begun before a card appeared does not settle it.
	m.tmux("send-keys", "-l", "ye")
	m.shows("› ye")
	b.Run("run", "--session", "fresh", "--detach", "[ask] rm -rf build").Want(0)
	harness.Gates(t, s, 1)
	m.shows("│ ")
	m.say("s")
	m.shows("appeared while you were typing")
	m.say("yes")
	m.shows("rm -rf build (completed) allowed by admin")

	// Nor does an answer become a prompt because its card closed as it was typed.
	m.say("[ask] make clean")
	m.shows("│ $ make clean")
	m.tmux("send-keys", "-l", "deny: wa")
	b.Run("approve", "fresh").Want(0)
	m.shows("make clean (completed)")
	m.say("it")
	m.shows("did nothing: it was already allowed")

	b.Run("run", "--session", "fresh", "\x1b]0;owned\x07\x1b[2J and &#27;]0;owned&#7; the end").Want(0)
	m.shows("the end")
	if title := m.tmux("display", "-p", "#{pane_title}"); strings.Contains(title, "owned") || !strings.Contains(m.text(), "rm -rf build") {
		t.Errorf("an escape was obeyed: the title is %q", title)
	}

	m.say("[hang]")
	m.shows("hanging")
	m.tmux("send-keys", "Escape")
	m.shows("cancelled: stopped by admin")
	m.say("[hang] again")
	harness.Until(t, s, "the turn", func(s *events.State) bool { return s.Running() && s.Turn.Reply() != "" })
	b.Reboot()
	m.shows("/discard")
	m.say("/discard")
	m.shows("discarded by admin")

	m.tmux("send-keys", "C-l")
	m.tmux("send-keys", "-l", "earl")
	m.shows("▸ earlier")
	m.tmux("send-keys", "Enter")
	m.shows("echo: an earlier prompt")
}
