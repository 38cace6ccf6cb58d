package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/sandbox"
)

// command is a program with everything about it decided.
type command struct {
	Path, Dir string
	Args, Env []string
	// masks are those of its sandbox, if it has one.
	masks []string
}

func (c command) exec(stdio []*os.File) *exec.Cmd {
	return &exec.Cmd{
		Path: c.Path, Dir: c.Dir, Args: c.Args,
		Env:   append([]string{}, c.Env...), // Nil would inherit everything.
		Stdin: stdio[0], Stdout: stdio[1], Stderr: stdio[2],
	}
}

func resolve(program agents.Program, workspace string, args []string) (command, error) {
	if len(program.Command) == 0 {
		return command{}, errors.New("the agent has no command")
	}
	dir, err := checkWorkspace(workspace)
	if err != nil {
		return command{}, err
	}
	cmd := command{Dir: dir}
	for _, word := range program.Wrapper {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(word, "{workspace}", dir))
	}
	cmd.Args = slices.Concat(cmd.Args, program.Command, args)

	env := environment(program.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		cmd.Env = append(cmd.Env, name+"="+env[name])
	}
	if slices.ContainsFunc(slices.Concat(cmd.Args, cmd.Env), func(s string) bool { return strings.ContainsRune(s, 0) }) {
		return command{}, fmt.Errorf("cannot run %q: an argument or variable holds a NUL byte", cmd.Args[0])
	}
	cmd.Path, err = lookPath(cmd.Args[0], env["PATH"])
	if err != nil {
		return command{}, fmt.Errorf("cannot run %s: %w", cmd.Args[0], err)
	}
	if program.Sandbox == nil {
		return cmd, nil
	}
	plain := sandbox.Command{Path: cmd.Path, Dir: cmd.Dir, Args: cmd.Args, Env: cmd.Env}
	confined, err := program.Sandbox.Wrap(plain, cmd.Args[:len(cmd.Args)-len(args)]...)
	return command{
		Path:  confined.Path,
		Dir:   confined.Dir,
		Args:  confined.Args,
		Env:   confined.Env,
		masks: confined.Masks,
	}, err
}

func checkWorkspace(workspace string) (string, error) {
	info, err := os.Stat(workspace)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", events.ErrWorkspace.With("the workspace %q does not exist", workspace)
	case err != nil:
		return "", events.ErrWorkspace.With("the workspace cannot be used: %v", err)
	case !info.IsDir():
		return "", events.ErrWorkspace.With("the workspace %q is not a folder", workspace)
	}
	return filepath.Abs(workspace)
}

// lookPath finds a program on the agent's PATH. A relative path starts at the
// owner's folder, so that a file in a workspace never stands in for the agent.
func lookPath(name, path string) (string, error) {
	if filepath.Base(name) != name {
		found, err := exec.LookPath(name)
		if err != nil {
			return "", errors.Unwrap(err)
		}
		return filepath.Abs(found)
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return found, nil
		}
	}
	return "", exec.ErrNotFound
}
