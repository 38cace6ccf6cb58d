//go:build !linux

package proc

import (
	"os"
	"syscall"
)

// SignalTerminal signals a terminal program, or kills it where there are no signals.
func SignalTerminal(program *os.Process, signal syscall.Signal) {
	if program.Signal(signal) != nil {
		_ = program.Kill() // it may have ended
	}
}
