//go:build unix

package term

import (
	"os"

	"golang.org/x/sys/unix"
)

func enableColour(*os.File) bool { return true }

// foreground is false for a background job, which reading the terminal would stop.
func foreground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err != nil || group == own
}
