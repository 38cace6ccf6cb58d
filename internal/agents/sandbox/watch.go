package sandbox

import (
	"fmt"
	"os"
	"time"
)

// watchEvery is how long a replaced file can be in view.
const watchEvery = 100 * time.Millisecond

// Watch follows the files that a sandbox masks. A mask is on a file and not on its name,
// so one that somebody outside replaces comes into view, and the sandbox must then end.
type Watch struct {
	// files stay open, so that no new file can be given the same inode.
	files []*os.File
}

// NewWatch must come before the sandbox starts, and be followed by Close.
func NewWatch(masks []string) *Watch {
	w := &Watch{}
	for _, path := range masks {
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if file, err := os.Open(path); err == nil { // else the agent could not read it either
			w.files = append(w.files, file)
		}
	}
	return w
}

// Wait returns why the sandbox must end, or nil once done is closed or if there is nothing to watch.
func (w *Watch) Wait(done <-chan struct{}) error {
	if len(w.files) == 0 {
		return nil
	}
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for {
		select {
		case <-done:
			return nil
		case <-tick.C:
		}
		for _, file := range w.files {
			was, _ := file.Stat() // it is open
			if now, err := os.Lstat(file.Name()); err != nil || !os.SameFile(was, now) {
				return fmt.Errorf("a stop by Belay: %s was replaced or removed, which its sandbox could not hide",
					file.Name())
			}
		}
	}
}

// Close lets go of the files.
func (w *Watch) Close() {
	for _, file := range w.files {
		_ = file.Close() // nothing was written
	}
}
