package sandbox

import (
	"io/fs"
	"os"
	"slices"
	"strings"
)

// socketPaths reads /proc/net/unix. A line has seven fields of digits, and then the socket's name if it has one.
func socketPaths(table string) []string {
	var paths []string
	for line := range strings.SplitSeq(table, "\n") {
		if fields, path, found := strings.Cut(line, " /"); found && len(strings.Fields(fields)) == 7 {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// hideSockets is for those outside the private folders, such as a container engine's in the
// home folder. A read-only mount does not keep a program from connecting to a socket.
func (v *view) hideSockets() {
	table, _ := os.ReadFile("/proc/net/unix") // with no /proc, bubblewrap fails too
	for _, path := range socketPaths(string(table)) {
		at := locate(path)
		own := below(v.workspace, at.real) && v.at(at.real) == writable
		if at.info != nil && at.info.Mode().Type() == fs.ModeSocket && !own && !v.excepted[at.real] {
			v.hide(at)
		}
	}
}
