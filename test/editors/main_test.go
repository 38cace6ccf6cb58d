package editors

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/acp"
	"github.com/belay/belay/internal/surface/commands"
	"github.com/belay/belay/internal/transport/connect"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	agentText = "agent_message_chunk"
	userText  = "user_message_chunk"
	cardKind  = "session/request_permission"
)

var modern = Object{"elicitation": Object{"form": Object{}}, "session": Object{"notices": Object{}}}

// user drives an editor, and fails the test if it does not get what it waits for.
type user struct {
	*Editor
	t   *testing.T
	cwd string
	id  string // of the session that was opened last
}

// setup is how an edge in the test's own process is started. The zero value is
// the operator, in an editor that advertises nothing.
type setup struct {
	acp.Config
	can      Object
	as       events.Principal
	link     *link
	patience time.Duration
}

func serve(t *testing.T, r *rig.Rig, s setup) (io.ReadCloser, io.WriteCloser) {
	t.Helper()
	url := r.Server.URL
	if s.link != nil {
		url = s.link.url
	}
	nc, err := nats.Connect(url, append(connect.Options("editor"), nats.Token(r.Server.Token))...)
	harness.Must(t, err)
	t.Cleanup(nc.Close)
	if s.patience == 0 {
		s.patience = harness.Patience
	}
	c, err := client.New(nc, client.Options{Via: "acp", Patience: s.patience})
	harness.Must(t, err)
	t.Cleanup(c.Close)
	if s.as.Via = "acp"; s.as.User != "" {
		c = c.As(s.as)
	}
	s.Connect = func(context.Context) (*client.Client, *commands.Registry, error) {
		registry, err := commands.New(config.Commands{})
		return c, registry, err
	}
	stdin, out := io.Pipe()
	in, stdout := io.Pipe()
	done := make(chan error)
	go func() { done <- acp.Serve(t.Context(), stdin, stdout, s.Config) }()
	t.Cleanup(func() { harness.Must(t, <-done) })
	return in, out
}

func start(t *testing.T, r *rig.Rig, s setup) *user {
	t.Helper()
	in, out := serve(t, r, s)
	return (&user{Editor: Connect(t, in, out), t: t, cwd: r.Workspace}).initialize(s.can)
}

// begin is an editor with a new session.
func begin(t *testing.T, s setup) (*rig.Rig, *user, *client.Session) {
	t.Helper()
	t.Parallel()
	r := rig.Up(t)
	u := start(t, r, s)
	return r, u, u.create(r.Client)
}

func (u *user) initialize(can Object) *user {
	u.t.Helper()
	u.ok("initialize", Object{"protocolVersion": 1, "clientCapabilities": can})
	return u
}

func (u *user) create(c *client.Client, servers ...Object) *client.Session {
	u.t.Helper()
	u.id = u.ok("session/new", Object{"cwd": u.cwd, "mcpServers": append([]Object{}, servers...)}).Str("result.sessionId")
	s, err := c.Session(u.t.Context(), u.id)
	harness.Must(u.t, err)
	return s
}

func (u *user) open(method, id string) Frame {
	u.t.Helper()
	u.id = id
	return u.ok("session/"+method, Object{"sessionId": id, "cwd": u.cwd, "mcpServers": []Object{}})
}

func (u *user) await(from int, what string, match func(Frame) bool) Frame {
	u.t.Helper()
	f, err := u.Await(harness.Context(u.t), from, match)
	if err != nil {
		frames := u.Frames()
		for _, f := range frames[max(len(frames)-20, 0):] {
			u.t.Logf("%d: %.400s", f.N, f.Raw)
		}
		u.t.Fatalf("waiting for %s: %v", what, err)
	}
	return f
}

// see waits for a message of a kind whose JSON holds each text.
func (u *user) see(from int, kind string, texts ...string) Frame {
	u.t.Helper()
	return u.await(from, kind+" with "+strings.Join(texts, ", "), func(f Frame) bool {
		return f.Kind() == kind && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(f.Raw, text) })
	})
}

func (u *user) now() int { return len(u.Frames()) }

func (u *user) response(id string) Frame {
	u.t.Helper()
	return u.await(0, "the response to "+id, Answers(id))
}

func (u *user) ok(method string, params Object) Frame {
	u.t.Helper()
	f := u.response(u.Request(method, params))
	if f.Get("error").Exists() {
		u.t.Fatalf("%s: %s", method, f.Raw)
	}
	return f
}

func (u *user) refused(id string, code int64, texts ...string) Frame {
	u.t.Helper()
	f := u.response(id)
	if f.Get("error.code").Int() != code || strings.Contains(f.Str("error.message"), "\n") {
		u.t.Fatalf("want a one-line error %d; got %s", code, f.Raw)
	}
	has(u.t, f.Raw, texts...)
	return f
}

func (u *user) send(text string) string { return u.Request("session/prompt", Prompt(u.id, "", text)) }

func (u *user) cancel() { u.Notify("session/cancel", Object{"sessionId": u.id}) }

func (u *user) ends(id, reason string) Frame {
	u.t.Helper()
	f := u.response(id)
	if f.Str("result.stopReason") != reason {
		u.t.Fatalf("want %s; got %s", reason, f.Raw)
	}
	return f
}

// say prompts, and returns every message of the agent's kind until the response.
func (u *user) say(text string) (reply string) {
	u.t.Helper()
	from := u.now()
	end := u.ends(u.send(text), "end_turn")
	for _, f := range u.Frames()[from:end.N] {
		if f.Kind() == agentText {
			reply += f.Str("params.update.content.text")
		}
	}
	return reply
}

func (u *user) count(kind string) (n int) {
	for _, f := range u.Frames() {
		if f.Kind() == kind {
			n++
		}
	}
	return n
}

// heard is the texts that the agent was prompted with.
func heard(t *testing.T, r *rig.Rig) []string {
	t.Helper()
	entries, err := fakeagent.ReadJournal(r.Journal)
	harness.Must(t, err)
	return fakeagent.Prompts(entries)
}

func submit(t *testing.T, s *client.Session, text string) string {
	t.Helper()
	r, err := s.Submit(harness.Context(t), client.Input{Text: text})
	harness.Must(t, err)
	return r.InputID
}

func wait(t *testing.T, s *client.Session, input string) events.Receipt {
	t.Helper()
	r, err := s.Wait(harness.Context(t), input)
	harness.Must(t, err)
	return r
}

func state(t *testing.T, s *client.Session) *events.State {
	t.Helper()
	now, err := s.State(harness.Context(t))
	harness.Must(t, err)
	return now
}

func queued(t *testing.T, s *client.Session, n int) {
	t.Helper()
	harness.Until(t, s, "the queue's length", func(now *events.State) bool { return len(now.Queue) == n })
}

func answer(t *testing.T, s *client.Session, verdict events.Verdict) {
	t.Helper()
	_, err := s.Answer(harness.Context(t), events.Answer{Gate: harness.Gates(t, s, 1)[0].ID, Verdict: verdict})
	harness.Must(t, err)
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%.3000s", diff)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in %.3000s", part, text)
		}
	}
}
