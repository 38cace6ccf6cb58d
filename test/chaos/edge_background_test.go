package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

// Each prompt leaves a job running. The sender lets that end, and the agent then
// speaks or asks by itself, in a turn of its own.
func init() {
	Join(Edge{Name: "background", Lanes: 4, Unreleased: true, HostsOnly: true, Script: leaveJob, Start: startBackground})
}

func leaveJob(in *Input, rng *rand.Rand) {
	in.reply = "started"
	if rng.IntN(3) == 0 {
		in.Text = fmt.Sprintf("[job %s] [ask] %[1]s", in.Tag)
		in.later = "allowed"
	} else {
		in.Text = fmt.Sprintf("[job %s] [slow 6 80] %[1]s", in.Tag)
		in.later = fakeagent.Chunks(6)
	}
}

func startBackground(r *Run) Sender {
	folder := r.T.TempDir()
	var sessions []*client.Session
	for lane := range 4 * r.plan.lanes {
		spec := events.Spec{Name: fmt.Sprint("background-", lane), Agent: announcingAgent, Workspace: folder}
		s, err := r.open(harness.Context(r.T), spec)
		harness.Must(r.T, err)
		sessions = append(sessions, s)
		r.Go(func(ctx context.Context) { r.approve(ctx, s, events.Operator) })
	}
	return func(ctx context.Context, in Input) error {
		s, sent := sessions[in.Lane], time.Now()
		receipt, err := r.prompt(ctx, s, in)
		if err != nil || receipt.Outcome != events.Completed {
			return err
		}
		defer r.laterEnded(in)
		pause(ctx, 300*time.Millisecond) // for faults to find the job running
		if err := os.WriteFile(filepath.Join(folder, in.Tag), nil, 0o600); err != nil {
			return err
		}
		return Retry(ctx, func() error { return r.jobIsOver(ctx, s, receipt.Generation, sent) })
	}
}

// jobIsOver is nil once the agent has had its own turn, or has died without one.
func (r *Run) jobIsOver(ctx context.Context, s *client.Session, generation uint64, sent time.Time) error {
	state, err := s.State(ctx)
	switch {
	case err != nil:
		return err
	case state.Generation < generation || state.Turn != nil || len(state.Background) > 0:
		return errors.New("the agent is still at work")
	case state.Generation > generation:
		return nil
	}
	r.said.mu.Lock()
	defer r.said.mu.Unlock()
	if slices.ContainsFunc(r.said.runnersLost[s.ID()], func(p period) bool { return p.to.After(sent) }) {
		return nil
	}
	return fmt.Errorf("the agent of session %s has had no turn of its own after turn %d", s.ID(), generation)
}
