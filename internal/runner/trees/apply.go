package trees

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
)

// scratchName is the file in the workspace that each restored one is written as, and then renamed from.
const scratchName = ".belay-restoring"

// Apply gives the folder the files of a plan's second tree, wherever its two trees
// differ. It may be repeated after a crash. It never touches a path that is as in
// neither tree: if it had not begun, it returns a [*Conflict], and otherwise it
// does the rest and returns those that it left.
func (f *Folder) Apply(ctx context.Context, session string, plan Step) (left []string, _ error) {
	unlock, err := f.repo.open(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	changes, err := f.changes(ctx, plan)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	_, present, err := f.look(ctx, session, changes)
	if err != nil {
		return nil, err
	}
	begun := false
	target := map[string]Entry{}
	for _, c := range changes {
		switch now := present[c.path]; {
		case now == c.new:
			begun = true
		case now == c.old && now.Mode != ModePlaceholder && c.new.Mode != ModePlaceholder:
			target[c.path] = c.new
		default:
			left = append(left, c.path)
		}
	}
	for _, name := range f.obstructed(target) {
		delete(target, name)
		left = append(left, name)
	}
	slices.Sort(left)
	if len(left) > 0 && !begun {
		return nil, &Conflict{Changed: left}
	}
	return left, f.write(ctx, target)
}

// Reset gives a new folder the files of a tree that another checkout of its
// repository had. It returns those that it left, since their content was not kept.
func (f *Folder) Reset(ctx context.Context, session, tree string) (left []string, _ error) {
	unlock, err := f.repo.open(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	present, err := recording{Folder: f}.record(ctx, session)
	if err != nil {
		return nil, err
	}
	changes, err := f.changes(ctx, Step{Before: present, After: tree})
	if err != nil {
		return nil, err
	}
	target := map[string]Entry{}
	for _, c := range changes {
		if c.new.Mode == ModePlaceholder {
			left = append(left, c.path)
		} else {
			target[c.path] = c.new
		}
	}
	return left, f.write(ctx, target)
}

// write removes and then writes files. Each is whole or untouched at any moment.
func (f *Folder) write(ctx context.Context, target map[string]Entry) error {
	root, err := os.OpenRoot(f.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	var names, ids []string
	for _, name := range slices.Sorted(maps.Keys(target)) {
		if entry := target[name]; entry != (Entry{}) {
			names = append(names, name)
			ids = append(ids, entry.ID)
			continue
		}
		if err := errors.Join(ctx.Err(), root.Remove(name)); err != nil {
			return err
		}
		// The first folder that is not empty refuses.
		for dir := path.Dir(name); dir != f.scope && root.Remove(dir) == nil; {
			dir = path.Dir(dir)
		}
	}
	written := 0
	err = f.readBlobs(ctx, ids, func(i int, data []byte) error {
		written++
		return errors.Join(ctx.Err(), writeFile(root, names[i], target[names[i]].Mode, data))
	})
	if err == nil && written < len(ids) {
		return ErrGone
	}
	return err
}

func writeFile(root *os.Root, name, mode string, data []byte) error {
	scratch := path.Join(path.Dir(name), scratchName)
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o777), root.RemoveAll(scratch)); err != nil {
		return err
	}
	old, _ := root.Lstat(name)
	var err error
	if mode == ModeLink {
		err = root.Symlink(string(data), scratch)
	} else {
		err = writeRegular(root, scratch, data, mode == ModeExecutable, old)
	}
	if err == nil && old != nil && old.IsDir() {
		err = root.RemoveAll(name) // it holds only empty folders
	}
	if err != nil {
		return errors.Join(err, root.RemoveAll(scratch))
	}
	return root.Rename(scratch, name)
}

// writeRegular keeps the permissions of the file that it is to replace, of which a tree has only one bit.
func writeRegular(root *os.Root, name string, data []byte, executable bool, old fs.FileInfo) error {
	perm := fs.FileMode(0o666)
	replaces := old != nil && old.Mode().IsRegular()
	if replaces {
		perm = old.Mode().Perm()
	}
	switch was := perm&0o100 != 0; {
	case executable && !was:
		perm |= perm & 0o444 >> 2
	case was && !executable:
		perm &^= 0o111
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if replaces {
		err = errors.Join(err, file.Chmod(perm)) // whatever the umask
	}
	return errors.Join(err, file.Sync(), file.Close())
}
