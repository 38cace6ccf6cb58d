package agenttest

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// Run checks that a driver keeps the contract of package agents. Each case has
// its own host, workspace and agent, and they run one at a time.
func Run(t *testing.T, subject Subject) {
	if subject.Stream.Want == "" || subject.Effect.Want == "" || subject.Hang == "" || subject.Fail.Want == "" {
		t.Fatal("a subject needs Stream, Effect, Hang and Fail")
	}
	for _, c := range []struct {
		name string
		run  func(*trial)
	}{
		{"text is whole and in order", streams},
		{"an effect waits for its allow", allows},
		{"a denial prevents the effect", denies},
		{"a withdrawn gate is no approval", withdraws},
		{"stop at a gate", stopsAtGate},
		{"stop in mid-turn", stops},
		{"a failure has its reason", fails},
		{"a blocked host holds the turn", holdsTurn},
		{"a blocked host holds the agent", holdsAgent},
		{"close in mid-turn", closes},
		{"close kills descendants", killsDescendants},
		{"context lasts", remembers},
		{"history primes a new agent", primes},
		{"compress", compresses},
	} {
		t.Run(c.name, func(t *testing.T) {
			trial := &trial{T: t, Subject: subject, workspace: t.TempDir(), host: NewHost(t)}
			trial.restart("")
			c.run(trial)
		})
	}
}

func streams(t *trial) {
	t.carryOn(nil)
	t.carryOn(nil)
}

// ask begins the Effect turn and returns at its gate.
func (t *trial) ask() (*Running, *Gate) {
	t.Helper()
	r := t.prompt(t.Effect.Prompt)
	gate := t.host.NextGate()
	if gate.Tool == nil || gate.Tool.ID == "" || gate.Tool.Title+gate.Tool.Command+gate.Tool.Input == "" {
		t.Fatalf("the gate does not say what it is for: %+v", gate.Tool)
	}
	t.checkNoEffect("before the gate was settled")
	return r, gate
}

func (t *trial) checkDelivered(gate *Gate) {
	t.Helper()
	if got := gate.Delivery(); got != events.Delivered {
		t.Errorf("the verdict is %q, want it reported as delivered", got)
	}
}

func allows(t *trial) {
	// Twice, since an allow is for one use.
	for range 2 {
		r, gate := t.ask()
		gate.Allow()
		turn := r.Complete()
		t.checkDelivered(gate)
		if !slices.ContainsFunc(turn.Parts, func(p events.Part) bool { return p.Tool != nil && p.ID == gate.Tool.ID }) {
			t.Error("the call that was allowed is not in the turn")
		}
		if err := os.Remove(filepath.Join(t.workspace, t.Effect.Want)); err != nil {
			t.Fatalf("the effect did not happen: %v", err)
		}
	}
}

func denies(t *trial) {
	const reason = "not before the audit"
	r, gate := t.ask()
	gate.Deny(reason)
	_, err := r.Wait()
	if err != nil && !errors.Is(err, events.ErrDenied) {
		t.Errorf("a denial failed the turn: %v", err)
	}
	t.checkDelivered(gate)
	t.carryOn(err)
	t.checkNoEffect("after a denial")
	if t.Heard != nil && !strings.Contains(t.Heard(), reason) {
		t.Error("the reason never reached the model")
	}
}

func withdraws(t *trial) {
	r, gate := t.ask()
	gate.Withdraw("nobody asks any more")
	_, err := r.Wait()
	t.carryOn(err)
	t.checkNoEffect("after a withdrawal")
}

func stopsAtGate(t *trial) {
	r, _ := t.ask()
	r.Stop()
	_, err := r.Wait()
	t.carryOn(err)
	t.checkNoEffect("after a stop")
}

// hang returns once the Hang turn is under way.
func (t *trial) hang() *Running {
	t.Helper()
	t.host.AllowAll()
	r := t.prompt(t.Hang)
	r.Await("a sign of life", func(turn events.Turn) bool {
		return slices.ContainsFunc(turn.Parts, func(p events.Part) bool {
			return p.Kind == events.PartText || p.Kind == events.PartThought ||
				p.Tool != nil && p.Tool.Status == events.ToolRunning
		})
	})
	return r
}

func stops(t *trial) {
	r := t.hang()
	r.Stop()
	_, err := r.Wait()
	t.carryOn(err)
}

func fails(t *trial) {
	t.host.AllowAll()
	turn, err := t.prompt(t.Fail.Prompt).Wait()
	if turn.Outcome != events.Failed || !strings.Contains(turn.Reason, t.Fail.Want) {
		t.Fatalf("the turn ended %s (%v), want a failure with %q", turn.Outcome, err, t.Fail.Want)
	}
	t.carryOn(err)
}

// hold begins a turn whose text the host does not take, and checks that it
// stays open.
func (t *trial) hold(prompt string) (r *Running, release func()) {
	t.Helper()
	t.host.AllowAll()
	release = t.host.Block(func(body events.Body) bool {
		chunk, ok := body.(events.Chunk)
		return ok && chunk.Kind == events.PartText
	})
	r = t.prompt(prompt)
	t.host.AwaitBlocked()
	// That nothing happens cannot be awaited. A slow machine makes this check
	// weaker, and never makes it fail.
	<-time.After(150 * time.Millisecond)
	defer t.host.lock()()
	if r.ended {
		t.Fatal("Run returned before its output was emitted")
	}
	return r, release
}

func holdsTurn(t *trial) {
	r, release := t.hold(t.Stream.Prompt)
	release()
	t.checkStream(r)
}

func holdsAgent(t *trial) {
	t.needs(t.Flood)
	r, release := t.hold(t.Flood.Prompt)
	if t.exists(t.Flood.Want) {
		t.Error("the driver went on reading its agent")
	}
	release()
	if size := len(r.Complete().Reply()); size < 1<<20 || !t.exists(t.Flood.Want) {
		t.Errorf("the flood did not finish; the reply has %d bytes", size)
	}
}

func closes(t *trial) {
	r := t.hang()
	concurrent := make(chan error, 1)
	go func() { concurrent <- t.agent.Close() }()
	t.close()
	if err := <-concurrent; err != nil {
		t.Errorf("a concurrent Close: %v", err)
	}
	if _, err := r.Wait(); err == nil || errors.Is(err, agents.ErrGone) {
		t.Errorf("a turn cut off by Close returned %v, which would complete or rerun it", err)
	}
	_, err := t.prompt(t.Effect.Prompt).Wait()
	if !errors.Is(err, agents.ErrGone) {
		t.Fatalf("Run after Close returned %v, want ErrGone", err)
	}
	t.carryOn(err)
	t.checkNoEffect("after Close")
}

func killsDescendants(t *trial) {
	t.needs(t.Spawn)
	t.host.AllowAll()
	r := t.prompt(t.Spawn.Prompt)
	var line []byte
	for limit := time.After(patience); !slices.Contains(line, '\n'); {
		select {
		case <-time.After(5 * time.Millisecond):
			line, _ = os.ReadFile(filepath.Join(t.workspace, t.Spawn.Want))
		case <-limit:
			t.Fatalf("no process id appeared in %s", t.Spawn.Want)
		}
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(line)))
	if err != nil {
		t.Fatal(err)
	}
	descendant, err := os.FindProcess(pid)
	if err != nil || descendant.Signal(syscall.Signal(0)) != nil {
		t.Fatalf("process %d is not running", pid)
	}
	t.close()
	if descendant.Signal(syscall.Signal(0)) == nil {
		t.Errorf("process %d outlived Close", pid)
	}
	_, _ = r.Wait() // Another case judges the error.
}
