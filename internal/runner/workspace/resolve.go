// Package workspace is where sessions meet the file system: which folders they
// may use, where the paths that tools name really lead, and their git worktrees.
package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40
	// maxPathBytes is more than any system opens.
	maxPathBytes = 32 << 10
)

// Resolve finds where each path leads, in order, whether or not the file
// exists yet. Relative paths start at workspace.
//
// The kernel applies ".." after following a symlink, but many tools tidy the
// path first. Where the two readings differ, the second is added at the end, so
// that the policy judges both.
func Resolve(workspace string, paths []string) []policy.Path {
	var out, others []policy.Path
	for _, path := range paths {
		full, ok := absolute(workspace, path)
		entry := policy.Path{Given: filepath.Clean(full)}
		if ok {
			entry.Resolved = follow(full)
		}
		out = append(out, entry)
		if ok && full != entry.Given {
			if tidied := follow(entry.Given); tidied != entry.Resolved {
				others = append(others, policy.Path{Given: entry.Given, Resolved: tidied})
			}
		}
	}
	return append(out, others...)
}

// maxNamed bounds the look-ups that one command can cause.
const maxNamed = 8192

// ResolveTool is [Resolve] for a tool's paths, and then for all that its command
// may name, so that a symlink hides nothing there either.
func ResolveTool(workspace string, tool events.Tool) []policy.Path {
	names, globs := policy.Named(tool)
	for _, glob := range globs {
		if len(names) <= maxNamed {
			names = append(names, expand(workspace, glob)...)
		}
	}
	named := []policy.Path{{Given: workspace}} // it leads to nowhere known
	if len(names) <= maxNamed {
		named = Resolve(workspace, names)
	}
	for i := range named {
		named[i].Named = true
	}
	return append(Resolve(workspace, tool.Paths), named...)
}

// expand returns a glob's folder, and the symlinks there that it matches.
func expand(workspace, glob string) []string {
	folder, pattern := filepath.Split(glob)
	names := []string{folder}
	full, _ := absolute(workspace, folder)
	entries, _ := os.ReadDir(full) // a shell could not read it either
	for _, e := range entries {
		// Shells know classes that Match does not.
		matched, err := filepath.Match(pattern, e.Name())
		if e.Type()&fs.ModeSymlink != 0 && (matched || err != nil || strings.Contains(pattern, "[")) {
			names = append(names, folder+e.Name())
		}
	}
	return names
}

// absolute joins without cleaning, which would misread ".." after a symlink.
// It reports false if the path's meaning is not known.
func absolute(base, path string) (string, bool) {
	path = filepath.FromSlash(path)
	first, rest, nested := strings.Cut(path, separator)
	switch {
	case filepath.IsAbs(path):
		return path, true
	case first == "~":
		if home, err := os.UserHomeDir(); err == nil {
			return home + separator + rest, true
		}
	}
	otherHome := first == "~" || nested && strings.HasPrefix(first, "~")
	otherDrive := nested && first == "" || filepath.VolumeName(path) != ""
	return base + separator + path, filepath.IsAbs(base) && !otherHome && !otherDrive
}

// follow is [filepath.EvalSymlinks] for a path whose end may not exist. It
// returns "" if it cannot tell.
func follow(path string) string {
	if len(path) > maxPathBytes {
		return ""
	}
	var at string
	var todo []string
	push := func(path string) {
		if volume := filepath.VolumeName(path); filepath.IsAbs(path) {
			at = volume + separator
			path = path[len(volume):]
		}
		todo = append(strings.Split(filepath.FromSlash(path), separator), todo...)
	}
	push(path)
	for links := 0; len(todo) > 0; {
		next := filepath.Join(at, todo[0]) // at has no symlinks, so Join reads ".." rightly.
		todo = todo[1:]
		info, err := os.Lstat(next)
		switch {
		case next == "/proc/self" || next == "/proc/thread-self":
			return "" // These lead elsewhere in the agent's process.
		case errors.Is(err, fs.ErrNotExist):
			at = next
		case err != nil:
			return ""
		case info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0: // A junction is irregular.
			at = next
		default:
			target, err := os.Readlink(next)
			links++
			if err != nil || links > maxLinks {
				return ""
			}
			push(target)
		}
	}
	return at
}
