package embedded

import (
	"os"

	"golang.org/x/sys/unix"
)

// allocate takes space on the disk for a file.
func allocate(file *os.File, size int64) error {
	if unix.Fallocate(int(file.Fd()), 0, 0, size) == nil {
		return nil
	}
	_, err := file.Write(noise(size))
	return err
}
