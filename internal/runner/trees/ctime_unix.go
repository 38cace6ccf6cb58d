//go:build unix

package trees

import (
	"time"

	"golang.org/x/sys/unix"
)

// backdated reports whether a file has only just changed, and has an older time of modification.
func backdated(path string) bool {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return false
	}
	return stat.Mtim.Sec < stat.Ctim.Sec && time.Since(time.Unix(stat.Ctim.Unix())) < 2*time.Second
}
