package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/sandbox"
	"github.com/belay/belay/internal/agents/sandbox/probe"
	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/surface/describe"
)

// sandboxChecks is empty for an agent with no sandbox.
func sandboxChecks(ctx context.Context, name string, driver agents.Driver, cfg *config.Config) []func() Finding {
	p := agents.SandboxOf(driver)
	if p == nil {
		return nil
	}
	check := "sandbox " + name
	checks := []func() Finding{func() Finding { return proveSandbox(ctx, check, p) }}
	if inside := secretsInWorkspaces(p, cfg); len(inside) > 0 {
		detail := fmt.Sprintf("Move %s out of the workspace. Saving such a file stops the agents that work there, "+
			"and git cannot read it.", strings.Join(inside, " and "))
		checks = append(checks, func() Finding { return Finding{Check: check, OK: true, Note: true, Detail: detail} })
	}
	return checks
}

func proveSandbox(ctx context.Context, check string, p *sandbox.Policy) Finding {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	proof, err := probe.Prove(ctx, p)
	if err != nil {
		return finding(check, "", err, "")
	}
	if len(proof.Breaches) > 0 {
		err := errors.New("it does not hold: a probe could " + strings.Join(proof.Breaches, ", "))
		return finding(check, "", err,
			"look at sandbox_read and sandbox_write, and see that bwrap on PATH is bubblewrap")
	}
	f := Finding{Check: check, OK: true}
	f.Detail = fmt.Sprintf("holds: a probe wrote in its workspace, and could not write outside it, open a hidden file (%s tried), "+
		"or reach a process or a socket outside", describe.Count(proof.Files, "file"))
	if proof.AbstractSockets {
		f.Note = true
		f.Detail += ", but for abstract sockets, such as X11's. Closing those takes Linux 6.12 with Landlock."
	}
	return f
}

// secretsInWorkspaces lists Belay's files that can only be masked.
func secretsInWorkspaces(p *sandbox.Policy, cfg *config.Config) (inside []string) {
	here, _ := os.Getwd() // without one, there is no default workspace
	roots := cfg.Owner.Workspaces
	if len(roots) == 0 {
		roots = []string{here}
	}
	within := func(dirs []string, file policy.Path) bool {
		return slices.ContainsFunc(workspace.Resolve(here, dirs), func(dir policy.Path) bool {
			return policy.Below(dir.Resolved, file.Resolved)
		})
	}
	for _, file := range workspace.Resolve(here, p.Secrets) {
		info, err := os.Stat(file.Resolved)
		if err == nil && !info.IsDir() && within(roots, file) && !within(p.SecretFolders, file) {
			inside = append(inside, file.Given)
		}
	}
	return inside
}
