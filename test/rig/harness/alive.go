package harness

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// Alive reports whether a process exists, and is not merely waiting to be reaped.
func Alive(pid int) bool {
	if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); strings.Contains(string(status), "State:\tZ") {
		return false
	}
	p, err := os.FindProcess(pid)
	return err == nil && p.Signal(syscall.Signal(0)) == nil
}

// Memory reads a size such as VmRSS or VmHWM of a live process, in MB. It is
// zero except on Linux.
func Memory(pid int, field string) (mb float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &mb)
	return mb * 1024 / 1e6
}
