package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/agents/sandbox/stage"
)

// The test runs itself again on a terminal of its own, through the first stage and in bubblewrap's place.
func TestAConfinedProgramCannotTypeOnItsTerminal(t *testing.T) {
	if os.Getenv("BELAY_TEST_TYPIST") != "" {
		if _, err := unix.IoctlGetWinsize(0, unix.TIOCGWINSZ); err != nil {
			t.Errorf("asking for the terminal's size: %v", err)
		}
		if err := unix.IoctlSetPointerInt(0, unix.TIOCSTI, 'x'); !errors.Is(err, unix.EPERM) {
			t.Errorf("typing gave %v", err)
		}
		return
	}
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer tty.Close()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := &exec.Cmd{
		Path:        self,
		Args:        []string{stage.Outer, self, "-test.v", "-test.run=^" + t.Name() + "$"},
		Env:         []string{"BELAY_TEST_TYPIST=1"},
		Stdin:       tty,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v: %s", err, out)
	}
}
