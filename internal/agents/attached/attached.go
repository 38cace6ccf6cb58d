// Package attached puts a prompt's files where an agent's tools can read them.
//
// They go in the workspace, since that is all that a sandboxed agent is sure to
// see. Each session has a folder there that git ignores, until [Remove].
package attached

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// maxName keeps a file's name, with its prefix, within what file systems take.
const maxName = 120

// folders lists the session's folder and those above it, outermost first.
func folders(session string) ([]string, error) {
	if !filepath.IsLocal(session) || filepath.Base(session) != session || session == "." {
		return nil, fmt.Errorf("%q is not a session id", session)
	}
	all := filepath.Join(".belay", "attachments")
	return []string{".belay", all, filepath.Join(all, session)}, nil
}

// fileName needs no quoting in a shell. Its prefix parts files of one name, and keeps
// a file from being taken for an agent's instructions or settings, such as AGENTS.md.
func fileName(file events.Attachment) string {
	name := file.Name[strings.LastIndexAny(file.Name, `/\`)+1:]
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name)
	// The end stays, since tools go by the extension.
	name = strings.ToValidUTF8(name[max(len(name)-maxName, 0):], "")
	prefix := events.Digest([]byte(file.Blob.SHA256))[:12]
	return strings.TrimRight(prefix+"-"+name, "-.")
}

// Put writes a file, in place of any earlier copy, and returns its path.
func Put(launch agents.Launch, file events.Attachment, data []byte) (string, error) {
	dirs, err := folders(launch.Session)
	if err != nil {
		return "", err
	}
	// Agents write to the workspace, so a symlink there must not lead out of it.
	root, err := os.OpenRoot(launch.Workspace)
	if err != nil {
		return "", err
	}
	defer root.Close()
	err = makeFolders(root, dirs)
	if errors.Is(err, fs.ErrNotExist) {
		err = makeFolders(root, dirs) // Another session's removal took an empty folder away.
	}
	if err != nil {
		return "", err
	}
	own := dirs[len(dirs)-1]
	if err := replace(root, filepath.Join(own, ".gitignore"), []byte("*\n")); err != nil {
		return "", err
	}
	name := filepath.Join(own, fileName(file))
	return filepath.Join(launch.Workspace, name), replace(root, name, data)
}

// Restore is [Put] for a file of an earlier turn. A copy that is there stays as
// it is, since the agent may have worked on it.
func Restore(ctx context.Context, launch agents.Launch, file events.Attachment) (string, error) {
	dirs, err := folders(launch.Session)
	if err != nil {
		return "", err
	}
	path := filepath.Join(launch.Workspace, dirs[len(dirs)-1], fileName(file))
	if _, err := os.Lstat(path); err == nil {
		return path, nil
	}
	data, err := launch.Host.Load(ctx, file.Blob)
	if err != nil {
		return "", err
	}
	return Put(launch, file, data)
}

// Note tells a model where a file is.
func Note(file events.Attachment, path string) string {
	return fmt.Sprintf("[The attached file %q (%s, %d bytes) is at %s]",
		file.Name, file.MediaType, file.Blob.Size, path)
}

func makeFolders(root *os.Root, dirs []string) error {
	for _, dir := range dirs {
		if err := root.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := checkFolder(root, dir); err != nil {
			return err
		}
	}
	return nil
}

var errNotFolder = errors.New("is not a plain folder")

func checkFolder(root *os.Root, dir string) error {
	info, err := root.Lstat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s %w", filepath.Join(root.Name(), dir), errNotFolder)
	}
	return err
}

// replace leaves no half of a file under its name, and follows no link that has the name.
func replace(root *os.Root, name string, data []byte) error {
	partial := filepath.Join(filepath.Dir(name), ".partial-"+rand.Text())
	err := root.WriteFile(partial, data, 0o666)
	if err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		_ = root.Remove(partial) // The first error is the one to tell.
	}
	return err
}

// Remove removes a session's files from a workspace, if it has any there.
func Remove(workspace, session string) error {
	err := remove(workspace, session)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotFolder) {
		return nil
	}
	return err
}

func remove(workspace, session string) error {
	dirs, err := folders(session)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, dir := range dirs {
		if err := checkFolder(root, dir); err != nil {
			return err
		}
	}
	if err := root.RemoveAll(dirs[2]); err != nil {
		return err
	}
	// These stay if anything else is in them.
	_ = root.Remove(dirs[1])
	_ = root.Remove(dirs[0])
	return nil
}
