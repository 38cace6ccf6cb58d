package trees

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
)

const (
	// batchSize is how many files one run of git stores. A record that is cut short keeps its whole batches.
	batchSize = 10_000
	// packAbove is how many files are worth a pack, which is one file and one sync.
	packAbove = 200

	stateSuffix = ".state"
)

// state is what is known of a kept index besides its entries.
type state struct {
	// Tree is what the index holds. It is emptied before the index is changed.
	Tree string
	// Root is the folder that the index is of.
	Root string
	// Placeholders has the id of each. Git cannot tell when they change.
	Placeholders map[string]string
	// Backdated files could change again within the second, and keep their size and
	// times. Git's own guard against that goes by the time of modification.
	Backdated []string
	// UserStamp is from when Tracked was read: the user's tracked files that their rules ignore.
	UserStamp string
	Tracked   []string
	// Missing are those of Tracked that were not on the disk.
	Missing []string
	// RulesChanged says that the index may have files that are now ignored.
	RulesChanged bool
}

// readState returns the zero state if there is no sound one.
func readState(index string) (s state) {
	data, err := os.ReadFile(index + stateSuffix)
	if err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(&s) != nil {
		return state{}
	}
	return s
}

func (f *Folder) writeState(s state) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(s); err != nil {
		return err
	}
	return f.repo.write(f.index+stateSuffix, data.Bytes())
}

// Begin records the folder before a turn, and keeps the tree for the session.
func (f *Folder) Begin(ctx context.Context, session string) (tree string, err error) {
	unlock, err := f.repo.open(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	r := recording{Folder: f, dropIgnored: true}
	return r.record(ctx, session)
}

// End records the folder after a turn that began with the tree before. The step
// that it returns may begin with another tree, which also has the files that the
// turn stopped ignoring. dropped counts the old trees that made room for the new.
func (f *Folder) End(ctx context.Context, session, before string) (step Step, dropped int, err error) {
	unlock, err := f.repo.open(ctx)
	if err != nil {
		return step, 0, err
	}
	defer unlock()
	r := recording{Folder: f}
	step.Before = before
	step.After, err = r.record(ctx, session)
	if err != nil {
		return step, 0, err
	}
	unseen, err := f.wereIgnored(ctx, step)
	if err == nil && len(unseen) > 0 {
		step.Before, err = f.edit(ctx, before, unseen)
		if err == nil {
			err = f.repo.keep(session, step.Before)
		}
	}
	if err != nil {
		return step, 0, err
	}
	dropped, err = f.repo.shrink(ctx, f.store.limit(), step.Before, step.After)
	return step, dropped, err
}

// recording brings a kept index up to date. The repository is locked.
type recording struct {
	*Folder
	// also lists paths to record even if they are ignored.
	also []string
	// dropIgnored takes out the files that have come to be ignored. That is for
	// between turns, or a turn would seem to have deleted them.
	dropIgnored bool

	state state
	// entries are lines for the index, and files are paths for git to read.
	entries, files []string
	bytes          int64
}

func (r recording) record(ctx context.Context, session string) (tree string, err error) {
	for attempt := range 3 {
		if attempt == 2 {
			// Twice is more than a file that vanished as it was read: the index may be damaged.
			err = errors.Join(os.RemoveAll(r.index), os.RemoveAll(r.index+stateSuffix))
			if err != nil {
				return "", err
			}
		}
		fresh := r
		tree, err = fresh.try(ctx)
		if err == nil {
			return tree, r.repo.keep(session, tree)
		}
		if _, large := errors.AsType[tooLarge](err); large || ctx.Err() != nil {
			break
		}
	}
	return "", errors.Join(err, r.repo.removeLeftovers())
}

// tooLarge says that one record would be more than the store's limit.
type tooLarge struct{ bytes, limit int64 }

func (e tooLarge) Error() string {
	return fmt.Sprintf("there are %d MiB of files to record, and owner.trees_limit is %d MiB; "+
		"have git ignore some, or raise the limit", e.bytes>>20, e.limit>>20)
}

func (r *recording) try(ctx context.Context) (string, error) {
	r.state = readState(r.index)
	r.state.Root = r.Root
	old := r.state
	if old.Tree == "" {
		// The last recording was cut short, if there was one.
		err := errors.Join(os.RemoveAll(r.index+".lock"), os.RemoveAll(r.index+"-nested.lock"), r.repo.removeLeftovers())
		if err != nil {
			return "", err
		}
	}
	paths, err := r.scan(ctx)
	if err != nil {
		return "", err
	}
	if stamp := r.userStamp(); stamp != old.UserStamp {
		r.state.Tracked, err = r.trackedButIgnored(ctx)
		if err != nil {
			return "", err
		}
		r.state.UserStamp = stamp
		r.state.RulesChanged = true
		paths = append(paths, r.state.Tracked...)
	}
	paths = append(paths, r.reappeared()...)
	if err := r.sort(ctx, paths); err != nil {
		return "", err
	}
	if limit := r.store.limit(); r.bytes > limit {
		return "", tooLarge{bytes: r.bytes, limit: limit}
	}
	if len(r.entries)+len(r.files) > 0 || old.Tree == "" {
		return r.update(ctx)
	}
	if r.state.UserStamp != old.UserStamp || r.state.RulesChanged != old.RulesChanged {
		err = r.writeState(r.state)
	}
	return old.Tree, err
}

// reappeared lists the tracked but ignored files that were missing last time and are back, which no scan shows.
func (r *recording) reappeared() []string {
	disk := r.disk()
	return slices.DeleteFunc(slices.Clone(r.state.Missing), func(name string) bool { return !isFile(disk.lstat(name)) })
}

// sort decides what to do about each path that may have changed.
func (r *recording) sort(ctx context.Context, paths []string) error {
	old := r.state
	paths = slices.Concat(paths, r.also, old.Backdated, slices.Collect(maps.Keys(old.Placeholders)))
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(r.also) > 0 || slices.ContainsFunc(paths, func(name string) bool { return path.Base(name) == ignoreFile }) {
		r.state.RulesChanged = true
	}
	ignored := map[string]bool{}
	if r.dropIgnored && r.state.RulesChanged {
		names, err := r.nowIgnored(ctx, r.state.Tracked)
		if err != nil {
			return err
		}
		for _, name := range names {
			ignored[name] = true
			r.entries = append(r.entries, Entry{}.indexLine(name))
		}
		r.state.RulesChanged = false
	}
	for _, name := range old.Backdated {
		r.entries = append(r.entries, Entry{}.indexLine(name)) // so that git reads it again
	}

	r.state.Backdated = nil
	r.state.Placeholders = map[string]string{}
	disk := r.disk()
	for _, name := range paths {
		info := disk.lstat(name)
		if ignored[name] || !isFile(info) {
			r.entries = append(r.entries, Entry{}.indexLine(name))
			continue
		}
		if id := r.placeholder(name, info); id != "" {
			r.state.Placeholders[name] = id
			if id != old.Placeholders[name] || old.Tree == "" || slices.Contains(old.Backdated, name) {
				r.entries = append(r.entries, Entry{Mode: ModePlaceholder, ID: id}.indexLine(name))
			}
			continue
		}
		r.files = append(r.files, name)
		r.bytes += info.Size()
		if backdated(r.onDisk(name)) {
			r.state.Backdated = append(r.state.Backdated, name)
		}
	}
	r.state.Missing = slices.DeleteFunc(slices.Clone(r.state.Tracked), func(name string) bool {
		return isFile(disk.lstat(name))
	})
	return nil
}

// update changes the index, and writes its tree.
func (r *recording) update(ctx context.Context) (tree string, err error) {
	unfinished := r.state
	unfinished.Tree = ""
	unfinished.UserStamp = ""
	if err := r.writeState(unfinished); err != nil {
		return "", err
	}
	// Each file may bring a new tree for its folder too.
	if err := r.repo.grow(r.bytes + int64(2*len(r.files)+len(r.entries))*blockSize); err != nil {
		return "", err
	}
	g := r.git()
	if len(r.entries) > 0 {
		if _, err := g.run(ctx, nulTerminated(r.entries), "update-index", "-z", "--index-info"); err != nil {
			return "", err
		}
	}
	for batch := range slices.Chunk(r.files, batchSize) {
		writer := g
		if len(batch) > packAbove {
			writer = g.with("core.bigFileThreshold=1")
		}
		_, err := writer.run(ctx, nulTerminated(batch), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
		if err != nil {
			return "", err
		}
	}
	r.state.Tree, err = g.run(ctx, "", "write-tree")
	if err != nil {
		return "", err
	}
	return r.state.Tree, r.writeState(r.state)
}
