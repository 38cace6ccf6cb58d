package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is the kernel's own limit.
const maxLinks = 40

// place is where a path leads, and how.
type place struct {
	real string
	// links are the real paths of the symlinks on the way.
	links []string
	// info is nil if nothing is there.
	info fs.FileInfo
}

// locate is [filepath.EvalSymlinks] for an absolute path that need not exist. That function does not tell the links.
func locate(path string) place {
	p := place{real: "/"}
	for todo := strings.Split(path, "/"); len(todo) > 0; {
		next := filepath.Join(p.real, todo[0])
		todo = todo[1:]
		target, err := os.Readlink(next)
		if err != nil {
			p.real = next
			continue
		}
		p.links = append(p.links, next)
		if len(p.links) > maxLinks {
			return place{real: next, links: p.links}
		}
		if filepath.IsAbs(target) {
			p.real = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	if info, err := os.Lstat(p.real); err == nil {
		p.info = info
	}
	return p
}

// plain reports whether something is there, and no symlink leads to it.
func (p place) plain() bool { return p.info != nil && len(p.links) == 0 }

// made returns the place once it has been made a folder, if nothing was there and it can be.
func (p place) made() place {
	if p.info == nil && os.MkdirAll(p.real, 0o700) == nil {
		p.info = locate(p.real).info
	}
	return p
}
