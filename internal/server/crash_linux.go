package server

import "golang.org/x/sys/unix"

// forbidCore does not use RLIMIT_CORE, which agents would inherit, and which the
// kernel ignores when it hands cores to a program. This setting ends at exec.
func forbidCore() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
