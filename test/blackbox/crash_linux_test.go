package blackbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/test/rig/harness"
)

// The units restart after any ending but exit status 2. The Go runtime treats
// SIGQUIT as it does a panic or a fatal error.
func TestACrashIsNotTakenForAWrongConfiguration(t *testing.T) {
	t.Parallel()
	for _, unit := range []string{"belay-owner.service", "belay-edge@.service", "user/belay.service"} {
		text, err := os.ReadFile(filepath.Join(harness.Root(), "deploy", "systemd", unit))
		harness.Must(t, err)
		if !strings.Contains(string(text), "\nRestartPreventExitStatus=2\n") {
			t.Errorf("%s does not stop at status 2 alone", unit)
		}
	}

	b := harness.New(t, "[nats]\nurl = \"nats://127.0.0.1:1\"\n")
	programs := map[string][]string{"belay": {"up"}, "owner": nil, "edge": {"web"}}
	start := func(program string) *harness.Process {
		args := append(programs[program], "--config", b.Config, "--listen", "127.0.0.1:0")
		cmd := exec.Command(harness.Program(t, "./cmd/"+program), args...)
		cmd.Env = b.Env
		cmd.Dir = b.Workspace
		return harness.Start(t, cmd)
	}
	for program := range programs {
		p := start(program)
		p.WaitFor("NATS")
		var core unix.Rlimit
		harness.Must(t, unix.Getrlimit(unix.RLIMIT_CORE, &core))
		core.Cur = core.Max
		harness.Must(t, unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_CORE, &core, nil))
		p.Signal(syscall.SIGQUIT)
		p.Wait()
		status := p.Cmd.ProcessState.Sys().(syscall.WaitStatus)
		if status.Signal() != syscall.SIGABRT || status.CoreDump() || !strings.Contains(p.Stderr.String(), "goroutine ") {
			t.Errorf("%s ended with %v", program, p.Cmd.ProcessState)
		}
	}

	b.Configure("[limits]\nbodies = \"lots\"\n")
	for program := range programs {
		start(program).Result().Want(2, "limits.bodies")
	}
}
