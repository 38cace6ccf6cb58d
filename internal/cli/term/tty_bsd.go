//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package term

import (
	"os"

	"golang.org/x/sys/unix"
)

func dropTyped(f *os.File) error {
	const readSide = 1 // FREAD
	return unix.IoctlSetPointerInt(int(f.Fd()), unix.TIOCFLUSH, readSide)
}
