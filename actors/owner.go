// Package actors runs sessions. An [Owner] claims the sessions of its pool that
// have work, and gives each an actor.
//
// An actor reads its inbox in order and feeds a pure machine (internal/decide).
// It stores what the machine decides with a fenced append, and only then acts:
// an agent gets a prompt after the turn's start is stored, and a verdict after
// the verdict is. An actor that cannot store stops reading its agent, and one
// that is fenced kills it.
//
// Programs use Belay through package client. This package is public so that
// the layout is plain to read, and its API serves Belay's own programs.
package actors

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/directory"
	"github.com/belay/belay/streams"
)

const (
	// stopGrace is how long a drain waits for cancelled turns to end and be stored.
	stopGrace = 15 * time.Second
	// declineFor is how long the owner leaves alone a session that it cannot run.
	declineFor = 30 * time.Second
)

// Owner is one incarnation of a process that holds sessions.
type Owner struct {
	// Fixed.
	id        string
	began     time.Time
	cfg       Config
	rules     decide.Rules
	store     *streams.Store
	directory *directory.Directory
	peers     *peers
	ctx       context.Context
	cancel    context.CancelFunc
	leavePool func()
	stopBeats func()
	sweepNow  chan struct{}
	loops     sync.WaitGroup

	agents, textCommits *quota
	takeovers, chores   *semaphore.Weighted

	draining atomic.Bool // it claims nothing, and starts no turn
	overdue  atomic.Bool // the drain has stopped waiting for running turns
	stuck    atomic.Bool // it cannot commit although JetStream is well

	// From the last sweep.
	stall            atomic.Pointer[error]
	backlog, orphans atomic.Int64

	mu       sync.Mutex
	sessions map[string]*handle
	declined map[string]time.Time
	actors   sync.WaitGroup
}

// Start runs an owner on a provisioned store, which should have no limit on its
// patience: an owner waits out any outage.
func Start(store *streams.Store, cfg Config) (*Owner, error) {
	cfg = cfg.withDefaults()
	textCommits := maxTextCommits
	if cfg.Solo {
		textCommits = soloTextCommits
	}
	o := &Owner{
		id: ulid.Make().String(), began: time.Now(), cfg: cfg, rules: cfg.rules(), store: store, directory: directory.New(store),
		agents: newQuota(cfg.MaxAgents), textCommits: newQuota(textCommits), sweepNow: make(chan struct{}, 1),
		takeovers: semaphore.NewWeighted(int64(cfg.MaxTakeovers)), chores: semaphore.NewWeighted(maxChores),
		sessions: map[string]*handle{}, declined: map[string]time.Time{},
	}
	o.peers = newPeers(o.id, cfg.TakeoverGrace, cfg.Solo)
	o.ctx, o.cancel = context.WithCancel(context.Background())

	stopBeats, err1 := store.OnBeat(cfg.Pool, o.peers.hear)
	stopOwn, err2 := store.OnOwnerRing(o.id, o.consider)
	leavePool, err3 := store.OnPoolRing(cfg.Pool, o.place)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	o.stopBeats, o.leavePool = stopBeats, func() { leavePool(); stopOwn() }
	o.loops.Go(o.beat)
	o.loops.Go(o.probe)
	o.loops.Go(o.sweep)
	return o, nil
}

// ID is the holder that the owner's commits name.
func (o *Owner) ID() string { return o.id }

// Drain claims nothing more, lets running turns finish, and releases every
// session with its queue. When ctx ends, the turns still running are cancelled.
func (o *Owner) Drain(ctx context.Context) error {
	defer o.Kill()
	o.mu.Lock()
	o.draining.Store(true)
	o.mu.Unlock()
	o.leavePool()
	o.store.Beat(o.Status())
	o.pokeAll()

	released := make(chan struct{})
	go func() { o.actors.Wait(); close(released) }()
	select {
	case <-released:
		return nil
	case <-ctx.Done():
	}
	o.overdue.Store(true)
	o.pokeAll()
	// Releasing many sessions takes a while; give up only once it makes no progress.
	for left := len(o.held()); ; {
		select {
		case <-released:
			return nil
		case <-time.After(stopGrace):
		}
		before := left
		if left = len(o.held()); left == before {
			return errors.New("some sessions could not be released, so their running turns will be marked unknown")
		}
	}
}

// Kill stops the owner and its agents without storing anything, as a crash would.
func (o *Owner) Kill() {
	o.mu.Lock()
	o.cancel()
	o.mu.Unlock()
	o.leavePool()
	o.stopBeats()
	o.pokeAll()
	o.actors.Wait()
	o.loops.Wait()
}

func (o *Owner) held() []*handle {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.sessions))
}

func (o *Owner) pokeAll() {
	for _, h := range o.held() {
		h.mailbox.poke()
	}
}

// place finds a holder for a session that nobody answered for.
func (o *Owner) place(session string) {
	if other := o.peers.lighter(o.load(), o.cfg.MaxSessions); other != "" {
		o.store.RingOwner(other, streams.Address{Pool: o.cfg.Pool, Session: session})
		return
	}
	o.consider(session)
}

func (o *Owner) load() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.sessions)
}

// consider starts an actor for a session, which claims it if it may.
func (o *Owner) consider(session string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sessions[session] != nil || len(o.sessions) >= o.cfg.MaxSessions || time.Now().Before(o.declined[session]) ||
		o.draining.Load() || o.stuck.Load() || o.ctx.Err() != nil {
		return
	}
	h := &handle{at: streams.Address{Pool: o.cfg.Pool, Session: session}}
	h.mailbox = newMailbox(func() receiver { return o.newSession(h) }, func(err error, last bool) { o.ended(h, err, last) })
	o.sessions[session] = h
	o.actors.Add(1)
	h.mailbox.poke()
}

// ended hears why a session's receiver ended. last says that no other follows it.
func (o *Owner) ended(h *handle, err error, last bool) {
	log, decline := o.cfg.Log.With("session", h.at.Session), false
	switch crash, panicked := errors.AsType[panicError](err); {
	case panicked:
		log.Error("a session's actor panicked", "panic", crash.value, "stack", string(crash.stack))
		decline = true
	case errors.Is(err, errDone), errors.Is(err, errHeld), o.ctx.Err() != nil:
	case !errors.Is(err, streams.ErrFenced):
		log.Error("cannot run a session", "error", err)
		decline = true
	case h.claimed.Load():
		log.Warn("another owner has taken a session over, so its agent here was stopped")
	}
	if !last {
		return
	}
	defer o.actors.Done()
	o.mu.Lock()
	delete(o.sessions, h.at.Session)
	if decline {
		o.declined[h.at.Session] = time.Now().Add(declineFor)
	}
	o.mu.Unlock()
	if (errors.Is(err, errDone) || errors.Is(err, streams.ErrFenced)) && h.claimed.Load() {
		// A command may have rung an actor that had stopped reading, or was superseded.
		ctx, cancel := context.WithTimeout(o.ctx, time.Second)
		defer cancel()
		for _, err := range o.store.Inbox(ctx, h.at, streams.Cursor{}) {
			if err == nil {
				o.store.RingPool(h.at)
			}
			break
		}
	}
}

func (o *Owner) driver(name string) (agents.Driver, error) {
	if d := o.cfg.Drivers[name]; d != nil {
		return d, nil
	}
	return nil, unknownAgent(name, o.agentNames())
}

// agentNames puts the default first.
func (o *Owner) agentNames() []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(o.cfg.Drivers)), func(n string) bool { return n == o.cfg.DefaultAgent })
	return append([]string{o.cfg.DefaultAgent}, names...)
}
