// Package sandbox confines a program with bubblewrap, on Linux.
//
// [Policy.Wrap] only rewrites a command, so whoever starts it decides its pipes and
// its keeper. The command passes through three programs before its own:
//
//	this program   adds what bubblewrap has no option for: see package stage
//	bwrap          makes the namespaces and the mounts: see view.go
//	this program   restores the signals and variables that were kept from bwrap
//
// A failure in any of them ends the command, so nothing ever runs half confined.
//
// The agent may have written anything in its writable folders before an earlier
// start. So nothing that is read from those, such as a symlink or a .git file,
// may widen what the next start gets.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents/sandbox/stage"
)

// Policy says what a sandbox lets through. It is plain data. Its paths are absolute,
// and those of Read, Write and Hide may instead begin with "{workspace}".
type Policy struct {
	// Read, Write and Hide are the operator's exceptions.
	Read, Write, Hide []string
	State             State
	// Cache stands in for the user's cache folder, whose contents programs outside would run.
	Cache string
	// Secrets are Belay's own files and folders, which no exception opens.
	Secrets []string
	// SecretFolders are more of those. One that is missing is made, so that what is put there later is hidden too.
	SecretFolders []string
	// Programs are those that Belay runs outside the sandbox, beside itself and what is on PATH.
	Programs []string
	// OwnGit marks Belay's own git commands, which manage a repository's worktrees and configuration.
	OwnGit bool
}

// State is what an agent keeps for itself, and shares with its use outside Belay.
type State struct {
	// Folders are writable. They are made if they are missing.
	Folders []string
	// Settings stay read-only there, since they name programs to run or stop the agent
	// from asking. A missing JSON or TOML file is made empty, or the agent could make it.
	Settings []string
	// Required are read-only files that the agent makes at its first start, and fails if it cannot.
	// A missing one is made empty.
	Required []string
}

// Reading returns a policy that can also read paths. It is nil if p is.
func (p *Policy) Reading(paths ...string) *Policy {
	if p == nil {
		return nil
	}
	wider := *p
	wider.Read = slices.Concat(p.Read, paths)
	return &wider
}

// Writing returns a policy that can also write to paths. It is nil if p is.
func (p *Policy) Writing(paths ...string) *Policy {
	if p == nil {
		return nil
	}
	wider := *p
	wider.Write = slices.Concat(p.Write, paths)
	return &wider
}

// ForGit returns the policy for Belay's own git commands, in repositories that agents with
// the given policies can write to. It is nil if there are none, or none can run here.
func ForGit(policies []*Policy) *Policy {
	if _, err := findBwrap(); err != nil || len(policies) == 0 {
		return nil
	}
	first := policies[0] // Belay's own files are the same in all
	git := &Policy{Secrets: first.Secrets, SecretFolders: first.SecretFolders, Programs: first.Programs, OwnGit: true}
	for _, p := range policies {
		git.Write = append(git.Write, fixed(p.Write)...)
		git.Hide = append(git.Hide, fixed(p.Hide)...)
	}
	return git
}

// fixed leaves out the paths that are relative to a workspace.
func fixed(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return strings.HasPrefix(path, Workspace) })
}

// Workspace, at the start of a path, stands for the session's folder.
const Workspace = "{workspace}"

// Command is a program with everything about it decided. Dir is its workspace.
type Command struct {
	Path, Dir string
	Args, Env []string
}

// Cmd returns the command, ready to start.
func (c Command) Cmd(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path)
	cmd.Args = c.Args
	cmd.Dir = c.Dir
	cmd.Env = c.Env
	return cmd
}

// Confined is a command that enters a sandbox.
type Confined struct {
	Command
	// Masks are the hidden files that could come into view while it runs. See [Watch].
	Masks []string
}

// Wrap returns the command that runs c in a new sandbox. More arguments may be
// appended to it. needs are words of c that may name files which it cannot do
// without. A failure is [events.ErrUnsupported], and says what to do.
func (p *Policy) Wrap(c Command, needs ...string) (Confined, error) {
	bwrap, err := findBwrap()
	if err != nil {
		return Confined{}, refusal(err)
	}
	self, err := os.Executable()
	if err != nil {
		return Confined{}, refusal(err)
	}
	v, err := p.view(c, []string{self, bwrap}, needs)
	if err != nil {
		return Confined{}, refusal(err)
	}
	// With no new session, the agent stays in its keeper's process group and keeps its terminal.
	args := []string{stage.Outer, bwrap, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent"}
	args = slices.Concat(args, v.arguments(), []string{"--cap-drop", "ALL"})
	if os.Geteuid() == 0 {
		// Root may change the kernel's settings with no capability at all.
		args = append(args, "--ro-bind", "/proc/sys", "/proc/sys")
		// Without this, root cannot make the sandbox that Codex has for its own commands.
		args = append(args, "--cap-add", "CAP_SETFCAP")
	}
	args = slices.Concat(args, []string{"--chdir", c.Dir, "--", self, stage.Inner, c.Path}, c.Args)
	wrapped := Command{Path: self, Dir: c.Dir, Args: args, Env: environment(c.Env, v.cache)}
	return Confined{Command: wrapped, Masks: v.masks}, nil
}

// Check sets up the sandbox for a workspace and runs nothing in it. It fails as [Policy.Wrap] does.
func (p *Policy) Check(ctx context.Context, workspace string) error {
	confined, err := p.Wrap(Command{Dir: workspace})
	if err != nil {
		return err
	}
	if err := confined.enter(ctx); err != nil {
		return cmp.Or(ctx.Err(), refusal(err))
	}
	return nil
}

// Shows reports whether a program in a workspace's sandbox could read a file that is open.
// It goes by where the file really is, whatever path led to it.
func (p *Policy) Shows(workspace string, file *os.File) bool {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
	if err != nil {
		return false
	}
	v, err := p.view(Command{Dir: workspace}, nil, nil)
	return err == nil && locate(path).plain() && v.at(path).shared()
}

// Available returns why this machine can have no sandbox, or nil.
func Available(ctx context.Context) error {
	if _, err := findBwrap(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "belay-sandbox")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	confined, err := new(Policy).Wrap(Command{Dir: locate(dir).real})
	if err != nil {
		return err
	}
	return confined.enter(ctx)
}

// enter runs a command that has no program.
func (c Confined) enter(ctx context.Context) error {
	output, err := c.Cmd(ctx).CombinedOutput()
	if err == nil {
		return nil
	}
	said := cmp.Or(events.Cut(strings.TrimRight(string(output), ".\n"), 500), err.Error())
	for _, sign := range []string{"namespace", "uid map", "not permitted"} {
		if strings.Contains(said, sign) {
			return errors.New(said + "; allow user namespaces for bwrap, as docs/sandbox.md shows")
		}
	}
	return errors.New(said)
}

func findBwrap() (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("it needs Linux; on this system, confine an agent with a wrapper and not with sandbox = true")
	}
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return "", errors.New("bwrap is not on Belay's PATH; install the package bubblewrap")
	}
	return path, nil
}

func refusal(cause error) error {
	return events.ErrUnsupported.With("the sandbox cannot be set up, so nothing was run: %v", cause)
}

// environment points a program at its own temporary folder and cache. The loader's variables
// are held back, or bwrap could load a library from the workspace before it has confined anything.
func environment(given []string, cache string) []string {
	own := map[string]string{"TMPDIR": "/tmp", "XDG_RUNTIME_DIR": "/run"}
	if cache != "" {
		own["XDG_CACHE_HOME"] = cache
		own["npm_config_cache"] = cache + "/npm"
	}
	var env []string
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	for _, variable := range given {
		switch name, _, _ := strings.Cut(variable, "="); {
		case strings.HasPrefix(name, "LD_"):
			env = append(env, stage.Held+variable)
		case own[name] == "":
			env = append(env, variable)
		}
	}
	slices.Sort(env)
	return env
}
