package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig/harness"
)

var threads = flag.Int("threads", 0, "run TestChatThreads with this many threads; the full run has 200")

// Three processes, each an edge for Slack, Telegram and Discord. A lane is a
// thread. Everything that people do is delivered twice, and the bot's writes are
// rate limited, fail, and lose their answers.
func init() { Join(chatEdge(3, nil, fakes)) }

// TestChatThreads has many threads at work while only edges are killed.
func TestChatThreads(t *testing.T) {
	if *threads <= 0 {
		t.Skip("runs with -threads 200")
	}
	killChatEdges(t, *threads, 12, fakes)
}

func killChatEdges(t *testing.T, threads, faults int, services func(testing.TB) []chatService) {
	var c *chats
	r, e := run(t, plan{
		seed: *seed, edges: []Edge{chatEdge(threads, &c, services)}, owner: harness.Program(t, "./cmd/owner"),
		lanes: 1, pace: 1, store: 1 << 30, settle: 4 * harness.Patience,
		faults: func(r *Run) {
			r.Finally(c.restart)
			kills := r.deck(1, fault{"kill -9 an edge", kill(anyEdge, 200*time.Millisecond)})
			for r.faults() < faults || r.ended.Load() < 4*int64(threads) {
				r.progress(1)
				r.play(kills)
				r.hold(kills.rng, 3*time.Second)
			}
			r.play(r.deck(2, fault{"kill -9 every edge", func(r *Run, rng *rand.Rand) { r.blackout(rng, r.edges) }}))
		},
	})
	judge(t, r, e)
	for _, s := range c.services {
		t.Logf("%s: %d writes, %d rate limits, %d failures, %d answers dropped", s.name, s.Count("write"), s.Count("limit"), s.Count("fail"), s.Count("drop"))
	}
}

const chatUser = "chatkim"

type fakeService interface {
	chattest.Service
	Config() string
	Count(what string) int
}

type chatService struct {
	fakeService
	name, account string
}

type chats struct {
	*Run
	services []chatService
	threads  sync.Map // lane → *chatThread
}

type chatThread struct {
	chatService
	channel string
	place   chat.Place
	session *client.Session
}

func chatEdge(lanes int, started **chats, services func(testing.TB) []chatService) Edge {
	return Edge{Name: "chat", Gates: true, Lanes: lanes, Start: func(r *Run) Sender {
		c := startChats(r, services(r.T))
		if started != nil {
			*started = c
		}
		return c.send
	}}
}

func fakes(t testing.TB) []chatService {
	return []chatService{
		{fakeService: fakeslack.Start(t), name: "slack"},
		{fakeService: faketelegram.Start(t), name: "telegram"},
		{fakeService: fakediscord.Start(t), name: "discord"},
	}
}

func startChats(r *Run, services []chatService) *chats {
	c := &chats{Run: r, services: services}
	var kinds []string
	toml, user := "[chat]\nnotify_after = \"1h\"\n", events.User{Name: chatUser, Role: events.Approver, Accounts: map[string]string{}}
	for i, s := range c.services {
		kinds = append(kinds, s.name)
		c.services[i].account = s.NewAccount(chatUser)
		user.Accounts[s.name], toml = c.services[i].account, toml+s.Config()+"\ntools = \"quiet\"\n"
		s.SetFaults(chattest.Faults{Twice: true, Fail: 0.08, Drop: 0.08, Limit: 0.03})
	}
	harness.Must(r.T, r.Operator.AddUser(harness.Context(r.T), user))
	for i := range 3 {
		r.Edge(fmt.Sprint("chat", i+1), toml, kinds...)
	}
	for _, s := range c.services {
		if sockets, ok := s.fakeService.(interface{ Connections() int }); ok {
			harness.Eventually(r.T, "an edge to connect to "+s.name, func() bool { return sockets.Connections() > 0 })
		}
	}
	r.Finally(c.compare)
	return c
}

func (c *chats) send(ctx context.Context, in Input) error {
	service := c.services[in.Lane%len(c.services)]
	stored, known := c.threads.LoadOrStore(in.Lane, &chatThread{chatService: service})
	t := stored.(*chatThread)
	if !known || t.session == nil {
		t.channel = t.NewChannel()
		t.place = chat.Place{Chat: t.channel}
	}
	id := t.Say(t.account, t.place, chattest.Said{Text: in.Text, Mention: t.session == nil})
	inputID, pressed := t.name+":"+url.PathEscape(t.channel)+"/"+id, time.Time{}
	return Retry(ctx, func() error {
		receipt, err := c.receipt(ctx, t, in, inputID)
		if errors.Is(err, events.ErrNotFound) && t.refusedAfter(id) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", inputID, err)
		}
		c.Told(in, receipt)
		var last chattest.Shown
		shown := t.Shown(t.place)
		shown = shown[max(len(shown)-8, 0):] // enough for one input; compare reads them all
		for _, m := range shown {
			// A platform may lose a click, and then a person presses again.
			allow := slices.IndexFunc(m.Buttons, func(b chat.Button) bool { return b.Label == "Allow" })
			if allow >= 0 && strings.Contains(m.Text, "$ "+in.Tag) && time.Since(pressed) > 2*time.Second {
				c.Answering(in, chatUser, events.Allow)
				t.Press(t.account, t.place, m.ID, m.Buttons[allow].Data)
				pressed = time.Now()
			}
			if isReply(m.Text) && later(m.ID, id) {
				last = m
			}
		}
		switch {
		case receipt.Status != events.Terminal:
			return fmt.Errorf("%s is %s; the thread shows %+v", inputID, receipt.Status, shown)
		case receipt.Outcome == events.Completed && last.Text != strings.TrimSpace(receipt.Reply):
			return fmt.Errorf("the reply to %s is %q; the thread shows %+v", inputID, receipt.Reply, shown)
		case receipt.Outcome == events.Completed:
			c.Shown(in, last.Text, true)
		}
		return nil
	})
}

// receipt first finds the thread's session, which has the first prompt for a title.
func (c *chats) receipt(ctx context.Context, t *chatThread, in Input, inputID string) (events.Receipt, error) {
	if t.session == nil {
		if len(t.Threads(t.channel)) == 0 {
			return events.Receipt{}, events.ErrNotFound.With("there is no thread")
		}
		page, err := c.Operator.List(ctx, client.Query{Search: in.Tag})
		if err != nil || len(page.Sessions) == 0 || len(page.Sessions[0].Members) == 0 {
			return events.Receipt{}, errors.Join(err, events.ErrNotFound.With("there is no session"))
		}
		if t.session, err = c.Operator.Session(ctx, page.Sessions[0].ID); err != nil {
			return events.Receipt{}, err
		}
		_, t.place.Thread, _ = strings.Cut(page.Sessions[0].Members[0], "/")
	}
	return t.session.Receipt(ctx, inputID)
}

// refusedAfter reports whether a message was turned away because the store was full.
// The failure of the turn before may come after the message too, and gives the same reason
// under another heading. The message is then still to be run.
func (t *chatThread) refusedAfter(id string) bool {
	return slices.ContainsFunc(append(t.Threads(t.channel), chat.Place{Chat: t.channel}), func(p chat.Place) bool {
		return slices.ContainsFunc(t.Shown(p), func(m chattest.Shown) bool {
			return later(m.ID, id) && strings.HasPrefix(m.Text, "⚠️ "+events.ErrStoreFull.Message)
		})
	})
}

func later(a, b string) bool { return len(a) > len(b) || len(a) == len(b) && a > b }

// isReply tells the agent's words from cards, placeholders and lines of status.
func isReply(text string) bool {
	return text != "" && text[0] < 0x80 && !strings.HasPrefix(text, "Permission ")
}

// compare holds each thread to its log: every reply whole, in order and once.
func (c *chats) compare(ctx context.Context) (err error) {
	c.threads.Range(func(_, stored any) bool {
		if t := stored.(*chatThread); t.session != nil {
			err = Retry(ctx, func() error { return t.compare(ctx) })
		}
		return err == nil
	})
	for _, s := range c.services {
		for _, v := range s.Violations() {
			c.Violation(shownStored, "%s saw: %s", s.name, v)
		}
	}
	return err
}

func (t *chatThread) compare(ctx context.Context) error {
	var want, got []string
	gates, cards := 0, 0
	for e, err := range t.session.Events(ctx, 0) {
		if err != nil {
			return err
		}
		if turn, ok := e.Turn(); ok && turn.Reply() != "" {
			want = append(want, strings.TrimSpace(turn.Reply()))
		}
		if _, ok := e.Body.(events.GateOpened); ok {
			gates++
		}
	}
	shown := t.Shown(t.place)
	for i, m := range shown {
		switch {
		case t.name == "telegram" && isRepeatedCard(m, shown[i+1:]):
		case isReply(m.Text) || m.Text == "…" && t.name != "telegram":
			got = append(got, m.Text)
		case len(m.Buttons) > 0:
			return fmt.Errorf("%s %v has buttons left on %q", t.name, t.place, m.Text)
		case strings.HasPrefix(m.Text, "Permission "):
			cards++
		}
	}
	if !slices.Equal(got, want) || cards != gates {
		return fmt.Errorf("%s %v shows %d cards and %q; the log has %d gates and %q", t.name, t.place, cards, got, gates, want)
	}
	return nil
}

// isRepeatedCard reports whether a card was posted again. Telegram cannot post once, and a
// card goes there with its real text for the sake of the phone's preview.
func isRepeatedCard(card chattest.Shown, later []chattest.Shown) bool {
	title, _, _ := strings.Cut(card.Text, "\n")
	return strings.HasPrefix(title, "Permission ") &&
		slices.ContainsFunc(later, func(m chattest.Shown) bool { return strings.HasPrefix(m.Text, title+"\n") })
}

// restart kills edges that have nothing left to do, and checks that they then
// write only their answers to new messages.
func (c *chats) restart(ctx context.Context) error {
	writes := func() (n int) {
		for _, s := range c.services {
			n += s.Count("write")
		}
		return n
	}
	// Long enough for a dead edge's bindings to have been taken over.
	quiet := func() (n int) {
		for n = -1; n != writes() && ctx.Err() == nil; pause(ctx, 10*time.Second) {
			n = writes()
		}
		return n
	}
	for _, s := range c.services {
		s.SetFaults(chattest.Faults{Twice: true})
	}
	before := quiet()
	c.blackout(rand.New(rand.NewPCG(1, 1)), c.edges)
	want := len(c.services)
	for _, s := range c.services {
		if s.name == "telegram" {
			want++ // its answer is a placeholder and an edit
		}
		dm := s.DirectWith(s.account)
		shown := len(s.Shown(dm))
		s.Say(s.account, dm, chattest.Said{Text: "!version"})
		harness.Eventually(c.T, "an answer on "+s.name, func() bool { return len(s.Shown(dm)) > shown })
	}
	if n := quiet() - before; n != want {
		return fmt.Errorf("after a restart the edges made %d writes, want %d", n, want)
	}
	return c.compare(ctx)
}
