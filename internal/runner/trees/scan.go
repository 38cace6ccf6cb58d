package trees

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// scan lists the paths that may differ from the index.
func (f *Folder) scan(ctx context.Context) ([]string, error) {
	var changed, added []string
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		changed, err = f.git().list(ctx, "", "diff-files", "-z", "--name-only")
		return err
	})
	group.Go(func() (err error) {
		args := slices.Concat([]string{"ls-files", "-z", "--others"}, f.ignoreOptions(), []string{"--", f.pathspec()})
		if added, err = f.git().list(ctx, "", args...); err == nil {
			added, err = f.expandNested(ctx, added)
		}
		return err
	})
	err := group.Wait()
	return append(changed, added...), err
}

// expandNested replaces each nested repository, which git lists as a folder, with the
// files in it. Once the index has one of those, git lists the others by itself.
func (f *Folder) expandNested(ctx context.Context, listed []string) (paths []string, _ error) {
	for _, name := range listed {
		if !strings.HasSuffix(name, "/") {
			paths = append(paths, name)
			continue
		}
		// An index with one entry in that folder makes git look there, under all the rules for ignoring.
		inner, err := f.listBelow(ctx, name)
		if err == nil {
			inner, err = f.expandNested(ctx, slices.DeleteFunc(inner, func(p string) bool { return p == name }))
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, inner...)
	}
	return paths, nil
}

func (f *Folder) listBelow(ctx context.Context, dir string) ([]string, error) {
	index := f.index + "-nested"
	defer os.Remove(index)
	g := f.git().on(f.Root, index)
	seed := Entry{Mode: ModeFile, ID: strings.Repeat("1", 40)}.indexLine(dir + scratchName)
	if _, err := g.run(ctx, seed+"\x00", "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	args := slices.Concat([]string{"ls-files", "-z", "--others"}, f.ignoreOptions(), []string{"--", ":(literal)" + dir})
	return g.list(ctx, "", args...)
}

// disk looks at a folder's files, and follows no symlink on the way to one.
type disk struct {
	folder *Folder
	isDir  map[string]bool
}

func (f *Folder) disk() disk { return disk{folder: f, isDir: map[string]bool{".": true}} }

// lstat returns nil if nothing is at a path.
func (d disk) lstat(name string) fs.FileInfo {
	parent := path.Dir(name)
	isDir, known := d.isDir[parent]
	if !known {
		info := d.lstat(parent)
		isDir = info != nil && info.IsDir()
		d.isDir[parent] = isDir
	}
	if !isDir {
		return nil
	}
	info, _ := os.Lstat(d.folder.onDisk(name))
	return info
}

// isFile reports whether git could record what info describes.
func isFile(info fs.FileInfo) bool {
	return info != nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0)
}

// placeholder returns the id that stands for a file whose content cannot be kept, or "" if it can be.
func (f *Folder) placeholder(name string, info fs.FileInfo) string {
	if !info.Mode().IsRegular() {
		return ""
	}
	if info.Size() <= cmp.Or(f.store.MaxFile, DefaultMaxFile) {
		if file, err := os.Open(f.onDisk(name)); err == nil {
			_ = file.Close() // nothing was written
			return ""
		}
	}
	return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, info.Size(), info.ModTime().UnixNano())))
}
