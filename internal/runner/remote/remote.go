// Package remote is `belay runner`: the process that runs one user's agents on
// their own machine, for owners that are somewhere else.
//
// It keeps one link to a web edge, and has a [runner.Runner] for each session at
// work. Those speak the same protocol as on an owner's machine, and recover from a
// broken link as they do from a lost packet. What differs is trust, in both directions:
//
//   - The server chooses nothing here. Agents, folders and settings come from
//     [Config], and guard.go holds each order to them.
//   - Nothing here ends for want of an owner while it has work. A turn goes on to
//     its next gate, and its frames wait for as long as this process lives.
package remote

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/transport/relay"
	"github.com/belay/belay/internal/transport/socket"
)

// seekEvery is how often a session's runner that has no owner asks for one.
const seekEvery = 2 * time.Second

// Config is all that the machine offers.
type Config struct {
	URL, Token string
	// Offer is what the server is told. Its Workspaces and Allow also bind the server.
	Offer   relay.Offer
	Drivers map[string]agents.Driver
	Files   runner.FileSettings
	// MaxAgents bounds the sessions that have an agent. Idle is how long one that has no work
	// outlives its owner, not counting the time offline.
	MaxAgents int
	Idle      time.Duration

	Log *slog.Logger
	// Online is called for each new link.
	Online func(relay.Welcome)
}

// machine is the process's state. It is the [runner.Network] of its sessions' runners.
type machine struct {
	cfg Config
	// link is nil while offline. self is from the first link.
	link atomic.Pointer[socket.Socket]
	self atomic.Pointer[relay.Welcome]
	// listeners has a func(packet []byte) for each runner's id.
	listeners sync.Map

	mu      sync.Mutex
	runners map[string]*launched // by id
	closed  bool
}

// launched is one session's runner.
type launched struct {
	*runner.Runner
	relay.Launch
	id string
	// unanswered counts the times in a row that it was found with a link and no owner.
	unanswered atomic.Int64
}

// Serve runs until ctx ends, the token is refused, or another process becomes this
// runner. Every other failure is waited out. When it returns, all its agents are dead.
func Serve(ctx context.Context, cfg Config) error {
	cfg.Offer.Instance = ulid.Make().String()
	m := &machine{cfg: cfg, runners: map[string]*launched{}}
	// The link outlives ctx by a moment, to tell owners that their runners have ended.
	linked, unlink := context.WithCancel(context.WithoutCancel(ctx))
	defer unlink()
	refused := make(chan error, 1)
	go func() { refused <- m.stayLinked(linked) }()
	defer m.close()

	for tick := time.Tick(seekEvery); ; {
		select {
		case <-tick:
			m.tendOrphans(m.link.Load() != nil)
		case err := <-refused:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *machine) close() {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	var closing sync.WaitGroup
	for _, r := range m.all() {
		closing.Go(r.Close)
	}
	closing.Wait()
	if link := m.link.Load(); link != nil {
		link.Flush()
	}
}

func (m *machine) all() []*launched {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.runners))
}

// tendOrphans asks for owners. The answer is an attachment, or else an order to
// quit: someone may have given the turn up meanwhile.
//
// An orphan that looks idle may have a turn whose start the link lost, and to end it would
// lose that turn. So its wait is counted in requests, which stop while it is offline or asleep.
func (m *machine) tendOrphans(online bool) {
	for _, r := range m.all() {
		if !online || !r.Orphaned() {
			r.unanswered.Store(0)
			continue
		}
		waited := time.Duration(r.unanswered.Add(1)) * seekEvery
		ending := waited >= m.cfg.Idle && r.QuitIfIdle(m.cfg.Idle)
		if !ending && r.Agent != "" {
			m.seek(r)
		}
	}
}

func (m *machine) seek(r *launched) {
	m.send(relay.Message{Control: relay.Control{Seek: &relay.Seek{Session: r.Session, ID: r.id}}})
}

func (m *machine) send(message relay.Message) {
	if link := m.link.Load(); link != nil {
		link.Send(message.Encode())
	}
}

// receive takes a message from the link, and does not block.
func (m *machine) receive(message relay.Message) {
	switch control := message.Control; {
	case message.Packet != nil:
		if receive, ok := m.listeners.Load(message.To); ok {
			receive.(func([]byte))(message.Packet)
		} else {
			runner.AnswerExited(m, message.To, message.Packet)
		}
	case control.Launch != nil:
		go m.answerLaunch(*control.Launch)
	case control.Gone != "":
		m.mu.Lock()
		defer m.mu.Unlock()
		if r := m.runners[control.Gone]; r != nil {
			go r.Close()
		}
	}
}

// Listen implements [runner.Network].
func (m *machine) Listen(address string, receive func(packet []byte)) (stop func(), err error) {
	m.listeners.Store(address, receive)
	return func() { m.listeners.Delete(address) }, nil
}

// Send implements [runner.Network].
func (m *machine) Send(address string, packet []byte) {
	m.send(relay.Message{To: address, Packet: packet})
}
