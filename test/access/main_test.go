// Package access holds Belay to this: a right that is taken away is gone, a
// reused name inherits nothing, and a deleted session stays deleted.
package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/internal/index/indextest"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// world is a store, an owner, a web edge, and a user kim.
type world struct {
	*rig.Rig
	t   *testing.T
	ctx context.Context
	web *webtest.Edge
	kim *client.Client
}

func newWorld(t *testing.T, role events.Role) *world { return newWorldWith(t, role, actors.Config{}) }

func newWorldWith(t *testing.T, role events.Role, cfg actors.Config) *world {
	t.Parallel()
	w := &world{Rig: rig.New(t), t: t, ctx: harness.Context(t)}
	w.Owner(cfg)
	indextest.Start(t, w.Connect(), "")
	w.web = webtest.Start(t, w.Client, web.Start)
	w.kim = w.add("kim", role)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	harness.Must(w.t, err)
}

// want fails the test unless err is that kind of error.
func (w *world) want(kind, err error) {
	w.t.Helper()
	if !errors.Is(err, kind) {
		w.t.Errorf("got the error %v, want %q", err, kind)
	}
}

func (w *world) add(name string, role events.Role) *client.Client {
	w.t.Helper()
	w.must(w.Client.AddUser(w.ctx, events.User{Name: name, Role: role}))
	c, err := w.Client.AsUser(w.ctx, name)
	w.must(err)
	return c
}

// removeAndCrash is RemoveUser, by a process that dies just after the directory has it.
func (w *world) removeAndCrash(name string) {
	w.t.Helper()
	remove := func(events.User) (events.User, error) { return events.User{}, nil }
	w.must(directory.New(w.Store).Change(w.ctx, w.Client.Principal(), name, remove))
}

func (w *world) open(c *client.Client, name string) *client.Session {
	w.t.Helper()
	s, err := c.Open(w.ctx, events.Spec{Name: name})
	w.must(err)
	return s
}

func (w *world) configure(s *client.Session, change events.Change) {
	w.t.Helper()
	_, err := s.Configure(w.ctx, change)
	w.must(err)
}

func (w *world) control(s *client.Session, c events.Command) {
	w.t.Helper()
	_, err := s.Control(w.ctx, c)
	w.must(err)
}

func (w *world) submit(s *client.Session, id, text string) {
	w.t.Helper()
	_, err := s.Submit(w.ctx, client.Input{ID: id, Text: text})
	w.must(err)
}

func (w *world) run(s *client.Session, text string) events.Receipt {
	w.t.Helper()
	r, err := s.Run(w.ctx, client.Input{Text: text})
	w.must(err)
	return r
}

// allow waits for a gate, and allows it.
func (w *world) allow(s *client.Session, grant events.Scope) {
	w.t.Helper()
	gate := harness.Gates(w.t, s, 1)[0]
	_, err := s.Answer(w.ctx, events.Answer{Gate: gate.ID, Verdict: events.Allow, Grant: grant})
	w.must(err)
}

// atRest waits until the bindings of a kind have been given all that a session has logged.
func (w *world) atRest(kind string) {
	w.t.Helper()
	harness.Eventually(w.t, "the outbox to empty", func() bool {
		// An owner marks before it trims the inbox.
		backlog, err := w.Store.Backlog(w.ctx, "")
		w.must(err)
		marked, err := w.Store.Marked(w.ctx, kind)
		w.must(err)
		return len(backlog)+len(marked) == 0
	})
}

// background runs something until the test ends.
func (w *world) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		w.must(<-done)
	})
	w.t.Cleanup(stop)
	return stop
}

// belay prepares a command that reaches the store over NATS.
func (w *world) belay(args ...string) *exec.Cmd {
	dir := w.t.TempDir()
	config := filepath.Join(dir, "belay.toml")
	url := strings.Replace(w.Server.URL, "://", "://"+w.Server.Token+"@", 1)
	w.must(os.WriteFile(config, fmt.Appendf(nil, "[nats]\nurl = %q\n", url), 0o600))
	cmd := exec.Command(harness.Program(w.t, "./cmd/belay"), append(args, "--config", config)...)
	cmd.Env = []string{"HOME=" + dir}
	cmd.Dir = w.Workspace
	return cmd
}

// phone is an account on Slack, and its direct messages.
type phone struct {
	*fakeslack.Server
	t       *testing.T
	account string
	place   chat.Place
	// restart replaces the edge with one that remembers nothing.
	restart func()
}

// slack starts a chat edge, and returns an account that is no user's yet.
func (w *world) slack(options chat.Options) phone {
	slack := fakeslack.Start(w.t)
	options.Log = slog.New(slog.NewTextHandler(w.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	edge := func(ctx context.Context) error { return chat.Run(ctx, w.Client, slack.Platform(), options) }
	stop := w.background(edge)
	restart := func() {
		stop()
		stop = w.background(edge)
	}
	harness.Eventually(w.t, "the edge to connect", func() bool { return slack.Connections() > 0 })
	account := slack.NewAccount("kim")
	return phone{slack, w.t, account, slack.DirectWith(account), restart}
}

func (p phone) say(text string) { p.Say(p.account, p.place, chattest.Said{Text: text}) }

func (p phone) count(text string) int {
	return len(slices.DeleteFunc(p.Shown(p.place), func(m chattest.Shown) bool { return !strings.Contains(m.Text, text) }))
}

func (p phone) see(text string) {
	p.t.Helper()
	defer func() {
		if p.count(text) == 0 {
			p.t.Logf("the chat shows %+v", p.Shown(p.place))
		}
	}()
	harness.Eventually(p.t, "a message with "+text, func() bool { return p.count(text) > 0 })
}

func (p phone) wantCount(n int, text string) {
	p.t.Helper()
	if got := p.count(text); got != n {
		p.t.Errorf("%d messages have %q, want %d: %+v", got, text, n, p.Shown(p.place))
	}
}
