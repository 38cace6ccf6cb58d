package trees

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

	"github.com/belay/belay/internal/runner/gitcmd"
)

// git runs the git program with none of Belay's environment.
type git struct {
	dir string
	env []string
	// options go before the subcommand.
	options []string
}

// userGit reads a user's repository. An agent can write there, so the repository may name no program to run.
func userGit(dir string) git {
	return git{dir: dir, options: []string{"-c", "core.fsmonitor=", "--no-optional-locks"}}
}

// ownGit works in one of the store's repositories, under no configuration but its own.
func ownGit(repo string) git {
	return git{dir: repo, env: []string{"GIT_DIR=" + repo, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}}
}

// on returns g with a working tree and an index.
func (g git) on(workTree, index string) git {
	g.dir = workTree
	g.env = slices.Concat(g.env, []string{"GIT_WORK_TREE=" + workTree, "GIT_INDEX_FILE=" + index})
	return g
}

func (g git) with(setting string) git {
	g.options = slices.Concat(g.options, []string{"-c", setting})
	return g
}

func (g git) command(ctx context.Context, input string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(g.options, args)...)
	cmd.Dir = g.dir
	cmd.Env = slices.Concat(g.env, []string{"LC_ALL=C", "GIT_ALLOW_PROTOCOL=none"})
	cmd.Env = append(cmd.Env, gitcmd.Inherited()...)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = new(bytes.Buffer)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// explain adds what git said to the error of a command that has ended.
func explain(ctx context.Context, cmd *exec.Cmd, subcommand string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("git is not on the owner's PATH")
	}
	return fmt.Errorf("git %s: %s (%w)", subcommand, strings.TrimSpace(fmt.Sprint(cmd.Stderr)), err)
}

// run returns a command's output, without its last newline.
func (g git) run(ctx context.Context, input string, args ...string) (string, error) {
	cmd := g.command(ctx, input, args...)
	out, err := cmd.Output()
	return strings.TrimSuffix(string(out), "\n"), explain(ctx, cmd, args[0], err)
}

// list returns the fields of a command that ends each with NUL.
func (g git) list(ctx context.Context, input string, args ...string) ([]string, error) {
	out, err := g.run(ctx, input, args...)
	if err != nil {
		return nil, err
	}
	return gitcmd.Fields(out), nil
}

func nulTerminated(fields []string) string {
	if len(fields) == 0 {
		return ""
	}
	return strings.Join(fields, "\x00") + "\x00"
}
