package trees

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/runner/gitcmd"
)

// Conflict says why a rewind changed nothing.
type Conflict struct {
	// Changed are the paths that have changed since, or that something is now in the way of.
	Changed []string
	// NotKept are those whose content was too large to keep.
	NotKept []string
}

func (c *Conflict) Error() string {
	var reasons []string
	if len(c.Changed) > 0 {
		reasons = append(reasons, "changed since: "+gitcmd.SomeOf(c.Changed))
	}
	if len(c.NotKept) > 0 {
		reasons = append(reasons, "too large or unreadable, so not kept: "+gitcmd.SomeOf(c.NotKept))
	}
	return strings.Join(reasons, "; ")
}

// Plan is a step from a folder's present tree to the one that it should have.
type Plan struct {
	Step
	// Count is how many files differ.
	Count int
}

// Plan works out how to take steps back, given newest first, and changes no file.
// It returns a step for [Folder.Apply], or else a [*Conflict]. A plan of that step is a redo.
func (f *Folder) Plan(ctx context.Context, session string, steps []Step) (plan Plan, _ error) {
	unlock, err := f.repo.open(ctx)
	if err != nil {
		return plan, err
	}
	defer unlock()
	var undone []change
	for _, step := range steps {
		changes, err := f.changes(ctx, step)
		if err != nil {
			return plan, err
		}
		undone = append(undone, changes...)
	}
	var present map[string]Entry
	plan.Before, present, err = f.look(ctx, session, undone)
	if err != nil {
		return plan, err
	}

	target := maps.Clone(present)
	changed := map[string]bool{}
	for _, c := range undone {
		if now := target[c.path]; now != c.new && now != c.old {
			changed[c.path] = true
		}
		target[c.path] = c.old
	}
	maps.DeleteFunc(target, func(name string, e Entry) bool { return e == present[name] })
	// A file that is already as it should be is no conflict, however it came to be so.
	maps.DeleteFunc(changed, func(name string, _ bool) bool {
		_, differs := target[name]
		return !differs
	})
	plan.Count = len(target)
	conflict := new(Conflict)
	for name, entry := range target {
		if entry.Mode == ModePlaceholder || present[name].Mode == ModePlaceholder {
			conflict.NotKept = append(conflict.NotKept, name)
		}
	}
	for _, name := range f.obstructed(target) {
		changed[name] = true
	}
	conflict.Changed = slices.Sorted(maps.Keys(changed))
	slices.Sort(conflict.NotKept)
	if len(conflict.Changed)+len(conflict.NotKept) > 0 {
		return plan, conflict
	}
	plan.After, err = f.edit(ctx, plan.Before, target)
	if err != nil {
		return plan, err
	}
	return plan, f.repo.keep(session, plan.After)
}

// look records the folder, and returns what it has at the paths of some changes, ignored or not.
func (f *Folder) look(ctx context.Context, session string, changes []change) (string, map[string]Entry, error) {
	r := recording{Folder: f}
	present := map[string]Entry{}
	for _, c := range changes {
		r.also = append(r.also, c.path)
		present[c.path] = Entry{}
	}
	tree, err := r.record(ctx, session)
	if err != nil {
		return "", nil, err
	}
	lines, err := f.git().list(ctx, "", "ls-files", "-z", "--stage")
	for _, line := range lines {
		about, name, _ := strings.Cut(line, "\t")
		if _, wanted := present[name]; wanted {
			words := strings.Fields(about)
			present[name] = Entry{Mode: words[0], ID: words[1]}
		}
	}
	return tree, present, err
}

// obstructed lists the files of target that cannot be written without destroying
// something that target does not remove: a file where their folder would be, or
// the contents of a folder where they would be.
func (f *Folder) obstructed(target map[string]Entry) (names []string) {
	removed := func(name string) bool {
		entry, listed := target[name]
		return listed && entry == Entry{}
	}
	disk := f.disk()
	for name, entry := range target {
		if entry == (Entry{}) {
			continue
		}
		blocked := false
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			info := disk.lstat(dir)
			blocked = blocked || info != nil && !info.IsDir() && !removed(dir)
		}
		if info := disk.lstat(name); info != nil && !isFile(info) {
			err := walkFiles(f.onDisk(name), func(inner string, _ fs.FileInfo) {
				rel, _ := f.fromRoot(inner)
				blocked = blocked || !removed(rel) && filepath.Base(inner) != scratchName
			})
			blocked = blocked || err != nil
		}
		if blocked {
			names = append(names, name)
		}
	}
	return names
}
