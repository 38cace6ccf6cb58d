package trees

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The modes of a tree's entries.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeLink       = "120000"
	// ModePlaceholder is git's mode for a submodule, whose id needs no object.
	ModePlaceholder = "160000"
)

// Entry is a file as a tree has it. The zero value stands for no file.
type Entry struct{ Mode, ID string }

func entryOf(mode, id string) Entry {
	if mode == "000000" {
		return Entry{}
	}
	return Entry{Mode: mode, ID: id}
}

// indexLine is the input by which update-index sets or removes an entry.
func (e Entry) indexLine(path string) string {
	if e == (Entry{}) {
		return "0 " + strings.Repeat("0", 40) + "\t" + path
	}
	return e.Mode + " " + e.ID + "\t" + path
}

// Step is a folder's trees before and after something changed it.
type Step struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

// change is one path's part in a step.
type change struct {
	path     string
	old, new Entry
}

// changes compares a step's trees, with no regard to renames.
func (f *Folder) changes(ctx context.Context, step Step) ([]change, error) {
	if !isID(step.Before) || !isID(step.After) {
		return nil, fmt.Errorf("%q and %q are not both trees", step.Before, step.After)
	}
	if step.Before == step.After {
		return nil, nil
	}
	fields, err := f.repo.git().list(ctx, "", "diff-tree", "-r", "-z", "--no-renames", step.Before, step.After)
	if err != nil && strings.Contains(err.Error(), "bad object") {
		return nil, ErrGone
	}
	var changes []change
	for i := 0; i+1 < len(fields); i += 2 {
		c := change{path: fields[i+1]}
		if err := f.checkListed(c.path); err != nil {
			return nil, err
		}
		c.old, c.new, _ = parseRaw(fields[i])
		changes = append(changes, c)
	}
	return changes, err
}

// parseRaw reads ":oldmode newmode oldid newid status".
func parseRaw(line string) (before, after Entry, status byte) {
	words := strings.Fields(line[1:])
	return entryOf(words[0], words[2]), entryOf(words[1], words[3]), words[4][0]
}

func isID(id string) bool { return len(id) == 40 && strings.Trim(id, "0123456789abcdef") == "" }

// edit returns the tree that is base with these entries set or removed.
func (f *Folder) edit(ctx context.Context, base string, entries map[string]Entry) (string, error) {
	if len(entries) == 0 {
		return base, nil
	}
	index := filepath.Join(f.repo.dir, "scratch-index")
	if err := errors.Join(os.RemoveAll(index), os.RemoveAll(index+".lock")); err != nil {
		return "", err
	}
	defer os.Remove(index)
	var removals, additions []string
	for path, entry := range entries {
		if entry == (Entry{}) {
			removals = append(removals, entry.indexLine(path))
		} else {
			additions = append(additions, entry.indexLine(path))
		}
	}
	g := f.repo.git().on(f.Root, index)
	if _, err := g.run(ctx, "", "read-tree", base); err != nil {
		return "", err
	}
	input := nulTerminated(append(removals, additions...))
	if _, err := g.run(ctx, input, "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return g.run(ctx, "", "write-tree")
}

// readBlobs calls use with each named object's place in names and its content. It passes over missing ones.
func (f *Folder) readBlobs(ctx context.Context, names []string, use func(i int, data []byte) error) error {
	if len(names) == 0 {
		return nil
	}
	input := strings.Join(names, "\n") + "\n"
	return f.repo.git().stream(ctx, input, []string{"cat-file", "--batch"}, func(out *bufio.Reader) error {
		for i := range names {
			header, err := out.ReadString('\n')
			if err != nil {
				return err
			}
			words := strings.Fields(header)
			size, err := strconv.Atoi(words[len(words)-1])
			if err != nil {
				continue // "missing"
			}
			data := make([]byte, size+1)
			if _, err := io.ReadFull(out, data); err != nil {
				return err
			}
			if err := use(i, data[:size]); err != nil {
				return err
			}
		}
		return nil
	})
}

// errEnough ends a stream early, and is no failure.
var errEnough = errors.New("enough has been read")

// stream gives read a command's output as it comes.
func (g git) stream(ctx context.Context, input string, args []string, read func(*bufio.Reader) error) error {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := g.command(running, input, args...)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return explain(ctx, cmd, args[0], err)
	}
	if err = read(bufio.NewReaderSize(out, 64<<10)); err == nil {
		return explain(ctx, cmd, args[0], cmd.Wait())
	}
	cancel()
	_ = cmd.Wait() // it was killed
	if errors.Is(err, errEnough) {
		return nil
	}
	return explain(ctx, cmd, args[0], err)
}
