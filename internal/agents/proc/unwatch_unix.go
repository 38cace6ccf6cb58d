//go:build unix

package proc

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Unwatched runs wait with the pipe out of the runtime's poller, which wakes the
// process for every write to it, whether or not anyone is reading. It is for the
// reader's goroutine.
func (o *output) Unwatched(wait func()) {
	fd := o.detach()
	wait()
	if fd < 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.file = os.NewFile(uintptr(fd), o.file.Name())
	if o.expired {
		_ = o.file.SetReadDeadline(time.Now()) // A pipe always takes one.
	}
}

// detach trades the file for a bare descriptor. It returns -1 if there is none to be had.
func (o *output) detach() int {
	raw, err := o.file.SyscallConn()
	if err != nil {
		return -1
	}
	var fd int
	closed := raw.Control(func(old uintptr) { fd, err = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if closed != nil || err != nil {
		return -1
	}
	closeAll(o.file)
	return fd
}
