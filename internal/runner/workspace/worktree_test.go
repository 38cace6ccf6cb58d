//go:build unix

package workspace

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/events"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func newRepo(t *testing.T) string {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	repo := follow(t.TempDir())
	sh(t, repo, `git init -q -b main; git config user.name t; git config user.email t@example.com
		mkdir sub; echo a >a; echo b >sub/b; git add .; git commit -qm first`)
	return repo
}

func mustAdd(t *testing.T, dir, session string, from *events.Worktree) (events.Worktree, string) {
	t.Helper()
	added, err := Options{}.AddWorktree(t.Context(), Request{Dir: dir, Session: session, From: from})
	must(t, err)
	return added.Worktree, added.Workspace
}

func expect(t *testing.T, dir, script, want string) {
	t.Helper()
	if got := sh(t, dir, script); got != want {
		t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func TestAddAtOnce(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			id := fmt.Sprint("s", i%4)
			added, err := Options{}.AddWorktree(t.Context(), Request{Dir: repo + "/sub", Session: id})
			w := added.Worktree
			dir := added.Workspace
			want := events.Worktree{Repo: repo, Path: repo + "/.belay/worktrees/" + id, Branch: "belay/" + id, Base: "main", Unnamed: true}
			if err != nil || w != want || dir != want.Path+"/sub" || !exists(dir+"/b") {
				t.Errorf("got %+v, %q, %v", w, dir, err)
			}
		})
	}
	wg.Wait()
	expect(t, repo, "git status --porcelain; cd .belay/worktrees/s1; git status --porcelain; git branch --show-current", "belay/s1")
}

func TestAddAgain(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	w, _ := mustAdd(t, repo, "s", nil)
	sh(t, w.Path, "echo kept >a; git commit -qam work; echo draft >c")
	mustAdd(t, repo, "s", nil)
	expect(t, w.Path, "cat a c", "kept\ndraft")

	must(t, os.RemoveAll(w.Path))
	mustAdd(t, repo, "s", nil)
	expect(t, w.Path, "cat a; git status --porcelain", "kept")

	sh(t, w.Path, "rm -r a .git; mkdir ../s.unfinished") // As a crash leaves it.
	mustAdd(t, repo, "s", nil)
	expect(t, w.Path, "cat a; git status --porcelain; ls ..", "kept\ns")
}

func TestFork(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	parent, dir := mustAdd(t, repo+"/sub", "p", nil)
	sh(t, parent.Path, `echo c >c; git add c; git commit -qm c; rm a; echo more >>sub/b; git add sub; printf '\0\1' >new`)
	before := sh(t, parent.Path, "git status --porcelain")
	child, childDir := mustAdd(t, dir, "c", &parent)
	if child.Path != worktreeOf(repo, "c").Path || child.Branch != "belay/c" || child.Base != "main" || childDir != child.Path+"/sub" {
		t.Errorf("got %+v, %q", child, childDir)
	}
	expect(t, child.Path, "git log -1 --format=%s; git status --porcelain; cmp new ../p/new", "c\n D a\n M sub/b\n?? new")
	expect(t, parent.Path, "git status --porcelain", before)

	must(t, os.RemoveAll(parent.Path))
	late, _ := mustAdd(t, dir, "late", &parent)
	expect(t, late.Path, "cat c", "c")
}

func TestRemove(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"true":       "",
		"rm -r ../s": "",
		"echo x >a; git commit -qam x; cd ../../..; git merge -q belay/s": "",
		"echo x >a": "uncommitted",
		"git config status.showUntrackedFiles no; echo x >new":   "uncommitted",
		"echo x >a; git commit -qam x; git branch belay/fork":    "not merged",
		"echo x >a; git commit -qam x; rm -r ../s":               "not merged",
		"git checkout -q --detach; echo x >a; git commit -qam x": "not merged",
	} {
		repo := newRepo(t)
		w, _ := mustAdd(t, repo, "s", nil)
		sh(t, w.Path, script)
		for range 2 {
			present := exists(w.Path)
			kept, err := Options{}.RemoveWorktree(t.Context(), w)
			stays := want != ""
			if err != nil || (kept != "") != stays || !strings.Contains(kept, want) ||
				exists(w.Path) != (stays && present) || (sh(t, repo, "git branch --list belay/s") != "") != stays {
				t.Errorf("%s: got %q, %v", script, kept, err)
			}
		}
	}
	repo := newRepo(t)
	if _, err := (Options{}).RemoveWorktree(t.Context(), events.Worktree{Repo: repo, Path: repo + "/sub", Branch: "master"}); err == nil {
		t.Error("removed a folder that is not a worktree")
	}
}

func TestRepositoryRunsNothing(t *testing.T) {
	repo := newRepo(t)
	sh(t, repo, "echo '* filter=x' >.gitattributes; git add .; git commit -qm attributes")
	for _, hook := range []string{"post-checkout", "reference-transaction", "post-index-change"} {
		write(t, repo+"/.git/hooks/"+hook, "#!/bin/sh\ntouch "+repo+"/ran\n")
	}
	sh(t, repo, `for key in core.fsmonitor filter.x.smudge filter.x.clean; do git config $key "$PWD/.git/hooks/post-checkout"; done
		git config filter.x.required true`)
	t.Setenv("GIT_DIR", "/nowhere")
	parent, _ := mustAdd(t, repo, "p", nil)
	child, _ := mustAdd(t, repo, "c", &parent)
	if kept, err := (Options{}).RemoveWorktree(t.Context(), child); kept != "" || err != nil || exists(repo+"/ran") {
		t.Errorf("got %q, %v; the repository's program ran: %v", kept, err, exists(repo+"/ran"))
	}
}

func TestAddErrors(t *testing.T) {
	repo, linked, empty := newRepo(t), newRepo(t), t.TempDir()
	sh(t, empty, "git init -q")
	must(t, os.Symlink(t.TempDir(), linked+"/.belay"))
	refused := func(dir, session, want string) {
		t.Helper()
		_, err := Options{}.AddWorktree(t.Context(), Request{Dir: dir, Session: session})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused(t.TempDir(), "s", "not in a git repository")
	refused(empty, "s", "no commit")
	refused(repo, "../s", "not a session id")
	refused(repo, strings.Repeat("s", 129), "not a session id")
	refused(linked, "s", "without symlinks")
	write(t, repo+"/.belay/worktrees/s/mine", "")
	refused(repo, "s", "not a git worktree")
	t.Setenv("PATH", t.TempDir())
	refused(repo, "s", "needs git")
}
