package chattest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/server/embedded"
	"github.com/belay/belay/streams"
)

// patience bounds every wait. It is long, because tests share a loaded machine.
const patience = 2 * time.Minute

// world is one test's Belay and service. Its first user is kim, an approver.
type world struct {
	Service
	t      *testing.T
	ctx    context.Context
	client *client.Client
	agent  *agent
	traits chat.Traits
	kim    string
	dm     chat.Place // kim's
	stop   func()     // the first copy of the edge
}

func newWorld(t *testing.T, service Service) *world {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	w := &world{Service: service, t: t, ctx: ctx, agent: &agent{}, traits: service.Platform().Traits()}
	server, err := embedded.Start(t.TempDir(), 0, slog.New(slog.DiscardHandler))
	w.must(err)
	t.Cleanup(server.Close)
	nc, err := server.Connect("chattest")
	w.must(err)
	t.Cleanup(nc.Close)
	store, err := streams.New(nc, patience)
	w.must(err)
	t.Cleanup(store.Close)
	w.must(store.Provision(ctx, 1))
	w.client, err = client.New(nc, client.Options{Patience: patience, Log: w.log()})
	w.must(err)
	t.Cleanup(w.client.Close)

	cfg := actors.Config{Solo: true, DefaultAgent: "scripted", Drivers: map[string]agents.Driver{"scripted": w.agent}, Log: w.log()}
	cfg.Roots.Default = t.TempDir()
	owner, err := actors.Start(store, cfg)
	w.must(err)
	t.Cleanup(owner.Kill)

	t.Cleanup(func() {
		for _, v := range service.Violations() {
			t.Error("the service saw:", v)
		}
	})
	w.kim = w.user("kim", events.Approver)
	w.dm, w.stop = w.DirectWith(w.kim), w.edge()
	// What is sent before the first copy has ever listened may be lost.
	w.eventually("the edge to listen", w.listening(), func() string { return "it never answered" })
	return w
}

// listening has strangers write until one is answered.
func (w *world) listening() func() bool {
	var places []chat.Place
	var last time.Time
	return func() bool {
		if time.Since(last) > 300*time.Millisecond*time.Duration(len(places)) {
			account := w.NewAccount(fmt.Sprint("probe", len(places)))
			places, last = append(places, w.DirectWith(account)), time.Now()
			w.Say(account, w.DirectWith(account), Said{Text: "hello"})
		}
		return slices.ContainsFunc(places, func(p chat.Place) bool { return len(w.Shown(p)) > 0 })
	}
}

func (w *world) log() *slog.Logger {
	return slog.New(slog.NewTextHandler(w.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// edge starts a copy of the edge.
func (w *world) edge() (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.ctx))
	platform, done := w.Platform(), make(chan error, 1)
	go func() {
		done <- chat.Run(ctx, w.client, platform, chat.Options{NotifyAfter: 200 * time.Millisecond, LongReply: 8, Log: w.log()})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.t.Error("the edge failed:", err)
		}
	})
	w.t.Cleanup(stop)
	return stop
}

func (w *world) user(name string, role events.Role) (account string) {
	account = w.NewAccount(name)
	w.must(w.client.AddUser(w.ctx, events.User{Name: name, Role: role, Accounts: map[string]string{w.traits.Name: account}}))
	return account
}

func (w *world) eventually(what string, holds func() bool, instead func() string) {
	w.t.Helper()
	deadline := time.After(patience)
	for wait := time.Millisecond; !holds(); wait = min(2*wait, 50*time.Millisecond) {
		select {
		case <-time.After(wait):
		case <-deadline:
			w.t.Fatalf("gave up waiting for %s; %s", what, instead())
		}
	}
}

// until waits for the messages in a place to meet a condition.
func (w *world) until(p chat.Place, what string, holds func([]Shown) bool) (shown []Shown) {
	w.t.Helper()
	w.eventually(what, func() bool { shown = w.Shown(p); return holds(shown) }, func() string { return fmt.Sprintf("%v shows:\n%.4000s", p, transcript(shown)) })
	return shown
}

// see waits for a message that has every text, and returns the last one.
func (w *world) see(p chat.Place, texts ...string) (found Shown) {
	w.t.Helper()
	w.until(p, fmt.Sprintf("a message with %q", texts), func(shown []Shown) (ok bool) {
		for _, m := range shown {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(m.Text, text) }) {
				found, ok = m, true
			}
		}
		return ok
	})
	return found
}

func (w *world) seeFile(p chat.Place, name string) (found chat.File) {
	w.t.Helper()
	w.until(p, "the file "+name, func(shown []Shown) bool {
		for _, m := range shown {
			if i := slices.IndexFunc(m.Files, func(f chat.File) bool { return f.Name == name }); i >= 0 {
				found = m.Files[i]
			}
		}
		return found.Name != ""
	})
	return found
}

func (w *world) notice(account, text string) {
	w.t.Helper()
	all := func() string { return strings.Join(w.Notices(account), "\n") }
	w.eventually("the notice "+text, func() bool { return strings.Contains(all(), text) }, all)
}

func (w *world) press(account string, p chat.Place, m Shown, label string) {
	w.t.Helper()
	labelled := func(b chat.Button) bool { return b.Label == label }
	// On some platforms a message's buttons come after it.
	w.eventually("the button "+label, func() bool {
		if !slices.ContainsFunc(m.Buttons, labelled) {
			m = w.current(p, m)
		}
		return slices.ContainsFunc(m.Buttons, labelled)
	}, func() string { return fmt.Sprintf("the message %q has only %v", m.Text, m.Buttons) })
	w.Press(account, p, m.ID, m.Buttons[slices.IndexFunc(m.Buttons, labelled)].Data)
}

// current is a message as it stands now.
func (w *world) current(p chat.Place, m Shown) Shown {
	for _, now := range w.Shown(p) {
		if now.ID == m.ID {
			return now
		}
	}
	return m
}

// tell has kim write in her direct messages.
func (w *world) tell(text string) { w.Say(w.kim, w.dm, Said{Text: text}) }

// thread has someone mention the bot in a new channel, and returns where it replies.
func (w *world) thread(account, text string) (p chat.Place) {
	w.t.Helper()
	channel := chat.Place{Chat: w.NewChannel()}
	w.Say(account, channel, Said{Text: text, Mention: true})
	w.eventually("a reply in the channel", func() bool {
		p = append(w.Threads(channel.Chat), channel)[0]
		return len(w.Shown(p)) > 0
	}, func() string { return "there is none" })
	return p
}

// session returns the only one.
func (w *world) session() *client.Session {
	w.t.Helper()
	page, err := w.client.List(w.ctx, client.Query{})
	if w.must(err); len(page.Sessions) != 1 {
		w.t.Fatalf("there are %d sessions, want 1", len(page.Sessions))
	}
	s, err := w.client.Session(w.ctx, page.Sessions[0].ID)
	w.must(err)
	return s
}

func (w *world) state(s *client.Session, what string, holds func(*events.State) bool) (state *events.State) {
	w.t.Helper()
	w.eventually(what, func() bool {
		var err error
		state, err = s.State(w.ctx)
		return err == nil && holds(state)
	}, func() string { return fmt.Sprintf("the session is %+v", state) })
	return state
}

func (w *world) wantPrompts(want ...string) {
	w.t.Helper()
	if got := w.agent.prompts(); !slices.Equal(got, want) {
		w.t.Errorf("the agent was given %q, want %q", got, want)
	}
}

func transcript(shown []Shown) string {
	var texts []string
	for _, m := range shown {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "\n")
}

// terminal opens a session of kim's that no chat is attached to.
func (w *world) terminal(name string) *client.Session {
	s, err := w.client.As(events.Principal{User: "kim", Role: events.Approver, Via: "cli"}).Open(w.ctx, events.Spec{Name: name})
	w.must(err)
	return s
}

func (w *world) submit(s *client.Session, text string) {
	_, err := s.Submit(w.ctx, client.Input{Text: text})
	w.must(err)
}

// firstTurn waits for the only session to have run a turn.
func (w *world) firstTurn() *client.Session {
	w.eventually("a turn", func() bool { return len(w.agent.prompts()) > 0 }, func() string { return "there is none" })
	return w.session()
}
