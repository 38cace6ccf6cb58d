package trees

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/runner/gitcmd"
)

const ignoreFile = ".gitignore"

var patternEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// ignoreOptions tell ls-files what to leave out.
func (f *Folder) ignoreOptions() []string {
	options := []string{"--exclude-standard", "--exclude=" + scratchName}
	if info, err := os.Stat(f.userExcludes); err == nil && info.Mode().IsRegular() {
		options = append(options, "--exclude-from="+f.userExcludes)
	}
	for _, own := range append([]string{f.store.Dir}, f.store.Exclude...) {
		if name, below := f.fromRoot(own); below {
			options = append(options, "--exclude=/"+patternEscaper.Replace(name))
		}
	}
	return options
}

// userStamp changes when the user's index does, or their list of what to ignore.
func (f *Folder) userStamp() (stamp string) {
	for _, name := range []string{f.userIndex, f.userExcludes} {
		if info, err := os.Stat(name); err == nil {
			stamp += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp
}

// trackedButIgnored lists the files that the user's repository has although its rules ignore them.
func (f *Folder) trackedButIgnored(ctx context.Context) ([]string, error) {
	if f.userIndex == "" {
		return nil, nil
	}
	return userGit(f.Root).list(ctx, "", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard", "--", f.pathspec())
}

// nowIgnored lists the index's files that have come to be ignored, but for those in tracked.
func (f *Folder) nowIgnored(ctx context.Context, tracked []string) ([]string, error) {
	paths, err := f.git().list(ctx, "", append([]string{"ls-files", "-z", "--cached", "--ignored"}, f.ignoreOptions()...)...)
	slices.Sort(tracked)
	return slices.DeleteFunc(paths, func(name string) bool {
		_, found := slices.BinarySearch(tracked, name)
		return found
	}), err
}

// wereIgnored returns those of a step's new files that the rules in its first tree ignore.
// They may have been there all along, unseen, so a rewind must not delete them.
func (f *Folder) wereIgnored(ctx context.Context, step Step) (map[string]Entry, error) {
	changes, err := f.changes(ctx, step)
	if err != nil {
		return nil, err
	}
	added := map[string]Entry{}
	var names []string
	for _, c := range changes {
		if c.old == (Entry{}) {
			added[c.path] = c.new
			names = append(names, "./"+c.path)
		}
	}
	if len(added) == 0 {
		return nil, nil
	}
	rules := filepath.Join(f.repo.dir, "scratch-rules")
	defer os.RemoveAll(rules)
	if err := f.copyRules(ctx, step.Before, names, rules); err != nil {
		return nil, err
	}
	g := f.git().on(rules, filepath.Join(rules, ".git"))
	ignored, err := g.list(ctx, nulTerminated(names), "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && !gitcmd.SaidNo(err) {
		return nil, err
	}
	unseen := map[string]Entry{}
	for _, name := range ignored {
		name = strings.TrimPrefix(name, "./")
		unseen[name] = added[name]
	}
	return unseen, nil
}

// copyRules fills a new folder with the ignore files that a tree has above the named paths.
func (f *Folder) copyRules(ctx context.Context, tree string, names []string, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	seen := map[string]bool{}
	var dirs, objects []string
	for _, name := range names {
		for dir := path.Dir(name); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			if !strings.ContainsAny(dir, "\r\n") {
				dirs = append(dirs, dir)
				objects = append(objects, tree+":"+path.Join(dir, ignoreFile))
			}
		}
	}
	return f.readBlobs(ctx, objects, func(i int, data []byte) error {
		dir := filepath.Join(to, filepath.FromSlash(dirs[i]))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, ignoreFile), data, 0o600)
	})
}
