package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// access is what a program finds at a path, and below it.
type access int

const (
	readOnly access = iota
	writable
	// private is a new, empty folder that goes with the sandbox.
	private
	// hidden is an empty folder that cannot be written to.
	hidden
	// masked is a file that cannot be opened.
	masked
)

// shared reports whether the machine's own files show there.
func (a access) shared() bool { return a == readOnly || a == writable }

// maxSiblings bounds the mounts that hiding one file may take.
const maxSiblings = 400

// mounts is a file system as a sandbox is to see it.
type mounts struct {
	// rules is keyed by real paths. The nearest one at or above a path decides, and "/" has one.
	rules map[string]access
	// links are symlinks to make again, if the folder that they are in does not show.
	links map[string]string
}

func (m mounts) at(path string) access {
	for {
		if a, ok := m.rules[path]; ok {
			return a
		}
		path = filepath.Dir(path)
	}
}

// keepLinks lets a path be reached under the name that it was given by.
func (m mounts) keepLinks(p place) {
	for _, link := range p.links {
		if target, err := os.Readlink(link); err == nil {
			m.links[link] = target
		}
	}
}

// expose shows a path that is in a private folder, but never the whole of one.
func (m mounts) expose(p place) {
	if p.info == nil || m.changeable(p) != "" || below("/proc", p.real) || below("/dev", p.real) {
		return
	}
	if _, ruled := m.rules[p.real]; !ruled && m.at(p.real) == private {
		m.rules[p.real] = readOnly
	}
	m.keepLinks(p)
}

// protect makes a path read-only if it would be writable.
func (m mounts) protect(p place) {
	if p.info != nil && m.at(p.real) == writable {
		m.rules[p.real] = readOnly
	}
}

// hide takes a path out of view. It reports whether that took a mask, which the
// kernel drops when another file takes the name, as it does when most editors save.
func (m mounts) hide(p place) (byMask bool) {
	if p.info == nil || !m.at(p.real).shared() {
		return false
	}
	if p.info.IsDir() {
		m.rules[p.real] = hidden
		return false
	}
	dir := filepath.Dir(p.real)
	if m.at(dir) == readOnly {
		m.rebuild(dir)
	}
	if !m.at(dir).shared() {
		delete(m.rules, p.real)
		return false
	}
	m.rules[p.real] = masked
	return true
}

// rebuild replaces a read-only folder with one that has a mount for each of its present entries, if it can.
func (m mounts) rebuild(dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) > maxSiblings || dir == "/" {
		return
	}
	m.rules[dir] = hidden
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if _, ruled := m.rules[path]; ruled {
			continue
		}
		if entry.Type() == fs.ModeSymlink {
			m.keepLinks(place{links: []string{path}})
		} else if entry.IsDir() || entry.Type().IsRegular() {
			m.rules[path] = readOnly
		}
	}
}

// changeable returns a symlink on the way to p that the program could replace, or "".
func (m mounts) changeable(p place) string {
	for _, link := range p.links {
		if m.at(link) == writable {
			return link
		}
	}
	return ""
}

// pin makes a mount of each writable folder above another mount. A mount cannot be
// renamed, so the program cannot move a protected file aside and put its own there.
func (m mounts) pin() {
	for _, path := range slices.Collect(maps.Keys(m.rules)) {
		for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
			if m.at(dir) == writable {
				m.rules[dir] = writable
			}
		}
	}
}

// arguments are bubblewrap's. Sorting puts each folder before what is in it.
func (m mounts) arguments() []string {
	var args, last []string
	for _, path := range slices.Sorted(maps.Keys(m.rules)) {
		switch a := m.rules[path]; {
		case path == "/proc":
			args = append(args, "--proc", path)
		case path == "/dev":
			args = append(args, "--dev", path)
		case a == readOnly && m.at(filepath.Dir(path)) == hidden:
			args = append(args, "--ro-bind-try", path, path) // It may be somebody's temporary file.
		case a == readOnly:
			args = append(args, "--ro-bind", path, path)
		case a == writable && below("/dev", path):
			args = append(args, "--dev-bind", path, path)
		case a == writable:
			args = append(args, "--bind", path, path)
		case a == masked:
			args = append(args, "--ro-bind", os.DevNull, path) // Such a mount opens no device.
		case a == private:
			args = append(args, "--tmpfs", path)
		case a == hidden:
			args = append(args, "--tmpfs", path)
			last = append(last, "--remount-ro", path)
		}
	}
	for _, link := range slices.Sorted(maps.Keys(m.links)) {
		if !m.at(link).shared() && !below("/dev", link) && !below("/proc", link) {
			args = append(args, "--symlink", m.links[link], link)
		}
	}
	return append(args, last...)
}

// below reports whether path is dir or lies in it.
func below(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
