//go:build unix

package workspace

import (
	"errors"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

func add(t *testing.T, o Options, r Request) Added {
	t.Helper()
	added, err := o.AddWorktree(t.Context(), r)
	must(t, err)
	return added
}

func TestBranchIsNamedAfterTheSession(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	sh(t, repo, "git branch belay/taken/below; git branch belay/old")
	for _, c := range [][3]string{
		{"s1", "Fix the ../login.lock bug!", "belay/fix-the-login-lock-bug"},
		{"s1", "a repeat", "belay/fix-the-login-lock-bug"},
		{"s2", "fix the login lock bug", "belay/fix-the-login-lock-bug-2"},
		{"s3", "Taken", "belay/taken-2"},
		{"s4", "-- @{} ~", "belay/s4"},
		{"s5", "Übersetze " + strings.Repeat("x", 50), "belay/übersetze"},
		{"old", "from an earlier release", "belay/old"},
	} {
		w := add(t, Options{}, Request{Dir: repo, Session: c[0], Name: c[1]}).Worktree
		if w.Branch != c[2] {
			t.Errorf("%q became %s, want %s", c[1], w.Branch, c[2])
		}
		expect(t, w.Path, "git branch --show-current", c[2])
	}

	w := add(t, Options{}, Request{Dir: repo, Session: "s1"}).Worktree
	sh(t, w.Path, "git commit -q --allow-empty -m work")
	expect(t, repo, "git log -1 --format=%s belay/s1; git merge -q belay/s1", "work")
	if kept, err := (Options{}).RemoveWorktree(t.Context(), w); kept != "" || err != nil {
		t.Fatalf("got %q, %v", kept, err)
	}
	expect(t, repo, "ls .git/refs/heads/belay | grep -c 's1$\\|bug$' || true", "0")
}

func TestBaseAndCopiedFiles(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	sh(t, repo, `git checkout -qb release; echo r >r; printf '.env\n*.log' >.gitignore; git add .; git commit -qm release
		git checkout -q main; echo top >.env; chmod 600 .env; echo sub >sub/.env; echo x >x.log`)
	o := Options{Copy: []string{".env"}}
	for _, session := range []string{"one", "two"} {
		added := add(t, o, Request{Dir: repo, Session: session, Base: "release"})
		if added.Worktree.Base != "release" || len(added.Notices) > 0 {
			t.Errorf("got %+v", added)
		}
		const look = "cat r .env sub/.env; ls -l .env | cut -c-10; git status --porcelain --ignored"
		expect(t, added.Workspace, look, "r\ntop\nsub\n-rw-------\n!! .env\n!! sub/.env")
	}
	for _, base := range []string{"nowhere", "--all"} {
		_, err := o.AddWorktree(t.Context(), Request{Dir: repo, Session: "s", Base: base})
		if err == nil || !strings.Contains(err.Error(), "no branch or commit") {
			t.Errorf("the base %s gave %v", base, err)
		}
	}
}

func TestFilterIsToldOfOrAllowed(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	sh(t, repo, `git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
		git config filter.unused.clean cat
		echo 'secret filter=rot' >.gitattributes; echo plain >secret; git add .; git commit -qm secret`)
	off := add(t, Options{}, Request{Dir: repo, Session: "off"})
	if len(off.Notices) != 1 || !strings.Contains(off.Notices[0].Text, `"secret" uses the filter "rot"`) {
		t.Errorf("got %+v", off.Notices)
	}
	sh(t, off.Workspace, "echo other >secret")
	_, err := Options{}.CommitAll(t.Context(), off.Workspace, work)
	if err == nil || !strings.Contains(err.Error(), "git_filters") {
		t.Errorf("a commit of the file gave %v", err)
	}

	on := add(t, Options{Filters: []string{"rot"}}, Request{Dir: repo, Session: "on"})
	if len(on.Notices) > 0 {
		t.Errorf("got %+v", on.Notices)
	}
	expect(t, on.Workspace, "cat secret; git status --porcelain", "plain")
}

func TestRemoveWithASubmodule(t *testing.T) {
	t.Parallel()
	library := newRepo(t)
	for script, want := range map[string]string{
		"true":                    "",
		"echo x >new":             "uncommitted",
		"echo x >a; git stash -q": "not pushed",
		"git checkout -qb mine; git commit -q --allow-empty -m x; git checkout -q -": "not pushed",
	} {
		repo := newRepo(t)
		sh(t, repo, "git -c protocol.file.allow=always submodule -q add "+library+" lib; git commit -qm lib")
		w, _ := mustAdd(t, repo, "s", nil)
		sh(t, w.Path, `git -c protocol.file.allow=always submodule -q update --init; cd lib
			git config user.name t; git config user.email t@example.com; `+script)
		kept, err := Options{}.RemoveWorktree(t.Context(), w)
		if err != nil || exists(w.Path) != (want != "") || !strings.Contains(kept, want) {
			t.Errorf("%s: got %q, %v", script, kept, err)
		}
	}
}

var work = Commit{
	Message: "# Work\n\nMore", Author: "kim", Committer: "admin", CoAuthors: []string{"lee"},
	Trailers: []string{"Belay-Session: s"}, Key: "Belay-Command: 1",
}

func TestCommitPaths(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	sh(t, repo, "rm a; echo new >'*'; echo mine >mine; echo staged >sub/b; git add sub")
	c := work
	c.Paths = []string{"a", "*", "came-and-went"}
	for range 2 {
		done, err := Options{}.CommitPaths(t.Context(), repo+"/sub", c)
		if err != nil || done.Count != 2 || done.Branch != "main" {
			t.Fatalf("got %+v, %v", done, err)
		}
	}
	expect(t, repo, "git rev-list --count HEAD; git status --porcelain; git log -1 --format='%an %ce%n%B'",
		"2\nM  sub/b\n?? mine\nkim t@example.com\n# Work\n\nMore\n\n"+
			"Belay-Session: s\nBelay-Command: 1\nCo-authored-by: lee <lee@belay.invalid>")
	c.Key = "Belay-Command: 2"
	if _, err := (Options{}).CommitPaths(t.Context(), repo, c); !errors.Is(err, events.ErrInvalid) {
		t.Errorf("with nothing to commit: %v", err)
	}
}

func TestMerge(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile, want string
		err             error
	}{
		"fast-forward":    {"echo mine >>sub/b", "theirs\nnew\n M sub/b", nil},
		"both moved":      {"echo ours >sub/b; git commit -qam ours", "theirs\nnew", nil},
		"not checked out": {"git checkout -qb other", "theirs\nnew", nil},
		"conflict":        {"echo ours >a; git commit -qam ours", "", events.ErrFilesConflict},
		"uncommitted":     {"echo ours >a", "", events.ErrFilesConflict},
		"ignored":         {"echo new >>.git/info/exclude; echo mine >new", "", events.ErrFilesConflict},
		"a driver": {
			"echo 'a merge=x' >.git/info/attributes; git config merge.x.driver true; echo ours >a; git commit -qam ours",
			"", events.ErrFilesConflict,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := newRepo(t)
			w, _ := mustAdd(t, repo, "s", nil)
			sh(t, w.Path, "echo theirs >a; echo new >new")
			if _, err := (Options{}).Merge(t.Context(), w, work); !errors.Is(err, events.ErrInvalid) {
				t.Errorf("with work that is not committed: %v", err)
			}
			_, err := Options{}.CommitAll(t.Context(), w.Path, work)
			must(t, err)
			sh(t, repo, c.meanwhile)
			const look = "git for-each-ref; git status --porcelain --ignored; cat a; cat new .git/MERGE_HEAD 2>&1 || true"
			before := sh(t, repo, look)
			for range 2 {
				if done, err := (Options{}).Merge(t.Context(), w, work); !errors.Is(err, c.err) || err == nil && done.Into != "main" {
					t.Fatalf("got %+v, %v", done, err)
				}
			}
			if c.err != nil {
				expect(t, repo, look, before)
			} else {
				expect(t, repo, "git checkout -q main; cat a new; git status --porcelain", c.want)
			}
		})
	}
}
