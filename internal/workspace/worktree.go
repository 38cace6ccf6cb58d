package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/policy"
)

const (
	worktrees    = separator + ".belay" + separator + "worktrees"
	branchPrefix = "belay/"
)

var idForm = regexp.MustCompile(`^\w[\w-]*$`)

func isSessionID(id string) bool { return len(id) <= 128 && idForm.MatchString(id) }

func worktreeOf(repo, session string) events.Worktree {
	return events.Worktree{Repo: repo, Path: filepath.Join(repo, worktrees, session), Branch: branchPrefix + session}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// AddWorktree gives a session its own worktree and branch of the repository
// that holds dir, and returns the folder there that stands for dir. For a fork,
// from is the parent's worktree: the new one starts at its HEAD, with its
// uncommitted changes.
//
// A repeat returns the same worktree untouched, or finishes one that a crash
// left half made. Any number of processes may call it at once. Its errors are
// [events.ErrWorkspace].
func AddWorktree(ctx context.Context, dir, session string, from *events.Worktree) (w events.Worktree, workspace string, err error) {
	if w, workspace, err = add(ctx, dir, session, from); err != nil {
		return events.Worktree{}, "", errors.Join(events.ErrWorkspace.Wrap(err), ctx.Err())
	}
	return w, workspace, nil
}

func add(ctx context.Context, dir, session string, from *events.Worktree) (w events.Worktree, workspace string, err error) {
	if !isSessionID(session) {
		return w, "", fmt.Errorf("%q is not a session id", session)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return w, "", err
	}
	dir = cmp.Or(follow(dir), dir)
	var top string
	if from != nil && policy.Below(from.Path, dir) {
		top = from.Path // It may have been removed since.
	} else if top, err = (git{dir: dir}).top(ctx); err != nil {
		return w, "", err
	}
	// Worktrees never nest: removing the outer one would take the inner with it.
	repo := top
	if outer, nested := strings.CutSuffix(filepath.Dir(top), worktrees); nested {
		repo = outer
	}
	if from != nil && from.Repo != repo {
		from = nil
	}
	w = worktreeOf(repo, session)
	sub, err := filepath.Rel(top, dir)
	if err != nil {
		return w, "", err
	}

	unlock, err := lock(ctx, repo)
	if err != nil {
		return w, "", err
	}
	defer unlock()
	if !exists(w.Path) || exists(unfinished(w)) {
		err = create(ctx, w, top, from)
	} else {
		_, err = openCheckout(ctx, w.Path)
	}
	if err != nil {
		return w, "", err
	}
	if workspace = follow(filepath.Join(w.Path, sub)); !policy.Below(w.Path, workspace) {
		return w, "", fmt.Errorf("%s leads out of the worktree %s", sub, w.Path)
	}
	return w, workspace, os.MkdirAll(workspace, 0o777) // git may track nothing in it.
}

// lock makes the worktrees' folder and takes turns in it: git's own commands
// fail when they meet a worktree that is half made.
func lock(ctx context.Context, repo string) (unlock func(), err error) {
	home := filepath.Join(repo, worktrees)
	name, ignore := filepath.Join(home, ".lock"), filepath.Join(home, ".gitignore")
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

func create(ctx context.Context, w events.Worktree, top string, from *events.Worktree) error {
	repo, err := openGit(ctx, w.Repo)
	if err != nil {
		return err
	}
	start, files, err := origin(ctx, repo, top, from)
	if err != nil {
		return err
	}
	old, err := repo.commit(ctx, "refs/heads/"+w.Branch)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(unfinished(w), 0o777), os.RemoveAll(w.Path)); err != nil {
		return err
	}
	// Forcing twice replaces git's record of a worktree whose folder has gone.
	args := []string{"worktree", "add", "--force", "--force", "--no-checkout", w.Path}
	if old == "" {
		args = append(args, "-b", w.Branch, start)
	} else if args = append(args, w.Branch); old != start {
		files = old // The branch has outlived its folder, and may hold work.
	}
	if _, err := repo.run(ctx, args...); err != nil {
		return err
	}
	g, err := openCheckout(ctx, w.Path)
	if err != nil {
		return err
	}
	if _, err := g.run(ctx, "read-tree", "--reset", "-u", files); err != nil {
		return err
	}
	if _, err := g.run(ctx, "read-tree", "--reset", "HEAD"); err != nil {
		return err
	}
	return os.Remove(unfinished(w))
}

// origin returns the commit that a new worktree starts at, and the tree that
// its files come from.
func origin(ctx context.Context, repo git, top string, from *events.Worktree) (start, files string, err error) {
	source := git{dir: top}
	switch {
	case from != nil && exists(from.Path):
		return snapshot(ctx, from.Path)
	case from != nil:
		if start, err = repo.commit(ctx, "refs/heads/"+from.Branch); start != "" || err != nil {
			return start, start, err
		}
		source = repo // The parent's work was merged.
	}
	if start, err = source.commit(ctx, "HEAD"); start == "" && err == nil {
		err = fmt.Errorf("the repository %s has no commit to start a worktree from; commit something first", repo.dir)
	}
	return start, start, err
}

// snapshot stores a checkout's files as a tree, and leaves its index alone.
func snapshot(ctx context.Context, dir string) (head, tree string, err error) {
	g, err := openCheckout(ctx, dir)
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
	g.env = []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	for _, args := range [][]string{{"read-tree", head}, {"add", "--all"}, {"write-tree"}} {
		if tree, err = g.run(ctx, args...); err != nil {
			return "", "", err
		}
	}
	return head, tree, nil
}
