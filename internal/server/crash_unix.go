//go:build unix && !linux

package server

import "syscall"

// forbidCore lowers only the soft limit, so an agent's command can still raise its own.
func forbidCore() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_CORE, &limit); err != nil {
		return err
	}
	limit.Cur = 0
	return syscall.Setrlimit(syscall.RLIMIT_CORE, &limit)
}
