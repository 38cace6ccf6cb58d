package cli

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// writeFile lets write fill a private file, which takes the place of any at path
// only once it is whole and on disk. "" and "-" mean standard output.
func (a *app) writeFile(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return buffered(a.out, write)
	}
	file, err := createUnfinished(path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer file.discard()
	if err := errors.Join(buffered(file, write), file.Sync()); err != nil {
		return err
	}
	return file.finish(path)
}

// unfinishedFile is a private file that is being written.
type unfinishedFile struct {
	*os.File
	name string // empty while it has none
}

// createUnfinished makes a file with no name where the system can, so that a kill
// leaves nothing. Elsewhere its name is plain to see, and says what it is.
func createUnfinished(path string) (*unfinishedFile, error) {
	if file, err := createUnnamed(filepath.Dir(path)); err == nil {
		return &unfinishedFile{File: file}, nil
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".unfinished-*")
	if err != nil {
		return nil, err
	}
	return &unfinishedFile{File: file, name: file.Name()}, nil
}

func (f *unfinishedFile) finish(path string) error {
	if f.name == "" {
		// A link cannot replace a file, so a rename follows.
		f.name = path + ".unfinished-" + rand.Text()[:8]
		if err := giveName(f.File, f.name); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(f.name, path)
}

func (f *unfinishedFile) discard() {
	_ = f.Close()
	_ = os.Remove(f.name)
}

func buffered(w io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(w, 64<<10)
	err := write(buffer)
	return cmp.Or(err, buffer.Flush())
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// absolute leaves a path for the owner to judge if the current folder is gone.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// readAtMost returns one byte more than limit if the file is longer.
func readAtMost(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, int64(limit)+1))
}
