package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/runner/gitcmd"
)

const (
	worktrees    = separator + ".belay" + separator + "worktrees"
	branchPrefix = "belay/"
)

var idForm = lazy.Regexp(`^\w[\w-]*$`)

func isSessionID(id string) bool { return len(id) <= 128 && idForm().MatchString(id) }

func worktreeOf(repo, session string) events.Worktree {
	return events.Worktree{Repo: repo, Path: filepath.Join(repo, worktrees, session), Branch: branchPrefix + session}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Request asks for a session's worktree of the repository that holds Dir.
type Request struct {
	Dir, Session string
	// Name is any text to name the branch after.
	Name string
	// Base is the branch or commit to start from. The default is what Dir has checked out.
	Base string
	// From is the parent's worktree, for a fork. The new one has its base, and starts
	// at its HEAD with its uncommitted changes.
	From *events.Worktree
	// Bare leaves those changes out, and starts at Commit if that still exists.
	Bare   bool
	Commit string
	// Setup marks the worktree as one that [NeedsSetup].
	Setup bool
}

// Added is a worktree that is ready.
type Added struct {
	Worktree events.Worktree
	// Workspace is the folder there that stands for the request's.
	Workspace string
	// Notices say how it falls short of a checkout that its user would make.
	Notices []events.Notice
}

// AddWorktree gives a session its own worktree and branch. A repeat returns the
// same worktree, or finishes one that a crash left half made. Any number of
// processes may call it at once.
func (o Options) AddWorktree(ctx context.Context, r Request) (added Added, err error) {
	if !isSessionID(r.Session) {
		return added, fmt.Errorf("%q is not a session id", r.Session)
	}
	dir, err := filepath.Abs(r.Dir)
	if err != nil {
		return added, err
	}
	dir = cmp.Or(follow(dir), dir)
	var top string
	if r.From != nil && policy.Below(r.From.Path, dir) {
		top = r.From.Path // It may have been removed since.
	} else if top, err = (git{dir: dir}).top(ctx); err != nil {
		return added, err
	}
	// Worktrees never nest: removing the outer one would take the inner with it.
	repo := top
	if outer, nested := strings.CutSuffix(filepath.Dir(top), worktrees); nested {
		repo = outer
	}
	if r.From != nil && r.From.Repo != repo {
		r.From = nil
	}
	sub, err := filepath.Rel(top, dir)
	if err != nil {
		return added, err
	}

	w, err := o.ensure(ctx, worktreeOf(repo, r.Session), top, r)
	if err != nil {
		return added, err
	}
	added = Added{Worktree: w, Workspace: follow(filepath.Join(w.Path, sub))}
	if !policy.Below(w.Path, added.Workspace) {
		return added, fmt.Errorf("%s leads out of the worktree %s", sub, w.Path)
	}
	if r.From != nil && exists(r.From.Path) {
		top = r.From.Path
	} else if !exists(top) {
		top = repo
	}
	added.Notices = o.furnish(ctx, top, w.Path)
	return added, os.MkdirAll(added.Workspace, 0o777) // git may track nothing in it.
}

// ensure makes a worktree unless it is there, and returns it with its branch and base.
func (o Options) ensure(ctx context.Context, w events.Worktree, top string, r Request) (events.Worktree, error) {
	unlock, err := lock(ctx, w.Repo)
	if err != nil {
		return w, err
	}
	defer unlock()
	repo, err := o.openGit(ctx, w.Repo)
	if err != nil {
		return w, err
	}
	w.Base, err = baseBranch(ctx, top, r)
	if err != nil {
		return w, err
	}
	w.Branch, err = repo.branchOf(ctx, r.Session)
	if err != nil {
		return w, err
	}
	w.Unnamed = r.Name == ""
	if !exists(w.Path) || exists(unfinished(w)) {
		return o.create(ctx, repo, w, top, r)
	}
	_, err = o.openCheckout(ctx, w.Path)
	return w, err
}

// baseBranch is the local branch that a new worktree starts from, or "" if it starts from none.
func baseBranch(ctx context.Context, top string, r Request) (string, error) {
	source := git{dir: top}
	switch {
	case r.From != nil:
		return r.From.Base, nil
	case r.Base == "":
		return source.currentBranch(ctx)
	}
	name, err := source.run(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", r.Base)
	if gitcmd.SaidNo(err) {
		return "", fmt.Errorf("the repository %s has no branch or commit %q to start a worktree from", top, r.Base)
	}
	if branch, local := strings.CutPrefix(name, heads); local {
		return branch, err
	}
	return "", err
}

// furnish gives a worktree what git does not, and says what it still lacks.
func (o Options) furnish(ctx context.Context, source, dir string) (notices []events.Notice) {
	note := func(code, text string) {
		notices = append(notices, events.Notice{Code: "worktree_" + code, Text: text})
	}
	if err := o.copyIgnored(ctx, source, dir); err != nil {
		note("copy", fmt.Sprintf("Not all of owner.copy_files were copied to the worktree: %.1000v.", err))
	}
	g, err := o.openGit(ctx, dir)
	if err == nil {
		err = g.checkAllFilters(ctx)
	}
	if err != nil {
		note("filter", fmt.Sprintf("The worktree may hold files in their stored form, which must not be committed: %v.",
			err))
	}
	return notices
}

// lock makes the worktrees' folder and takes turns in it: git's own commands
// fail when they meet a worktree that is half made.
func lock(ctx context.Context, repo string) (unlock func(), err error) {
	home := filepath.Join(repo, worktrees)
	name := filepath.Join(home, ".lock")
	ignore := filepath.Join(home, ".gitignore")
	if follow(name) != name || follow(ignore) != ignore {
		return nil, fmt.Errorf("%s must be a plain folder, without symlinks", home)
	}
	if err := os.MkdirAll(home, 0o777); err != nil {
		return nil, err
	}
	l := flock.New(name)
	if _, err := l.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for %s: %w", name, err)
	}
	unlock = func() { _ = l.Close() }
	if old, _ := os.ReadFile(ignore); string(old) != "*\n" {
		if err := os.WriteFile(ignore, []byte("*\n"), 0o666); err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}

// unfinished names a marker that exists only while w is being made, so before
// any agent has worked there.
func unfinished(w events.Worktree) string { return w.Path + ".unfinished" }

func (o Options) create(
	ctx context.Context, repo git, w events.Worktree, top string, r Request,
) (events.Worktree, error) {
	start, files, err := o.origin(ctx, repo, top, r)
	if err != nil {
		return w, err
	}
	if err := errors.Join(os.MkdirAll(unfinished(w), 0o777), os.RemoveAll(w.Path)); err != nil {
		return w, err
	}
	if w.Branch == "" {
		w.Branch, err = repo.addBranch(ctx, r.Session, r.Name, start)
		if err != nil {
			return w, err
		}
	}
	at, err := repo.commit(ctx, heads+w.Branch)
	if err != nil {
		return w, err
	}
	if at != start {
		files = at // The branch has outlived its folder, and may hold work.
	}
	// Forcing twice replaces git's record of a worktree whose folder has gone.
	if _, err := repo.run(ctx, "worktree", "add", "--force", "--force", "--no-checkout", w.Path, w.Branch); err != nil {
		return w, err
	}
	g, err := o.openCheckout(ctx, w.Path)
	if err != nil {
		return w, err
	}
	if _, err := g.run(ctx, "read-tree", "--reset", "-u", files); err != nil {
		return w, err
	}
	if _, err := g.run(ctx, "read-tree", "--reset", "HEAD"); err != nil {
		return w, err
	}
	if r.Setup {
		if err := os.MkdirAll(setupMarker(w), 0o777); err != nil {
			return w, err
		}
	}
	return w, os.Remove(unfinished(w))
}

func setupMarker(w events.Worktree) string { return w.Path + ".setup" }

// NeedsSetup reports whether the operator's command has yet to run to its end in a worktree.
func NeedsSetup(w events.Worktree) bool { return exists(setupMarker(w)) }

// FinishSetup notes that it has.
func FinishSetup(w events.Worktree) error { return os.RemoveAll(setupMarker(w)) }

// origin returns the commit that a new worktree starts at, and the tree that
// its files come from.
func (o Options) origin(ctx context.Context, repo git, top string, r Request) (start, files string, err error) {
	if r.Commit != "" {
		start, err = repo.commit(ctx, r.Commit)
		if start != "" || err != nil {
			return start, start, err
		}
	}
	source := git{dir: top}
	switch {
	case r.From != nil && exists(r.From.Path) && !r.Bare:
		return o.snapshot(ctx, r.From.Path)
	case r.From != nil:
		start, err = repo.commit(ctx, heads+r.From.Branch)
		if start != "" || err != nil {
			return start, start, err
		}
		source = repo // The parent's work was merged.
	}
	start, err = source.commit(ctx, cmp.Or(r.Base, "HEAD"))
	if start == "" && err == nil {
		err = fmt.Errorf("the repository %s has no commit to start a worktree from; commit something first", repo.dir)
	}
	return start, start, err
}

// snapshot stores a checkout's files as a tree, and leaves its index alone.
func (o Options) snapshot(ctx context.Context, dir string) (head, tree string, err error) {
	g, err := o.openCheckout(ctx, dir)
	if err != nil {
		return "", "", err
	}
	if head, err = g.run(ctx, "rev-parse", "--verify", "HEAD"); err != nil {
		return "", "", err
	}
	scratch, err := os.MkdirTemp("", "belay-index-")
	if err != nil {
		return "", "", err
	}
	defer os.RemoveAll(scratch)
	g.sandbox = g.sandbox.Writing(scratch)
	g.env = []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	for _, args := range [][]string{{"read-tree", head}, {"add", "--all"}, {"write-tree"}} {
		if tree, err = g.run(ctx, args...); err != nil {
			return "", "", err
		}
	}
	return head, tree, nil
}
