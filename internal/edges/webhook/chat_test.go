package webhook_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// board is a chat platform with one place.
type board struct {
	chat.Platform // the calls that a route has no use for
	place         chat.Place
	host          chan chat.Host

	mu       sync.Mutex
	messages []chat.Content
}

func newBoard(place chat.Place) *board { return &board{place: place, host: make(chan chat.Host, 1)} }

// run starts the board's edge, where K is an approver's account.
func (b *board) run(t *testing.T, r *rig.Rig) chat.Host {
	harness.Must(t, r.Client.AddUser(t.Context(), events.User{Name: "kim", Role: events.Approver, Accounts: map[string]string{"board": "K"}}))
	done := make(chan error)
	go func() { done <- chat.Run(t.Context(), r.Client, b, chat.Options{}) }()
	t.Cleanup(func() { harness.Must(t, <-done) })
	return <-b.host
}

func (*board) Traits() chat.Traits { return chat.Traits{Name: "board", PostsOnce: true} }

func (b *board) Listen(ctx context.Context, host chat.Host) error {
	b.host <- host
	<-ctx.Done()
	return nil
}

func (b *board) Post(_ context.Context, to chat.Place, _ chat.Once, c chat.Content) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if to != b.place {
		return "", chat.ErrGone
	}
	b.messages = append(b.messages, c)
	return strconv.Itoa(len(b.messages)), nil
}

func (b *board) Edit(_ context.Context, _ chat.Place, id string, c chat.Content) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, err := strconv.Atoi(id)
	b.messages[n-1] = c
	return err
}

func (b *board) shows(t *testing.T, text string, buttons bool) (found chat.Content) {
	t.Helper()
	harness.Eventually(t, events.Cut(text, 60), func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		i := slices.IndexFunc(b.messages, func(c chat.Content) bool { return strings.Contains(c.Text, text) && buttons == (len(c.Buttons) > 0) })
		if i >= 0 {
			found = b.messages[i]
		}
		return i >= 0
	})
	return found
}

func TestAChatGetsRepliesGatesAndRefusals(t *testing.T) {
	t.Parallel()
	const place = "chat = { platform = \"board\", chat = \"ops/eu\", thread = 7 }\n"
	thread := chat.Place{Chat: "ops/eu", Thread: "7"}
	r, b, ctx := rig.New(t), newBoard(thread), harness.Context(t)
	r.Owner(actors.Config{MaxQueue: 1})
	e := start(t, r, route("a")+place+route("say")+place+"deliver_only = true"+route("bad")+place+`agent = "nobody"`)
	say := func(name, text string) string {
		return e.post(202, name, fmt.Sprintf(`{"conversation_id":1,"text":%q}`, text)).URL
	}
	first := say("a", "[ask] make deploy") // before the chat's edge runs
	host := b.run(t, r)

	card := b.shows(t, "make deploy", true)
	say("a", "[ask] second")
	say("a", "one too many")
	b.shows(t, "queue is full", false)
	_, err := host.Press(ctx, chat.Click{ID: "c", Place: thread, From: chat.Account{ID: "K"}, Data: card.Buttons[0].Data})
	harness.Must(t, err)
	equal(t, e.post(200, first+"?wait=80s", "").Reply, "allowed")
	b.shows(t, "second", true)
	harness.Must(t, host.Receive(ctx, chat.Message{ID: "9000", Place: thread, From: chat.Account{ID: "K"}, Sent: time.Now(), Text: "deny", Mentioned: true}))
	b.shows(t, "denied", false)

	long := "*not bold* " + strings.Repeat("word ", 1000) + "end"
	say("say", long)
	b.shows(t, long, false)
	say("bad", "hello")
	b.shows(t, `there is no agent "nobody"`, false)
}

// A card arrives only if package chat reads the binding's address as the route
// meant it, and a press counts only if it words the place in the same way.
func TestARouteNamesAPlaceAsPackageChatDoes(t *testing.T) {
	t.Parallel()
	for toml, place := range map[string]chat.Place{
		`chat = "ops/é 100%"`:              {Chat: "ops/é 100%"},
		`chat = -100, thread = "a/b:1.2 "`: {Chat: "-100", Thread: "a/b:1.2"},
	} {
		r, b := rig.Up(t), newBoard(place)
		host, e := b.run(t, r), start(t, r, route("a")+`chat = { platform = "board", `+toml+" }")
		asked := e.post(202, "a", `{"text":"[ask] make deploy"}`)
		card := b.shows(t, "make deploy", true)
		_, err := host.Press(harness.Context(t), chat.Click{ID: "c", Place: place, From: chat.Account{ID: "K"}, Data: card.Buttons[0].Data})
		harness.Must(t, err)
		equal(t, e.post(200, asked.URL+"?wait=80s", "").Reply, "allowed")
	}
}
