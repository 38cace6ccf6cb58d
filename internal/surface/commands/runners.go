package commands

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

// stopWithin is long enough for an owner to find that a runner is offline.
const stopWithin = 10 * time.Second

func (c *call) runners(ctx context.Context) (Result, error) {
	runners, err := c.Client.Runners(ctx)
	if err != nil || len(runners) == 0 {
		return Result{Reply: describe.NoRunners}, err
	}
	var lines []string
	for _, r := range runners {
		line := fmt.Sprintf("%s/%s: %s", r.User, r.Name, describe.RunnerState(r.Online, r.Seen, time.Now()))
		if len(r.Agents) > 0 {
			line += ", with " + describe.Brief(strings.Join(r.Agents, ", "), 120)
		}
		lines = append(lines, line)
	}
	return sayLines(lines)
}

// moveTo takes a new session to another runner, or with "none" to the pool's own machines.
// The agent and the folder that it would have inherited mean nothing there.
func moveTo(spec events.Spec, runner string) events.Spec {
	if runner == "none" {
		runner = ""
	}
	if runner != spec.Runner && !strings.HasSuffix(spec.Runner, "/"+runner) {
		spec.Agent = ""
		spec.Workspace = ""
	}
	spec.Runner = runner
	return spec
}

// runnerOf names a session's runner as a new session would ask for it. It always says whose.
func runnerOf(spec events.Spec) string {
	if spec.Runner == "" {
		return ""
	}
	user := spec.RunnerUser
	if i := strings.LastIndexByte(user, '#'); i >= 0 {
		user = user[:i]
	}
	return user + "/" + spec.Runner
}

// Stopped says what has come of a stop that an owner has accepted. An agent on
// a remote runner has stopped only once that runner says so.
func Stopped(ctx context.Context, s *client.Session, discard string) string {
	name := s.Summary().Runner
	if name == "" {
		return "Stopped."
	}
	unconfirmed := fmt.Sprintf("The stop is stored, and the runner %s has yet to confirm it.", name)
	ctx, cancel := context.WithTimeout(ctx, stopWithin)
	defer cancel()
	follower, err := s.Follow(ctx)
	if err != nil {
		return unconfirmed
	}
	defer follower.Close()
	for follower.State().Stopping != nil {
		if follower.State().Offline {
			return fmt.Sprintf("Not stopped yet: the runner %s is offline, so its agent may still be at work. "+
				"It is stopped when the runner is back. To go on without the turn: %s", name, discard)
		}
		if _, err := follower.Next(ctx); err != nil {
			return unconfirmed
		}
	}
	if follower.State().Lost {
		return fmt.Sprintf("The turn was lost before the runner %s confirmed the stop.", name)
	}
	return "Stopped."
}
