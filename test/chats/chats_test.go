// Package chats tests the chat engine across platforms, with the real platform
// packages on their fakes. What holds on each platform alone is in chat/chattest.
package chats

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// person is an account on a service, and the place that they are looking at.
type person struct {
	chattest.Service
	t       testing.TB
	account string
	place   chat.Place
}

func newPerson(t testing.TB, s chattest.Service, name string) person {
	account := s.NewAccount(name)
	return person{s, t, account, s.DirectWith(account)}
}

// join makes a user with an account on a service.
func join(t testing.TB, r *rig.Rig, s chattest.Service, name string, role events.Role) person {
	p := newPerson(t, s, name)
	user := events.User{Name: name, Role: role, Accounts: map[string]string{s.Platform().Traits().Name: p.account}}
	harness.Must(t, r.Client.AddUser(harness.Context(t), user))
	return p
}

// edge runs a copy of a service's edge. Its platform must catch up on what is
// said before it listens, or the caller must wait for that.
func edge(t testing.TB, c *client.Client, s chattest.Service, options chat.Options) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	options.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	done := make(chan error, 1)
	go func() { done <- chat.Run(ctx, c, s.Platform(), options) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
		for _, v := range s.Violations() {
			t.Error("the service saw:", v)
		}
	})
	t.Cleanup(stop)
	connected(t, s)
	return stop
}

func connected(t testing.TB, s chattest.Service) {
	if sockets, ok := s.(interface{ Connections() int }); ok {
		harness.Eventually(t, "the edge to connect", func() bool { return sockets.Connections() > 0 })
	}
}

func (p person) in(place chat.Place) person { p.place = place; return p }

func (p person) say(text string) { p.Say(p.account, p.place, chattest.Said{Text: text}) }

func (p person) reply(to, text string) {
	p.Say(p.account, p.place, chattest.Said{Text: text, ReplyTo: to})
}

// mention starts a thread in a new channel, and goes there.
func (p person) mention(text string) person {
	channel := p.NewChannel()
	p.Say(p.account, chat.Place{Chat: channel}, chattest.Said{Text: text, Mention: true})
	harness.Eventually(p.t, "a thread", func() bool { return len(p.Threads(channel)) > 0 })
	return p.in(p.Threads(channel)[0])
}

// with lists the messages that have every text.
func (p person) with(texts ...string) []chattest.Shown {
	return slices.DeleteFunc(p.Shown(p.place), func(m chattest.Shown) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(m.Text, text) })
	})
}

// see waits for such a message, and returns the last.
func (p person) see(texts ...string) (found chattest.Shown) {
	p.t.Helper()
	defer func() {
		if found.ID == "" {
			p.t.Logf("%v shows %+v", p.place, p.Shown(p.place))
		}
	}()
	harness.Eventually(p.t, "a message with "+strings.Join(texts, " and "), func() bool { return len(p.with(texts...)) > 0 })
	all := p.with(texts...)
	return all[len(all)-1]
}

func (p person) want(n int, texts ...string) {
	p.t.Helper()
	if got := len(p.with(texts...)); got != n {
		p.t.Errorf("%d messages have %q, want %d: %+v", got, texts, n, p.Shown(p.place))
	}
}

func (p person) press(m chattest.Shown, label string) {
	p.t.Helper()
	p.Press(p.account, p.place, m.ID, p.button(m, label).Data)
}

// button finds one of a message's. On Matrix they come after it.
func (p person) button(m chattest.Shown, label string) (found chat.Button) {
	p.t.Helper()
	harness.Eventually(p.t, "the button "+label+" under "+m.Text, func() bool {
		for _, version := range append(p.Shown(p.place), m) {
			i := slices.IndexFunc(version.Buttons, func(b chat.Button) bool { return b.Label == label })
			if version.ID == m.ID && i >= 0 {
				found = version.Buttons[i]
			}
		}
		return found.Label != ""
	})
	return found
}

func (p person) notice(text string) {
	p.t.Helper()
	harness.Eventually(p.t, "the notice "+text, func() bool { return strings.Contains(strings.Join(p.Notices(p.account), "\n"), text) })
}

// latest is the session that was last active.
func latest(t testing.TB, c *client.Client) *client.Session {
	t.Helper()
	page, err := c.List(harness.Context(t), client.Query{})
	harness.Must(t, err)
	s, err := c.Session(harness.Context(t), page.Sessions[0].ID)
	harness.Must(t, err)
	return s
}

func submit(t testing.TB, s *client.Session, text string) {
	t.Helper()
	_, err := s.Submit(harness.Context(t), client.Input{Text: text})
	harness.Must(t, err)
}

// atRest waits until a platform's bindings have nothing left to deliver.
func atRest(t testing.TB, r *rig.Rig, platform string) {
	t.Helper()
	harness.Eventually(t, "the outbox to empty", func() bool {
		marked, err := r.Store.Marked(t.Context(), platform)
		return err == nil && len(marked) == 0
	})
}
