//go:build unix

package embedded

import (
	"golang.org/x/sys/unix"

	"github.com/belay/belay/streams"
)

// MeasureDisk describes the disk that a folder is on. It is zero if that fails.
func MeasureDisk(path string) streams.Disk {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil {
		return streams.Disk{}
	}
	return streams.Disk{Free: fs.Bavail * uint64(fs.Bsize), Total: fs.Blocks * uint64(fs.Bsize)}
}
