package server

import "golang.org/x/sys/unix"

// hideEnvironment closes /proc/PID/environ and the process's memory to other processes
// of its user, agents among them. The token stays in both, though it has been unset.
func hideEnvironment() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) } // it fails only for another argument
