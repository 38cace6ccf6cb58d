package actors_test

import (
	"context"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

type resumingScript struct{ rig.Script }

func (resumingScript) Resumes() {}

// caller is an agent inside the owner that makes one tool call, step by step as the model agent does.
type caller struct {
	owner   *actors.Owner
	session *client.Session
	// The test closes begin and finish. The agent closes announced, and sends on stored whether it may run the call.
	begin, announced, finish chan struct{}
	stored                   chan error
}

func newCaller(t *testing.T) *caller {
	c := &caller{
		begin: make(chan struct{}), announced: make(chan struct{}), finish: make(chan struct{}), stored: make(chan error, 1),
	}
	script := func(ctx context.Context, host agents.Host, _ string) error {
		tool := events.Tool{ID: "call", Name: "shell", Status: events.ToolRunning}
		select {
		case <-c.begin:
		case <-ctx.Done():
		}
		_ = host.Emit(events.ToolUpdated{Tool: tool})
		close(c.announced)
		c.stored <- host.Sync(ctx)
		select {
		case <-c.finish:
		case <-ctx.Done():
		}
		tool.Status = events.ToolCompleted
		return host.Emit(events.ToolUpdated{Tool: tool})
	}
	r := rig.New(t)
	c.owner = r.Owner(actors.Config{DefaultAgent: "a", Drivers: map[string]agents.Driver{"a": resumingScript{script}}})
	c.session = r.Session("s")
	submit(t, c.session, "turn", "go")
	harness.Until(t, c.session, "the turn", (*events.State).Running)
	return c
}

func TestAReloadIsRefusedForACallThatHasOnlyJustBegun(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	close(c.begin)
	harness.Must(t, harness.Receive(t, "the call to be stored", c.stored))
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if c.owner.AwaitUnpinned(brief) == nil {
		t.Fatal("the reload went ahead")
	}
	close(c.finish)
	if r := run(t, c.session, "turn", "go"); r.Outcome != events.Completed {
		t.Errorf("after the refusal, the turn ended as %+v", r)
	}
}

func TestNoCallBeginsOnceAReloadGoesAhead(t *testing.T) {
	t.Parallel()
	c, ctx := newCaller(t), harness.Context(t)
	harness.Must(t, c.owner.AwaitUnpinned(ctx))
	close(c.begin)
	harness.Receive(t, "the call to be announced", c.announced)
	// The actor has had its chance to read the frame by the time that it has answered this.
	_, err := c.session.Control(ctx, events.Command{Kind: events.KindOpen})
	harness.Must(t, err)
	harness.Must(t, c.owner.Suspend(ctx))
	if harness.Receive(t, "the call to be refused", c.stored) == nil {
		t.Error("the agent was let run its call")
	}
	state, err := c.session.State(ctx)
	harness.Must(t, err)
	if !state.Running() || len(state.Turn.Parts) != 0 {
		t.Errorf("the session is %s, with the turn %+v", state.Activity(), state.Turn)
	}
}
