package embedded

import (
	"golang.org/x/sys/windows"

	"github.com/belay/belay/streams"
)

// MeasureDisk describes the disk that a folder is on. It is zero if that fails.
func MeasureDisk(path string) streams.Disk {
	var d streams.Disk
	dir, err := windows.UTF16PtrFromString(path)
	if err != nil || windows.GetDiskFreeSpaceEx(dir, &d.Free, &d.Total, nil) != nil {
		return streams.Disk{}
	}
	return d
}
