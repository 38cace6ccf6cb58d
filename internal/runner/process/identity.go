package process

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
)

// machine names the set of processes in which a pid means one thing. Elsewhere
// than on Linux it cannot tell two machines of one name apart.
var machine = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return events.Digest([]byte(host + string(boot) + namespace))[:12]
})

func newID() string { return runner.NewID(fmt.Sprintf("%s_%d", machine(), os.Getpid())) }

// localPID is a runner's process id, or zero if it is not on this machine.
func localPID(id string) int {
	_, place := runner.ParseID(id)
	number, here := strings.CutPrefix(place, machine()+"_")
	pid, err := strconv.Atoi(number)
	if !here || err != nil || pid < 1 {
		return 0
	}
	return pid
}

// isRunner is false only if the process has certainly ended.
func isRunner(pid int) bool {
	p, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = p.Release() }()
	if errors.Is(p.Signal(syscall.Signal(0)), os.ErrProcessDone) {
		return false
	}
	// One that nobody has reaped has no arguments, and a stranger with its pid has others.
	arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err != nil || bytes.HasPrefix(arguments, []byte(name+"\x00"))
}

// self is the running program. On Linux it stays so after another is installed in its place.
func self() string {
	if _, err := os.Stat("/proc/self/exe"); err == nil && runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	path, _ := os.Executable() // starting it will say what is wrong
	return path
}

// programStamp changes when another build is installed. It is made from the start of the
// file, where Go puts a hash of the whole. The file's time would not do: `go install`
// renews that even when it builds nothing, and idle agents would be restarted for it.
func programStamp(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 32<<10)) // starting it will say what is wrong
	return events.Digest(start)
}
