package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/proc"
	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/runner/workspace"
)

const (
	setupTimeout = 30 * time.Minute
	// setupCall is the id of the tool call that shows the operator's command at work.
	setupCall = "belay-setup"
)

// prepareWorktree does what a new worktree still lacks. It is part of a turn, so that
// people can see it and stop it, and it comes before the turn's first tree.
func (r *Runner) prepareWorktree(ctx context.Context, order Start) {
	w := order.Worktree
	if w == nil {
		return
	}
	if w.Unnamed {
		branch, err := order.Files.Git.NameBranch(ctx, *w, order.Title)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			r.emitOwn(events.Notice{
				Code: "worktree_branch",
				Text: fmt.Sprintf("The branch could not be named: %v.", err),
			})
		}
		r.emitOwn(events.BranchNamed{Branch: cmp.Or(branch, w.Branch)})
	}
	if len(order.Files.Setup) == 0 || !workspace.NeedsSetup(*w) {
		return
	}

	// The command is left out, since the session's readers may not read the configuration.
	call := events.Tool{
		ID:     setupCall,
		Name:   "owner.setup",
		Title:  "owner.setup",
		Kind:   "other",
		Status: events.ToolRunning,
	}
	r.emitOwn(events.ToolUpdated{Tool: call})
	output, err := runSetup(ctx, order.Files.Setup, *w, agents.SandboxOf(r.cfg.Driver))
	if ctx.Err() != nil {
		return // the next turn runs it again
	}
	call.Output = output
	call.Status = events.ToolCompleted
	if err = cmp.Or(err, workspace.FinishSetup(*w)); err != nil {
		call.Status = events.ToolFailed
	}
	r.emitOwn(events.ToolUpdated{Tool: call})
	if err != nil {
		text := fmt.Sprintf("owner.setup failed in the new worktree, and the session goes on without it: %v\n%s",
			err, output)
		r.emitOwn(events.Notice{Code: "worktree_setup", Text: strings.TrimSpace(text)})
	}
}

// runSetup runs a command with an agent's environment and in its sandbox, if it has one,
// and returns the end of its output. Nothing that it starts outlives it.
func runSetup(ctx context.Context, command []string, w events.Worktree, box *sandbox.Policy) (output string, _ error) {
	env := map[string]string{"BELAY_REPO": w.Repo}
	p, err := proc.StartCombined(agents.Program{Command: command, Env: env, Sandbox: box}, w.Path)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, setupTimeout, fmt.Errorf("it took more than %s", setupTimeout))
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = p.Kill() })()
	var last tail
	_ = p.Stdin.Close() // it may have exited already
	_, _ = io.Copy(&last, p.Stdout)
	output = strings.ToValidUTF8(strings.TrimSpace(string(last)), "")
	<-p.Done()
	if err := errors.Join(p.Err(), p.Kill()); err != nil {
		return output, cmp.Or(context.Cause(ctx), err)
	}
	return output, nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(len(*t)-2<<10, 0):]
	return len(data), nil
}
