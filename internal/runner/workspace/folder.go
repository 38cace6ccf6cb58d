package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/events"
)

// foldersDir holds, in a workspace, the folders that belong to one session each.
const foldersDir = "belay-sessions"

// AddFolder makes a session's own folder below dir, unless it exists, and returns its path.
func AddFolder(dir, session string) (string, error) {
	// Agents write to dir, so a symlink there must not lead the folder out of it.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", events.ErrWorkspace.Wrap(err)
	}
	defer root.Close()
	name := filepath.Join(foldersDir, session)
	ignore := filepath.Join(foldersDir, ".gitignore")
	if err := root.MkdirAll(name, 0o755); err != nil {
		return "", events.ErrWorkspace.With("cannot make the session's folder in %s: %v", dir, err)
	}
	if _, err := root.Lstat(ignore); errors.Is(err, fs.ErrNotExist) {
		_ = root.WriteFile(ignore, []byte("*\n"), 0o644) // a courtesy, where dir is a repository
	}
	return filepath.Join(dir, name), nil
}
