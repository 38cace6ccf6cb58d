package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/changeset"
)

// Commit describes one to make. No hook runs, and it is not signed.
type Commit struct {
	Message string
	// Author, CoAuthors and Committer are Belay's users.
	Author, Committer string
	CoAuthors         []string
	Trailers          []string
	// Key is a trailer that no other commit has, by which a repeat finds that its work is done.
	Key string
	// Paths start at the top of the checkout, and are quoted as in [events.FileChange]. Only
	// [Options.CommitPaths] reads them.
	Paths []string
}

// signedBy returns g with a commit's people, and the commit's whole message as its input.
// Users have no address, so the operator gets the one in git's settings and others one that leads nowhere.
func (g git) signedBy(ctx context.Context, c Commit) git {
	configured, _ := g.run(ctx, "config", "user.email") // it may be unset
	address := func(user string) string {
		if user == events.Operator && configured != "" {
			return configured
		}
		return cmp.Or(slug(user), "user") + "@belay.invalid"
	}
	g.env = slices.Concat(g.env, []string{
		"GIT_AUTHOR_NAME=" + c.Author, "GIT_AUTHOR_EMAIL=" + address(c.Author),
		"GIT_COMMITTER_NAME=" + c.Committer, "GIT_COMMITTER_EMAIL=" + address(c.Committer),
	})
	trailers := append(slices.Clone(c.Trailers), c.Key)
	for _, user := range c.CoAuthors {
		trailers = append(trailers, fmt.Sprintf("Co-authored-by: %s <%s>", user, address(user)))
	}
	g.input = strings.TrimSpace(c.Message) + "\n\n" + strings.Join(trailers, "\n") + "\n"
	return g
}

// made reports whether a revision is the commit that c describes.
func (g git) made(ctx context.Context, revision string, c Commit) bool {
	text, err := g.run(ctx, "cat-file", "commit", revision)
	return err == nil && slices.Contains(strings.Split(text, "\n"), c.Key)
}

// changed lists the paths that differ from the checkout's commit, and those of them that git does not track.
func (g git) changed(ctx context.Context, submodules string) (all, untracked []string, _ error) {
	lines, err := g.list(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules="+submodules)
	for _, line := range lines {
		all = append(all, line[3:])
		if line[0] == '?' {
			untracked = append(untracked, line[3:])
		}
	}
	return all, untracked, err
}

// CommitAll commits everything in a worktree.
func (o Options) CommitAll(ctx context.Context, dir string, c Commit) (events.GitCommitted, error) {
	return o.commit(ctx, dir, c, func(string) bool { return true })
}

// CommitPaths commits c's paths as they are now, in the checkout that holds dir.
// Whatever else has changed or is staged there stays as it is.
func (o Options) CommitPaths(ctx context.Context, dir string, c Commit) (events.GitCommitted, error) {
	top, err := git{dir: dir}.top(ctx)
	if err != nil {
		return events.GitCommitted{}, err
	}
	wanted := map[string]bool{}
	for _, path := range c.Paths {
		wanted[changeset.Unquote(path)] = true
	}
	return o.commit(ctx, top, c, func(name string) bool { return wanted[name] })
}

func (o Options) commit(
	ctx context.Context, top string, c Commit, wanted func(name string) bool,
) (done events.GitCommitted, _ error) {
	g, err := o.openCheckout(ctx, top)
	if err != nil {
		return done, err
	}
	if !g.made(ctx, "HEAD", c) {
		if err := g.commitChanges(ctx, c, wanted); err != nil {
			return done, err
		}
	}
	done.Commit, err = g.commit(ctx, "HEAD")
	if err != nil {
		return done, err
	}
	done.Branch, err = g.currentBranch(ctx)
	if err != nil {
		return done, err
	}
	files, err := g.list(ctx, "diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", "--find-renames", done.Commit)
	done.Count = len(files)
	return done, err
}

func (g git) commitChanges(ctx context.Context, c Commit, wanted func(name string) bool) error {
	paths, untracked, err := g.changed(ctx, "dirty")
	if err != nil {
		return err
	}
	unwanted := func(name string) bool { return !wanted(name) }
	paths = slices.DeleteFunc(paths, unwanted)
	untracked = slices.DeleteFunc(untracked, unwanted)
	if len(paths) == 0 {
		return events.ErrInvalid.With("the session has no recorded changes that are not yet committed")
	}
	if err := g.checkFilters(ctx, paths); err != nil {
		return err
	}
	g.env = slices.Concat(g.env, []string{"GIT_LITERAL_PATHSPECS=1"})
	fromInput := []string{"--pathspec-from-file=-", "--pathspec-file-nul"}
	if len(untracked) > 0 {
		if _, err := g.reading(untracked).run(ctx, append([]string{"add", "--intent-to-add"}, fromInput...)...); err != nil {
			return err
		}
	}
	signed := g.signedBy(ctx, c)
	args := []string{"commit", "--quiet", "--only", "--no-gpg-sign", "--cleanup=whitespace", "--message=" + signed.input}
	_, err = signed.reading(paths).run(ctx, append(args, fromInput...)...)
	return err
}
