//go:build unix

package blackbox

import (
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func TestAnEndingOnATerminalIsRead(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	onTerminal := func(args ...string) *pseudoTerminal { return onPseudoTerminal(t, b, "NO_COLOR=1", args...) }
	const read, unread = `"unread":false`, `"unread":true`

	onTerminal("run", "-s", "s", "one").see("echo: one").whole()
	b.Run("show", "s", "--json").Want(0, read)

	b.Run("run", "-s", "s", "--id", "2", "two").Want(0)
	onTerminal("show", "s").see("Unread").whole()
	b.Run("show", "s", "--json").Want(0, unread)
	onTerminal("receipt", "s", "2").see("echo: two").whole()
	b.Run("show", "s", "--json").Want(0, read)

	s := b.Session("s")
	awaitRead := func(want uint64) {
		t.Helper()
		harness.Eventually(t, "the turn to be read", func() bool {
			turn, _ := s.LastRead(harness.Context(t))
			return turn == want
		})
	}
	watcher := onTerminal("watch", "s").see("Watching")
	b.Run("run", "-s", "s", "three").Want(0)
	awaitRead(3)
	watcher.Kill()

	b.Run("run", "-s", "s", "four").Want(0)
	b.Run("show", "s", "--json").Want(0, unread)
	onPseudoTerminal(t, b, "TERM=xterm", "chat", "s")
	awaitRead(4)
}
