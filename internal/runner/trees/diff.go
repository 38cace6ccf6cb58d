package trees

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
)

// The bounds of a [Diff], in bytes.
const (
	// MaxFilePatch bounds one file's patch, and MaxPatch all of a step's.
	MaxFilePatch = 4 << 20
	MaxPatch     = 8 << 20
	// MaxContent bounds one version of a file, and maxContents all of a step's.
	MaxContent  = 1 << 20
	maxContents = 8 << 20
)

// Diff is what a step did.
type Diff struct {
	Files []File
	// Contents has the versions of the files that have patches, by their ids, as far as they fit.
	Contents map[string][]byte
}

// File is what a step did to one file.
type File struct {
	// Path is the file's name after the step, and OldPath before. They differ for a rename.
	Path, OldPath  string
	Old, New       Entry
	Added, Removed int
	Binary         bool
	// Hidden says that nothing of its content is given.
	Hidden bool
	// Patch is git's, or nil if the file is hidden, a placeholder or past a bound.
	Patch []byte

	// sections is how many parts git's patch has: a change of type is a deletion and an addition.
	sections int
}

func (f File) placeholder() bool {
	return f.Old.Mode == ModePlaceholder || f.New.Mode == ModePlaceholder
}

// Diff compares a step's trees. It gives no content of a file for whose name, old or new, hide is true.
func (f *Folder) Diff(ctx context.Context, step Step, hide func(path string) bool) (d Diff, _ error) {
	if step.Before == step.After {
		return d, nil
	}
	if !isID(step.Before) || !isID(step.After) {
		return d, ErrGone
	}
	unlock, err := f.repo.open(ctx)
	if err != nil {
		return d, err
	}
	defer unlock()
	compare := []string{"diff-tree", "-r", "--find-renames", step.Before, step.After}
	fields, err := f.repo.git().list(ctx, "", append(compare, "-z", "--raw", "--numstat")...)
	if err != nil {
		return d, err
	}
	d.Files = parseFiles(fields)
	for i, file := range d.Files {
		d.Files[i].Hidden = hide(file.Path) || hide(file.OldPath)
	}
	err = f.repo.git().stream(ctx, "", append(compare, "--patch", "--binary"), d.readPatches)
	if err != nil {
		return d, err
	}
	return d, f.readContents(ctx, &d)
}

// parseFiles reads the raw entries of all the files, and then their counts of lines.
func parseFiles(fields []string) (files []File) {
	for len(fields) > 0 && strings.HasPrefix(fields[0], ":") {
		file := File{Path: fields[1], OldPath: fields[1], sections: 1}
		var status byte
		file.Old, file.New, status = parseRaw(fields[0])
		fields = fields[2:]
		switch status {
		case 'R':
			file.Path = fields[0]
			fields = fields[1:]
		case 'T':
			file.sections = 2
		}
		files = append(files, file)
	}
	for i := range files {
		file := &files[i]
		counts := strings.SplitN(fields[0], "\t", 3)
		fields = fields[1:]
		if file.Path != file.OldPath {
			fields = fields[2:]
		}
		if !file.placeholder() {
			file.Binary = counts[0] == "-"
			file.Added, _ = strconv.Atoi(counts[0])
			file.Removed, _ = strconv.Atoi(counts[1])
		}
	}
	return files
}

// readPatches gives each file its part of git's patch.
func (d *Diff) readPatches(out *bufio.Reader) error {
	room := MaxPatch
	for i := range d.Files {
		file := &d.Files[i]
		if room < 1<<10 {
			return errEnough
		}
		limit := min(room, MaxFilePatch)
		var patch []byte
		for range file.sections {
			var err error
			if patch, err = readSection(out, patch, limit); err != nil {
				return err
			}
		}
		if len(patch) <= limit && !file.Hidden && !file.placeholder() {
			file.Patch = patch
			room -= len(patch)
		}
	}
	return nil
}

var sectionStart = []byte("diff --git ")

// readSection appends a patch's next section to patch, and stops appending once that is past the limit.
func readSection(out *bufio.Reader, patch []byte, limit int) ([]byte, error) {
	for {
		piece, err := out.ReadSlice('\n')
		if len(patch) <= limit {
			patch = append(patch, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return nil, err
		}
		next, err := out.Peek(len(sectionStart))
		if bytes.Equal(next, sectionStart) || len(next) == 0 && errors.Is(err, io.EOF) {
			return patch, nil
		}
	}
}

func (f *Folder) readContents(ctx context.Context, d *Diff) error {
	var ids []string
	for _, file := range d.Files {
		for _, version := range []Entry{file.Old, file.New} {
			if file.Patch != nil && version.ID != "" {
				ids = append(ids, version.ID)
			}
		}
	}
	d.Contents = map[string][]byte{}
	room := maxContents
	return f.readBlobs(ctx, ids, func(i int, data []byte) error {
		if len(data) > MaxContent {
			return nil
		}
		room -= len(data)
		if room < 0 {
			return errEnough
		}
		d.Contents[ids[i]] = data
		return nil
	})
}
