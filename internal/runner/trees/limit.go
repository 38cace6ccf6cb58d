package trees

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ref is one session's hold on one tree.
type ref struct {
	path string
	used time.Time
}

// refs lists the repository's refs, oldest first.
func (r repository) refs() (refs []ref, _ error) {
	err := walkFiles(filepath.Join(r.dir, sessionRefs), func(path string, info fs.FileInfo) {
		refs = append(refs, ref{path: path, used: info.ModTime()})
	})
	slices.SortFunc(refs, func(a, b ref) int { return a.used.Compare(b.used) })
	return refs, err
}

func walkFiles(dir string, visit func(path string, info fs.FileInfo)) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			visit(path, info)
		}
		return err
	})
}

// compact erases every object that the refs do not lead to, and every index that would name one.
// The index of a folder that has gone, such as a deleted session's worktree, goes too.
func (r repository) compact(ctx context.Context, refs []ref) error {
	kept := map[string]bool{}
	for _, ref := range refs {
		kept[filepath.Base(ref.path)] = true
	}
	indexes, err := os.ReadDir(filepath.Join(r.dir, indexesDir))
	if err != nil {
		return err
	}
	for _, entry := range indexes {
		path := filepath.Join(r.dir, indexesDir, entry.Name())
		index := readState(strings.TrimSuffix(path, stateSuffix))
		if _, gone := os.Stat(index.Root); gone != nil || !kept[index.Tree] {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	if err != nil {
		return err
	}
	if _, err := r.git().run(ctx, "", "repack", "-a", "-d", "-n", "-q"); err != nil {
		return err
	}
	_, err = r.git().run(ctx, "", "prune", "--expire=now")
	return err
}

// removeLeftovers removes the half-written objects of a git that was killed.
func (r repository) removeLeftovers() (err error) {
	for _, dir := range []string{filepath.Join(r.dir, "objects"), filepath.Join(r.dir, "objects", "pack")} {
		entries, readErr := os.ReadDir(dir)
		err = errors.Join(err, readErr)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), "tmp_") {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
			}
		}
	}
	return err
}

func (s Store) limit() int64 { return cmp.Or(s.Limit, DefaultLimit) }

// blockSize is the least that a file takes on a disk.
const blockSize = 4 << 10

func (r repository) measure() (size int64, _ error) {
	err := walkFiles(filepath.Join(r.dir, "objects"), func(_ string, info fs.FileInfo) {
		size += max(info.Size(), blockSize)
	})
	return size, err
}

// estimate is no less than the repository's size, and is far cheaper to learn.
func (r repository) estimate() (int64, error) {
	text, _ := os.ReadFile(filepath.Join(r.dir, "size"))
	if size, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return size, nil
	}
	return r.measure()
}

func (r repository) setEstimate(size int64) error {
	return r.write(filepath.Join(r.dir, "size"), strconv.AppendInt(nil, size, 10))
}

// grow notes that up to this many bytes are about to be written.
func (r repository) grow(bytes int64) error {
	size, err := r.estimate()
	if err != nil {
		return err
	}
	return r.setEstimate(size + bytes)
}

// shrink drops the older half of the trees until the repository is within the
// limit, or only those in spare are left. It returns how many it dropped.
func (r repository) shrink(ctx context.Context, limit int64, spare ...string) (dropped int, _ error) {
	if size, err := r.estimate(); size <= limit || err != nil {
		return 0, err
	}
	for exhausted := false; ; {
		size, err := r.measure()
		if err != nil {
			return dropped, err
		}
		if size <= limit || exhausted {
			return dropped, r.setEstimate(size)
		}
		n, err := r.dropOlderHalf(ctx, spare)
		dropped += n
		if err != nil {
			return dropped, err
		}
		exhausted = n == 0
	}
}

func (r repository) dropOlderHalf(ctx context.Context, spare []string) (dropped int, _ error) {
	refs, err := r.refs()
	if err != nil {
		return 0, err
	}
	var left []ref
	for _, ref := range refs {
		if dropped > len(refs)/2 || slices.Contains(spare, filepath.Base(ref.path)) {
			left = append(left, ref)
			continue
		}
		if err := os.Remove(ref.path); err != nil {
			return dropped, err
		}
		dropped++
	}
	return dropped, r.compact(ctx, left)
}
