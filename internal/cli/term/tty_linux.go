package term

import (
	"os"

	"golang.org/x/sys/unix"
)

func dropTyped(f *os.File) error { return unix.IoctlSetInt(int(f.Fd()), unix.TCFLSH, unix.TCIFLUSH) }
