package access

import (
	"errors"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// refused checks that a prompt is refused, and told why.
func (w *world) refused(s *client.Session, why string) {
	w.t.Helper()
	if r := w.run(s, "hello"); r.Outcome != events.Refused || !strings.Contains(r.Reason, why) {
		w.t.Errorf("the prompt ended with %+v; want %q", r, why)
	}
}

func TestAPoolCanBeLimitedToSomeUsers(t *testing.T) {
	w := newWorldWith(t, events.Approver, actors.Config{Users: []string{"kim", "route:ci"}})
	lee := w.add("lee", events.Approver)
	route := func(name string) *client.Client {
		return w.Client.As(events.Principal{User: name, Role: events.Driver})
	}
	for _, c := range []*client.Client{w.Client, route("route:ci")} {
		w.must(w.run(w.open(c, ""), "hello").Err())
	}
	w.refused(w.open(lee, "mine"), "lee is not among them (owner.users)")
	w.refused(w.open(route("schedule:nightly"), ""), "schedule:nightly is not among them")

	// Its chat still hears of that.
	messenger, err := route("schedule:nightly").Open(w.ctx, events.Spec{Key: "refusals", OwnFolder: true})
	w.must(err)
	w.control(messenger, events.Command{Kind: events.KindAnnounce, Prompt: &events.Prompt{Text: "refused"}})
	w.refused(messenger, "schedule:nightly is not among them")

	kims := w.open(w.kim, "shared")
	w.must(w.run(kims, "hello").Err())
	w.configure(kims, events.Change{Share: []string{"lee"}})
	lees := w.open(lee, "shared")
	w.refused(lees, "lee is not among them")
	for _, c := range []events.Command{
		{Kind: events.KindSteer, Prompt: &events.Prompt{Text: "hello"}},
		{Kind: events.KindRetry},
		{Kind: events.KindFork, Target: client.NewID()},
		{Kind: events.KindUndo, Count: 1, Files: true},
		{Kind: events.KindCommit},
		{Kind: events.KindMerge},
		{Kind: events.KindConfigure, Change: &events.Change{Agent: "fake"}},
		{Kind: events.KindConfigure, Change: &events.Change{Workspace: w.Workspace}},
		{Kind: events.KindConfigure, Change: &events.Change{Options: map[string]string{"model": "large"}}},
		{Kind: events.KindConfigure, Change: &events.Change{MCP: &[]events.MCPRef{{Name: "docs", Transport: "http"}}}},
	} {
		if _, err := lees.Control(w.ctx, c); !errors.Is(err, events.ErrForbidden) || !strings.Contains(err.Error(), "owner.users") {
			t.Errorf("%s gave %v", c.Kind, err)
		}
	}
	w.submit(kims, "asks", "[ask] ls")
	w.allow(lees, "")

	if rights := w.rights(lees); rights.NoPrompts == "" || rights.NoFileChanges == "" || w.rights(kims).NoPrompts != "" {
		t.Errorf("lee's rights are %+v", rights)
	}
	for user, want := range map[string]string{"kim": `{"agents":["fake"]}`, "lee": `{"agents":[],"refusal":"the pool default is limited`} {
		if _, got := w.get(user, "/v1/agents"); !strings.HasPrefix(got, want) {
			t.Errorf("%s is offered %s", user, got)
		}
	}
}

func TestANewLimitRefusesWhatWasQueued(t *testing.T) {
	t.Parallel()
	w := &world{Rig: rig.New(t), t: t, ctx: harness.Context(t)}
	first := w.Owner(actors.Config{})
	s := w.open(w.add("kim", events.Driver), "work")
	w.submit(s, "running", "[ask] ls")
	w.submit(s, "queued", "hello")
	harness.Until(t, s, "a queue behind a gate", func(s *events.State) bool { return len(s.Gates) == 1 && len(s.Queue) == 1 })
	first.Kill()
	w.Owner(actors.Config{Users: []string{"admin"}})
	harness.Until(t, s, "the queue to empty", func(s *events.State) bool { return len(s.Queue) == 0 })
	if r, err := s.Receipt(w.ctx, "queued"); err != nil || r.Outcome != events.Refused || r.Code != events.ErrForbidden.Code {
		t.Errorf("it ended with %+v: %v", r, err)
	}
}

func TestAnyAgentCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	b.Run("run", "-s", "old", "--agent", "shell", "--yes", "echo hello").Want(0, "hello")
	b.Run("run", "-s", "other", "hello").Want(0)
	reload := func(toml string) {
		b.Configure(toml)
		b.Run("reload").Want(0)
	}
	const shellOff = "[agents.shell]\ndisabled = true\n"
	reload(shellOff)
	const why = "the agent shell is turned off"
	b.Run("run", "-s", "new", "--agent", "shell", "echo hello").Want(1, why, "this pool has fake")
	b.Run("run", "-s", "old", "echo hello").Want(1, why)
	b.Run("fork", "old").Want(1, why)
	b.Run("agent", "other", "shell").Want(1, why)
	b.Run("agent", "old", "fake").Want(0)
	b.Run("run", "-s", "old", "hello").Want(0, "echo: ")

	// With none left, it still starts and serves.
	reload("disabled = true\n" + shellOff) // the first line is in the table of the agent fake
	b.Crash()
	b.Run("run", "hello").Want(1, "turned off", "this pool has none")
	b.Run("replay", "other").Want(0, "echo: hello")
}
