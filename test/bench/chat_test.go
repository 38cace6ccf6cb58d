package bench

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/chattest"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

var (
	busyThreads = flag.Int("threads", 300, "how many busy threads BenchmarkChatEdges has")
	messageGap  = flag.Duration("gap", 5*time.Second, "the time between two of the agent's messages in each of those")
)

const (
	// A turn is so many messages from the agent. Then its person writes again.
	messagesPerTurn = 4
	// window is how long processor time is measured for. The threads are spread evenly, so any part of a turn will do.
	window = 8 * time.Second
)

func turnLength() time.Duration { return messagesPerTurn * *messageGap }

type chatService interface {
	chattest.Service
	Config() string
	ScaleRates(float64)
}

// BenchmarkChatEdges gives the same busy threads to one edge and to three. It reports the
// busiest of the three's processor time for a message over the one's, and the
// longest that any message took to show, before and while two of the three stop cleanly.
func BenchmarkChatEdges(b *testing.B) {
	b.Run("slack", func(b *testing.B) { chatEdges(b, "slack", fakeslack.Start(b)) })
	b.Run("telegram", func(b *testing.B) { chatEdges(b, "telegram", faketelegram.Start(b)) })
	b.Run("discord", func(b *testing.B) { chatEdges(b, "discord", fakediscord.Start(b)) })
}

func chatEdges(b *testing.B, platform string, service chatService) {
	load := newChatLoad(b, platform, service)
	edges := []*harness.Process{load.startEdge()}
	defer load.start()()
	steady := func() { load.wait(window) }
	before := load.measure(edges, steady)

	edges = append(edges, load.startEdge(), load.startEdge())
	load.wait(turnLength()) // a thread stays with its edge until its turn ends
	shared := load.measure(edges, steady)

	// The first is the one that listens, where only one does.
	stopping := load.measure(nil, func() {
		for _, edge := range edges[:2] {
			if status := edge.Stop(); status != 0 {
				b.Errorf("an edge stopped with the status %d", status)
			}
			load.wait(*messageGap)
		}
	})
	// A turn costs more as the log grows past its snapshot, so one edge is measured on both sides of the three,
	// and its figure is interpolated.
	after := load.measure(edges[2:], steady)
	nearness := float64(shared.at.Sub(before.at)) / float64(after.at.Sub(before.at))
	alone := float64(before.work[0])*(1-nearness) + float64(after.work[0])*nearness
	b.Logf("processor time for a message: one edge %v, three %v, one again %v", before.work, shared.work, after.work)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(slices.Max(shared.work))/alone, "busiest/one")
	b.ReportMetric(shared.delays.percentile(50), "delay-p50-ms")
	b.ReportMetric(shared.delays.percentile(100), "longest-ms")
	b.ReportMetric(stopping.delays.percentile(100), "longest-at-stop-ms")
}

// chatLoad plays the people and the agents. The owner and NATS run in this process, and each edge in its own.
type chatLoad struct {
	b        *testing.B
	rig      *rig.Rig
	service  chatService
	platform string
	account  string

	mu     sync.Mutex
	due    map[string]dueMessage  // by text, until it is seen
	people map[string]*chatPerson // by the prompt that they are waiting on
	delays samples
}

type dueMessage struct {
	since time.Time
	to    *chatPerson
}

type chatPerson struct {
	// place is a channel, and then the thread in it. The load's lock guards it.
	place chat.Place
	seen  chan struct{}
}

func newChatLoad(b *testing.B, platform string, service chatService) *chatLoad {
	l := &chatLoad{b: b, rig: rig.New(b), service: service, platform: platform}
	l.due = map[string]dueMessage{}
	l.people = map[string]*chatPerson{}
	service.ScaleRates(1e6)
	l.account = service.NewAccount("kim")
	user := events.User{Name: "kim", Role: events.Driver, Accounts: map[string]string{platform: l.account}}
	harness.Must(b, l.rig.Client.AddUser(b.Context(), user))
	l.rig.Owner(actors.Config{
		DefaultAgent: "busy",
		Drivers:      map[string]agents.Driver{"busy": rig.Script(l.work)},
		Log:          slog.New(slog.DiscardHandler),
	})
	return l
}

func (l *chatLoad) startEdge() *harness.Process {
	url := strings.Replace(l.rig.Server.URL, "//", "//"+l.rig.Server.Token+"@", 1)
	config := filepath.Join(l.b.TempDir(), "edge.toml")
	harness.Must(l.b, os.WriteFile(config, fmt.Appendf(nil, "[nats]\nurl = %q\n%s", url, l.service.Config()), 0o600))
	program := harness.Program(l.b, "./cmd/edge")
	cmd := exec.Command(program, l.platform, "--config", config, "--listen", "127.0.0.1:0")
	// With a second core, Go's scheduler spins whenever an edge has little to do, and that would count as work.
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	edge := harness.Start(l.b, cmd)
	edge.WaitFor("the edge is ready")
	if sockets, ok := l.service.(interface{ Connections() int }); ok {
		harness.Eventually(l.b, "a connection", func() bool { return sockets.Connections() > 0 })
	}
	return edge
}

func messageOf(prompt string, n int) string { return prompt + " message " + strconv.Itoa(n) + "." }

// work is the agent. Its first message is timed from the prompt.
func (l *chatLoad) work(ctx context.Context, host agents.Host, prompt string) error {
	for n := range messagesPerTurn {
		if n > 0 {
			if err := retry.Sleep(ctx, *messageGap); err != nil {
				return err
			}
			l.expect(prompt, n)
		}
		if err := host.Emit(events.Chunk{Kind: events.PartText, ID: strconv.Itoa(n), Text: messageOf(prompt, n)}); err != nil {
			return err
		}
	}
	return nil
}

func (l *chatLoad) expect(prompt string, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due[messageOf(prompt, n)] = dueMessage{time.Now(), l.people[prompt]}
}

// start spreads the threads evenly over a turn's length, and returns once each has shown a message.
func (l *chatLoad) start() (stop func()) {
	ctx, cancel := context.WithCancel(l.b.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for retry.Sleep(ctx, 10*time.Millisecond) == nil {
			l.look()
		}
	})
	for i := range *busyThreads {
		running.Go(func() {
			if retry.Sleep(ctx, turnLength()*time.Duration(i)/time.Duration(*busyThreads)) == nil {
				l.converse(ctx, i)
			}
		})
	}
	l.wait(turnLength())
	return func() {
		cancel()
		running.Wait()
	}
}

// converse is one person, who writes at a steady pace, once they have seen all of the last reply.
func (l *chatLoad) converse(ctx context.Context, thread int) {
	person := &chatPerson{place: chat.Place{Chat: l.service.NewChannel()}, seen: make(chan struct{}, messagesPerTurn)}
	next := time.NewTicker(turnLength())
	defer next.Stop()
	for turn := 0; ctx.Err() == nil; turn++ {
		prompt := fmt.Sprintf("thread %d turn %d", thread, turn)
		l.mu.Lock()
		l.people[prompt] = person
		place := person.place
		l.mu.Unlock()
		l.expect(prompt, 0)
		l.service.Say(l.account, place, chattest.Said{Text: prompt, Mention: turn == 0})
		for range messagesPerTurn {
			select {
			case <-person.seen:
			case <-ctx.Done():
			}
		}
		select {
		case <-next.C:
		case <-ctx.Done():
		}
	}
}

// look records how long each message that is due took to show, if it has.
func (l *chatLoad) look() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for text, m := range l.due {
		place := &m.to.place
		if place.Thread == "" {
			*place = append(l.service.Threads(place.Chat), *place)[0]
		}
		if slices.ContainsFunc(l.service.Shown(*place), func(shown chattest.Shown) bool { return shown.Text == text }) {
			delete(l.due, text)
			l.delays = append(l.delays, time.Since(m.since))
			m.to.seen <- struct{}{}
		}
	}
}

// wait lets the load run, and then until every message that has come due is shown.
func (l *chatLoad) wait(d time.Duration) {
	harness.Must(l.b, retry.Sleep(l.b.Context(), d))
	end := time.Now()
	harness.Eventually(l.b, "the messages that are due", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, m := range l.due {
			if m.since.Before(end) {
				return false
			}
		}
		return true
	})
}

type chatFigures struct {
	// work is each edge's processor time, for one message of the whole load.
	work   []time.Duration
	at     time.Time
	delays samples
}

func (l *chatLoad) measure(edges []*harness.Process, run func()) (f chatFigures) {
	take := func() samples {
		l.mu.Lock()
		defer l.mu.Unlock()
		delays := l.delays
		l.delays = nil
		return delays
	}
	for _, edge := range edges {
		f.work = append(f.work, cpu(l.b, edge.Cmd.Process.Pid))
	}
	take()
	run()
	f.delays = take()
	f.at = time.Now()
	for i, edge := range edges {
		f.work[i] = (cpu(l.b, edge.Cmd.Process.Pid) - f.work[i]) / time.Duration(len(f.delays))
	}
	return f
}
