package proc

import (
	"os"
	"syscall"
)

// SignalTerminal signals a terminal program, which must be this process's only
// child, and all that it started. They share this process's group, and an
// adapter may not pass a signal on.
func SignalTerminal(_ *os.Process, signal syscall.Signal) { signalDescendants(signal, 0) }
