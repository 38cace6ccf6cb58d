//go:build !linux

package embedded

import "os"

// allocate takes space on the disk for a file.
func allocate(file *os.File, size int64) error {
	_, err := file.Write(noise(size))
	return err
}
