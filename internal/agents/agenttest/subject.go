package agenttest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

// Subject is a driver, and the prompts that provoke each behaviour from its
// agent. Any prompt may ask permission; the suite allows it unless the gate is
// what is being tested. File names are relative to a fresh workspace.
type Subject struct {
	Driver agents.Driver

	// Stream replies with exactly Want, best in several pieces.
	Stream Probe
	// Effect asks one permission and, if allowed, creates the file Want.
	Effect Probe
	// Hang says or does something and then runs until it is stopped.
	Hang string
	// Fail fails the turn, with Want in the reason.
	Fail Probe

	// The rest are optional, and a case that needs one is skipped without it.

	// Flood replies with megabytes, more than pipes and buffers hold, and then
	// creates the file Want.
	Flood Probe
	// Spawn starts a process, best in a new session, which writes its id and a
	// newline to the file Want. The process and the turn then run until stopped.
	Spawn Probe
	// Recall has Want in its reply if, and only if, the agent has the Stream
	// exchange in its context.
	Recall Probe
	// Resumes says that a handle brings back the agent's own session, unprimed.
	Resumes bool
	// Compresses says that a compress turn works. Otherwise it is unsupported.
	Compresses bool
	// Heard returns all that the agent's model has been sent. A denial's reason
	// must be in it by the end of the following turn.
	Heard func() string
}

// Probe is a prompt and what to expect of it.
type Probe struct{ Prompt, Want string }

// trial is one case's session.
type trial struct {
	*testing.T
	Subject
	host      *Host
	workspace string
	agent     agents.Agent
}

// restart closes the agent, if any, and starts another.
func (t *trial) restart(handle string) {
	t.Helper()
	if t.agent != nil {
		t.close()
	}
	t.agent = t.host.Start(t.Driver, agents.Launch{Workspace: t.workspace, Handle: handle})
}

func (t *trial) close() {
	t.Helper()
	closed := make(chan error, 1)
	go func() { closed <- t.agent.Close() }()
	select {
	case err := <-closed:
		if err != nil {
			t.Fatalf("Close: %v", err)
		}
	case <-time.After(patience):
		t.Fatal("Close did not return")
	}
}

func (t *trial) prompt(text string) *Running {
	t.Helper()
	return t.host.Prompt(t.agent, text)
}

// carryOn does what the actor does after a turn that returned err, and checks
// that the next turn gets its own reply and nothing of the last one's.
func (t *trial) carryOn(err error) {
	t.Helper()
	if err != nil && !errors.Is(err, events.ErrDenied) && !errors.Is(err, events.ErrUnsupported) {
		t.restart(t.host.Handle())
	}
	t.host.AllowAll()
	t.checkStream(t.prompt(t.Stream.Prompt))
}

func (t *trial) checkStream(r *Running) {
	t.Helper()
	if got := r.Complete().Reply(); got != t.Stream.Want {
		t.Fatalf("the reply is %.200q (%d bytes), want %.200q (%d bytes)",
			got, len(got), t.Stream.Want, len(t.Stream.Want))
	}
}

func (t *trial) exists(name string) bool {
	_, err := os.Stat(filepath.Join(t.workspace, name))
	return err == nil
}

func (t *trial) checkNoEffect(when string) {
	t.Helper()
	if t.exists(t.Effect.Want) {
		t.Fatalf("the effect happened %s", when)
	}
}

func (t *trial) needs(probe Probe) {
	if probe.Prompt == "" {
		t.Skip("the subject does not declare this behaviour")
	}
}
