//go:build interop

package web

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func TestTerminalChatAttachesFiles(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	path := filepath.Join(b.Dir, "my notes.txt")
	harness.Must(t, os.WriteFile(path, []byte("remember the milk"), 0o600))
	m := inTerminal(t, b.Env, "chat", "s", "--workspace", b.Workspace)
	m.shows("s · ")

	m.say("/file ~/gone.txt")
	m.shows("no such file")
	m.tmux("send-keys", "C-c")
	m.say("/file '" + path + "'")
	m.shows("With your next prompt: my notes.txt.")
	m.say("/status")
	m.say("[blocks]")
	m.shows("remember the milk")
	m.say("and no more")
	m.shows("echo: and no more")
	first := harness.Turn(t, b.Session("s"), 1).Admission.Prompt.Attachments
	second := harness.Turn(t, b.Session("s"), 2).Admission.Prompt.Attachments
	if len(first) != 1 || len(second) != 0 {
		t.Errorf("the prompts had %v and %v", first, second)
	}
}
