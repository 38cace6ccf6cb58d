//go:build unix

package process

import (
	"os"
	"os/signal"
	"syscall"
)

// Supported reports whether runners can be processes of their own on this system.
const Supported = true

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Inherit takes over the runners that this process started before it became
// this program. Nothing else waits for them any more.
func (s *Spawner) Inherit(pids []int) {
	left := map[int]bool{}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pid := range pids {
		s.children[pid], _ = os.FindProcess(pid) // it never fails on Unix
		left[pid] = true
	}
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGCHLD)
	go func() {
		defer signal.Stop(changes)
		for s.reap(left); len(left) > 0; s.reap(left) {
			<-changes
		}
	}()
}

func (s *Spawner) reap(left map[int]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid := range left {
		if ended, err := syscall.Wait4(pid, nil, syscall.WNOHANG, nil); ended == pid || err == syscall.ECHILD {
			_ = s.children[pid].Release()
			delete(s.children, pid)
			delete(left, pid)
		}
	}
}
