package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/events"
)

// RemoveWorktree removes a worktree and its branch. If they hold uncommitted
// changes, or commits that are on none of people's own branches, both stay and
// kept says why. Files that git ignores do not count as work. Removing what has
// already gone succeeds.
func (o Options) RemoveWorktree(ctx context.Context, w events.Worktree) (kept string, err error) {
	session := filepath.Base(w.Path)
	if !isSessionID(session) || w.Path != worktreeOf(w.Repo, session).Path ||
		!strings.HasPrefix(w.Branch, branchPrefix) {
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
	present := exists(w.Path)
	dir := w.Repo
	if present {
		dir = w.Path
	}
	g, err := o.openCheckout(ctx, dir)
	if err != nil {
		return "", err
	}
	named, err := g.branchOf(ctx, session)
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(named, branchPrefix) {
		w.Branch = named // the log may have missed its renaming
	}
	branch, err := g.commit(ctx, heads+w.Branch)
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
	// Unforced, git looks for changes once more, but it refuses any worktree that has a submodule checked out.
	remove := []string{"worktree", "remove", w.Path}
	if present {
		if kept, err := unsaved(ctx, g); kept != "" || err != nil {
			return kept, err
		}
		kept, found, err := o.unsavedInSubmodules(ctx, g)
		if kept != "" || err != nil {
			return kept, err
		}
		if found {
			remove = append(remove, "--force")
		}
	}
	// If the folder has gone, git may or may not still have a record to drop.
	g.dir = w.Repo
	if _, err := g.run(ctx, remove...); err != nil && present {
		return "", err
	}
	if err := FinishSetup(w); err != nil {
		return "", err
	}
	if alias := branchPrefix + session; alias != w.Branch {
		if _, err := g.run(ctx, "update-ref", "--no-deref", "-d", heads+alias); err != nil {
			return "", err
		}
	}
	if branch != "" {
		_, err = g.run(ctx, "branch", "--delete", "--force", w.Branch)
	}
	return "", err
}

// unsavedInSubmodules says what work a checkout's submodules hold, at any depth, and
// whether any is checked out. Their repositories go with the worktree, so only what a remote has is safe.
func (o Options) unsavedInSubmodules(ctx context.Context, g git) (kept string, found bool, _ error) {
	entries, err := g.list(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return "", false, err
	}
	for _, entry := range entries {
		_, name, _ := strings.Cut(entry, "\t")
		dir := filepath.Join(g.dir, name)
		if !strings.HasPrefix(entry, "160000 ") || !exists(filepath.Join(dir, ".git")) {
			continue
		}
		found = true
		sub, err := o.openCheckout(ctx, dir)
		if err != nil {
			return "", true, err
		}
		if changes, _, err := sub.changed(ctx, "dirty"); len(changes) > 0 || err != nil {
			return "the submodule " + dir + " has uncommitted changes", true, err
		}
		own, err := sub.run(ctx, "rev-list", "-1", "HEAD", "--branches", "--glob=refs/stas[h]", "--not", "--remotes", "--")
		if own != "" || err != nil {
			return "the submodule " + dir + " has commits that are not pushed", true, err
		}
		if kept, _, err := o.unsavedInSubmodules(ctx, sub); kept != "" || err != nil {
			return kept, true, err
		}
	}
	return "", found, nil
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
