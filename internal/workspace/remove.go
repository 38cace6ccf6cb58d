package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/events"
)

// RemoveWorktree removes a worktree and its branch. If they hold uncommitted
// changes, or commits that are on none of people's own branches, both stay and
// kept says why. Files that git ignores do not count as work. Removing what has
// already gone succeeds.
func RemoveWorktree(ctx context.Context, w events.Worktree) (kept string, err error) {
	if session := filepath.Base(w.Path); !isSessionID(session) || w != worktreeOf(w.Repo, session) {
		return "", fmt.Errorf("%s is not a worktree that Belay made", w.Path)
	}
	if !exists(w.Repo) {
		return "", nil
	}
	unlock, err := lock(ctx, w.Repo)
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(unfinished(w)) {
		if err := os.RemoveAll(w.Path); err != nil {
			return "", err
		}
		if err := os.Remove(unfinished(w)); err != nil {
			return "", err
		}
	}
	present, dir := exists(w.Path), w.Repo
	if present {
		dir = w.Path
	}
	g, err := openCheckout(ctx, dir)
	if err != nil {
		return "", err
	}
	branch, err := g.commit(ctx, "refs/heads/"+w.Branch)
	if err != nil {
		return "", err
	}
	if branch != "" {
		if alone, err := unmerged(ctx, g, branch); err != nil {
			return "", err
		} else if alone {
			return fmt.Sprintf("the branch %s has commits that are not merged", w.Branch), nil
		}
	}
	if present {
		if kept, err := unsaved(ctx, g); kept != "" || err != nil {
			return kept, err
		}
	}
	// Unforced, git looks for changes once more. If the folder has gone, git may
	// or may not still have a record to drop.
	g.dir = w.Repo
	if _, err := g.run(ctx, "worktree", "remove", w.Path); err != nil && present {
		return "", err
	}
	if branch != "" {
		_, err = g.run(ctx, "branch", "--delete", "--force", w.Branch)
	}
	return "", err
}

// unsaved says what work a checkout holds apart from its session's branch.
func unsaved(ctx context.Context, g git) (string, error) {
	if changes, err := g.run(ctx, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"); err != nil {
		return "", err
	} else if changes != "" {
		return g.dir + " has uncommitted changes", nil
	}
	if alone, err := unmerged(ctx, g, "HEAD"); err != nil || !alone {
		return "", err
	}
	return g.dir + " is at a commit that is not merged", nil
}

// unmerged reports whether only sessions' branches, if any, lead to commit.
func unmerged(ctx context.Context, g git, commit string) (bool, error) {
	out, err := g.run(ctx, "rev-list", "-1", commit, "--not",
		"--exclude="+branchPrefix+"*", "--branches", "--exclude=*/"+branchPrefix+"*", "--remotes", "--")
	return out != "", err
}
