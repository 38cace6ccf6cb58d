package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner/gitcmd"
)

// Merge merges a worktree's commits into its base branch, or if it has none into the
// branch that the repository is on. The merge is worked out apart from any
// checkout, so after [events.ErrFilesConflict] everything is as it was.
func (o Options) Merge(ctx context.Context, w events.Worktree, c Commit) (done events.GitCommitted, _ error) {
	unlock, err := lock(ctx, w.Repo)
	if err != nil {
		return done, err
	}
	defer unlock()
	repo, err := o.openCheckout(ctx, w.Repo)
	if err != nil {
		return done, err
	}
	theirs, err := o.finishedWork(ctx, w)
	if err != nil {
		return done, err
	}
	done.Branch = w.Branch
	done.Into, err = repo.mergeTarget(ctx, w.Base)
	if err != nil {
		return done, err
	}
	ours, err := repo.commit(ctx, heads+done.Into)
	if err != nil {
		return done, err
	}

	base, _ := repo.run(ctx, "merge-base", ours, theirs) // merge-tree explains why there is none
	switch base {
	case theirs:
		done.Commit = ours // as a repeat finds it
		return done, nil
	case ours:
		done.Commit = theirs
	default:
		c.Message = fmt.Sprintf("Merge %s into %s", w.Branch, done.Into)
		done.Commit, err = repo.mergeCommit(ctx, ours, theirs, c)
		if err != nil {
			return done, err
		}
	}
	files, err := repo.list(ctx, "diff-tree", "-r", "-z", "--name-only", "--find-renames", ours, done.Commit)
	if err != nil {
		return done, err
	}
	done.Count = len(files)
	return done, o.advance(ctx, repo, done.Into, ours, done.Commit, files)
}

// finishedWork returns the commit that a worktree is at, unless it has changes beyond that.
func (o Options) finishedWork(ctx context.Context, w events.Worktree) (string, error) {
	g, err := o.openCheckout(ctx, w.Path)
	if err != nil {
		return "", err
	}
	paths, _, err := g.changed(ctx, "dirty")
	if err != nil {
		return "", err
	}
	if len(paths) > 0 {
		return "", events.ErrInvalid.With("the worktree has changes that are not committed (%s); commit them first",
			gitcmd.SomeOf(paths))
	}
	return g.commit(ctx, "HEAD")
}

func (g git) mergeTarget(ctx context.Context, base string) (string, error) {
	if base != "" {
		if id, err := g.commit(ctx, heads+base); id != "" || err != nil {
			return base, err
		}
		return "", fmt.Errorf("the base branch %s no longer exists", base)
	}
	branch, err := g.currentBranch(ctx)
	if branch == "" && err == nil {
		err = errors.New("the worktree did not start from a branch, and the repository is on none; check out the one to merge into")
	}
	return branch, err
}

func (g git) mergeCommit(ctx context.Context, ours, theirs string, c Commit) (string, error) {
	out, err := g.run(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
	fields := strings.Split(strings.TrimRight(out, "\x00"), "\x00")
	switch {
	case gitcmd.SaidNo(err) && out != "":
		return "", events.ErrFilesConflict.With("nothing was merged, because both sides changed %s; "+
			"have the agent merge the base into its branch first", gitcmd.SomeOf(fields[1:]))
	case err != nil && strings.Contains(err.Error(), "usage:"):
		return "", errors.New("a merge needs git 2.38 or later on the owner's machine")
	case err != nil:
		return "", err
	}
	return g.signedBy(ctx, c).run(ctx, "commit-tree", "--no-gpg-sign", "-p", ours, "-p", theirs, fields[0])
}

// advance moves a branch on to a later commit, along with the checkout that is on it, if any.
func (o Options) advance(ctx context.Context, repo git, branch, from, to string, files []string) error {
	dir, err := repo.run(ctx, "for-each-ref", "--format=%(worktreepath)", heads+branch)
	if err != nil {
		return err
	}
	if dir == "" {
		_, err := repo.run(ctx, "update-ref", heads+branch, to, from)
		return err
	}
	checkout := follow(dir)
	if o.Listed != nil && !o.Listed(checkout) {
		return events.ErrWorkspace.With("nothing was merged, because %s is checked out in %s, "+
			"which is outside workspaces under [owner]", branch, dir)
	}
	g, err := o.openCheckout(ctx, checkout)
	if err != nil {
		return err
	}
	if err := g.checkFilters(ctx, files); err != nil {
		return err
	}
	_, err = g.run(ctx, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", to)
	if err != nil && strings.Contains(err.Error(), "overwritten") {
		return events.ErrFilesConflict.With(
			"nothing was merged, because it would overwrite work that is not committed: %v", err)
	}
	return err
}
