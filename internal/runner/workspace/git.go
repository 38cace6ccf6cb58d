package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/runner/gitcmd"
)

// git runs in a repository that an agent can write to. So it gets none of
// Belay's environment, and the settings by which a repository names programs
// to run are overridden.
type git struct {
	dir      string
	settings [][2]string
	env      []string
	input    string
	// filtersOff names the repository's filters that do not run.
	filtersOff []string
	// sandbox is nil for commands that only read.
	sandbox *sandbox.Policy
}

// Options are the operator's settings for git. The zero value is ready to use.
type Options struct {
	// Filters names the filters that a repository may define for itself.
	Filters []string `json:"filters,omitempty"`
	// Copy has patterns, as in .gitignore, for the ignored files that a new worktree gets.
	Copy []string `json:"copy,omitempty"`
	// Sandbox, if set, confines git. It follows the symlinks in a repository's own folder,
	// and obeys a submodule's settings, so a sandboxed agent could otherwise get out by it.
	Sandbox *sandbox.Policy `json:"sandbox,omitempty"`
	// Listed, if set, says which checkouts a merge may change, by their real paths.
	Listed func(dir string) bool `json:"-"`
}

// ErrNoRepository says that a folder is in none.
var ErrNoRepository = errors.New("it is not in a git repository")

func (o Options) openGit(ctx context.Context, dir string) (git, error) {
	g := git{dir: dir, sandbox: o.Sandbox, settings: [][2]string{
		{"core.hooksPath", os.DevNull}, {"core.fsmonitor", ""}, {"submodule.recurse", "false"},
		{"gc.auto", "0"}, {"maintenance.auto", "false"},
	}}
	fields, err := g.list(ctx, "config", "--list", "--show-scope", "--name-only", "-z")
	for i := 1; i < len(fields); i += 2 {
		if scope := fields[i-1]; scope != "global" && scope != "system" {
			g.override(fields[i], o.Filters)
		}
	}
	return g, err
}

// reading returns g with paths as its input, each ended by NUL.
func (g git) reading(paths []string) git {
	g.input = strings.Join(paths, "\x00") + "\x00"
	return g
}

// list returns the fields of a command that ends each with NUL.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.run(ctx, args...)
	if err != nil {
		return nil, err
	}
	return gitcmd.Fields(out), nil
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", g.dir}, args...)...)
	cmd.Env = slices.Concat(g.env, []string{
		"LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=none", fmt.Sprint("GIT_CONFIG_COUNT=", len(g.settings)),
	})
	for i, setting := range g.settings {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	cmd.Env = append(cmd.Env, gitcmd.Inherited()...)
	if g.sandbox != nil && cmd.Err == nil {
		confined, err := g.sandbox.Wrap(sandbox.Command{Path: cmd.Path, Dir: g.dir, Args: cmd.Args, Env: cmd.Env})
		if err != nil {
			return "", err
		}
		cmd = confined.Cmd(ctx)
	}
	var stderr bytes.Buffer
	cmd.Stdin = strings.NewReader(g.input)
	cmd.Stderr = &stderr
	cmd.WaitDelay = 5 * time.Second
	out, err := cmd.Output()
	switch {
	case err == nil:
		return strings.TrimSuffix(string(out), "\n"), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("this needs git, which is not on the owner's PATH")
	}
	return string(out), fmt.Errorf("git %s in %s: %s (%w)", args[0], g.dir, strings.TrimSpace(stderr.String()), err)
}

// commit returns the commit that name stands for, or "" if there is none.
func (g git) commit(ctx context.Context, name string) (string, error) {
	id, err := g.run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
	if gitcmd.SaidNo(err) {
		return "", nil
	}
	return id, err
}

// top returns the real path of the checkout that holds g.dir.
func (g git) top(ctx context.Context) (string, error) {
	top, err := g.run(ctx, "rev-parse", "--show-toplevel")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return "", fmt.Errorf("%s: %w", g.dir, ErrNoRepository)
	}
	return follow(top), err
}

// openCheckout makes sure that dir is a checkout itself. In a folder that has
// lost its .git, git would quietly act on the repository around it.
func (o Options) openCheckout(ctx context.Context, dir string) (git, error) {
	g, err := o.openGit(ctx, dir)
	if err != nil {
		return g, err
	}
	top, err := g.top(ctx)
	if err == nil && top != dir {
		err = fmt.Errorf("%s is not a git worktree; move it away, or run git worktree repair", dir)
	}
	return g, err
}
