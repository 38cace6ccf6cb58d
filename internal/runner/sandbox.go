package runner

import (
	"context"

	"github.com/belay/belay/internal/agents"
)

// checkSandbox refuses a turn whose agent's sandbox cannot be set up, before a person
// or a model is asked anything. An agent that is running has shown that it can be.
func (r *Runner) checkSandbox(ctx context.Context, order Start) error {
	policy := agents.SandboxOf(r.cfg.Driver)
	r.mu.Lock()
	running := r.agent != nil && r.agent.launch.Workspace == order.Workspace
	r.mu.Unlock()
	if policy == nil || running && r.cfg.Driver.Resident() {
		return nil
	}
	return policy.Check(ctx, order.Workspace)
}
