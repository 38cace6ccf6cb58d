//go:build unix

package trees

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/changeset"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// project is a user's folder, and a session that works in it.
type project struct {
	testing.TB
	*Folder
	dir string
}

const session = "s"

func newProject(t testing.TB, store Store, script string) project {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	sh(t, dir, "git init -q --template=; "+script)
	store.Dir = t.TempDir()
	folder, err := store.Open(t.Context(), dir, false)
	must(t, err)
	return project{TB: t, Folder: folder, dir: dir}
}

func (p project) sh(script string) string {
	p.Helper()
	return sh(p.TB, p.dir, script)
}

func (p project) during(work func()) Step {
	p.Helper()
	before, err := p.Begin(p.Context(), session)
	must(p, err)
	work()
	step, _, err := p.End(p.Context(), session, before)
	must(p, err)
	return step
}

func (p project) turn(script string) Step {
	p.Helper()
	return p.during(func() { p.sh(script) })
}

func (p project) set(step Step) changeset.Set {
	p.Helper()
	d, err := p.Diff(p.Context(), step, func(path string) bool { return path == ".env" })
	must(p, err)
	return d.Set()
}

// listing has a line for each file of a step.
func (p project) listing(step Step) string {
	p.Helper()
	var lines []string
	for _, f := range p.set(step).Files {
		line := fmt.Sprintf("%s %s %s +%d -%d %s", f.Status, f.From, f.Path, f.Added, f.Removed, f.Omitted)
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}

func (p project) rewind(steps ...Step) (Step, error) {
	p.Helper()
	plan, err := p.Plan(p.Context(), session, steps)
	if err != nil {
		return plan.Step, err
	}
	left, err := p.Apply(p.Context(), session, plan.Step)
	if len(left) > 0 {
		p.Errorf("it left %q", left)
	}
	return plan.Step, err
}

// files maps each path to a mark for its kind, and then its content.
type files map[string]string

func readFiles(t testing.TB, dir string) files {
	t.Helper()
	all := files{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(dir, path)
		info, err := entry.Info()
		switch {
		case err != nil:
		case entry.Name() == ".git" && entry.IsDir():
			return filepath.SkipDir
		case info.Mode()&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(path)
			all[name] = "@" + target
		case info.Mode().IsRegular():
			var data []byte
			data, err = os.ReadFile(path)
			all[name] = "-" + string(data)
			if info.Mode()&0o100 != 0 {
				all[name] = "*" + string(data)
			}
		}
		return err
	}))
	return all
}

// put writes a file in the place of whatever is there or in its way.
func put(t testing.TB, dir, name, file string) {
	t.Helper()
	if parent := filepath.Dir(name); parent != "." {
		if info, err := os.Lstat(filepath.Join(dir, parent)); err == nil && !info.IsDir() {
			must(t, os.Remove(filepath.Join(dir, parent)))
		}
	}
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.RemoveAll(path))
	switch file[0] {
	case '@':
		must(t, os.Symlink(file[1:], path))
	case '*':
		must(t, os.WriteFile(path, []byte(file[1:]), 0o777))
	default:
		must(t, os.WriteFile(path, []byte(file[1:]), 0o666))
	}
}

// applied returns what git apply makes of some files.
func applied(t testing.TB, start files, set changeset.Set) files {
	t.Helper()
	var patch []byte
	for _, f := range set.Files {
		patch = append(patch, f.Patch...)
	}
	if len(patch) == 0 {
		return start
	}
	dir := t.TempDir()
	for name, file := range start {
		put(t, dir, name, file)
	}
	cmd := exec.Command("git", "apply", "--whitespace=nowarn")
	cmd.Dir = dir
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	cmd.Stdin = strings.NewReader(string(patch))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git apply: %v\n%s\n%s\nto %q", err, out, patch, start)
	}
	return readFiles(t, dir)
}
