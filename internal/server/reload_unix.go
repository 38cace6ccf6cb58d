//go:build unix

package server

import (
	"net"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// duplicate returns a descriptor that outlives the socket's Close, and that no child inherits.
func duplicate(socket *net.TCPListener) (descriptor int, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	if failed := raw.Control(func(fd uintptr) { descriptor, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3) }); failed != nil {
		return 0, failed
	}
	return max(descriptor, 0), err
}

// exec returns only if it fails.
func (s *successor) exec() error {
	if s.Socket != 0 {
		if _, err := unix.FcntlInt(uintptr(s.Socket), unix.F_SETFD, 0); err != nil {
			return err
		}
	}
	signal.Ignore(syscall.SIGHUP) // until the new program listens for it
	return syscall.Exec(s.program, os.Args, s.environment())
}
