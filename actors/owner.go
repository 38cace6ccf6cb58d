package actors

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/tally"
	"github.com/belay/belay/streams"
)

// declineFor is how long the owner leaves alone a session that it cannot run.
const declineFor = 30 * time.Second

// Owner is one incarnation of a process that holds sessions.
type Owner struct {
	// Fixed.
	id        string
	began     time.Time
	cfg       Config
	rules     decide.Rules
	store     *streams.Store
	directory *directory.Directory
	tally     *tally.Tally
	ctx       context.Context
	cancel    context.CancelFunc
	leavePool func()
	stopBeats func()
	sweepNow  chan struct{}
	loops     sync.WaitGroup

	// Runners are reached over NATS, or over channel if they are in this process.
	overNATS, inProcess *runner.Dialer
	channel             runner.Channel
	// Remote runners are reached through the web edges that relay them.
	overRelays *runner.Dialer
	relays     *relays

	// What sessions share. Each has its own lock.
	peers                               *peers
	folders                             folders
	speakers                            *speakers
	awake                               wakefulness
	agents, commandRunners, textCommits *quota
	spawns                              *quota
	takeovers, rounds, visits           *semaphore.Weighted

	currentPhase atomic.Int32
	overdue      atomic.Bool // a shutdown has stopped waiting for running turns
	callsHeld    atomic.Bool // no turn may become pinned; see AwaitUnpinned
	stuck        atomic.Bool // it cannot commit although JetStream is well

	adoptions, handedOver, tasksHandedOver atomic.Int64

	sweeps sweepResults

	mu       sync.Mutex
	sessions map[string]*handle
	declined map[string]time.Time
	actors   sync.WaitGroup
	// idle has the handles of sessions with no work, the longest idle first. leaving
	// counts those that have been told to make room, and so are not in it.
	idle    list.List
	leaving int
}

// Start runs an owner on a provisioned store, which should have no limit on its
// patience: an owner waits out any outage.
func Start(store *streams.Store, cfg Config) (*Owner, error) {
	o := newOwner(store, cfg.withDefaults())
	var err error
	o.tally, err = tally.New(store, o.cfg.Pool, o.cfg.Caps)
	if err != nil {
		return nil, err
	}
	if err := o.recordAccess(); err != nil {
		return nil, err
	}
	if err := o.listen(); err != nil {
		return nil, err
	}
	o.loops.Go(o.beat)
	o.loops.Go(o.probe)
	o.loops.Go(o.sweep)
	return o, nil
}

func newOwner(store *streams.Store, cfg Config) *Owner {
	textCommits := maxTextCommits
	if cfg.Solo {
		textCommits = soloTextCommits
	}
	id := ulid.Make().String()
	o := &Owner{
		id:             id,
		began:          time.Now(),
		cfg:            cfg,
		rules:          cfg.rules(),
		store:          store,
		directory:      directory.New(store),
		sweepNow:       make(chan struct{}, 1),
		peers:          newPeers(id, cfg),
		agents:         newQuotaWithSpare(cfg.MaxAgents, max(cfg.SpareAgents, 0)),
		commandRunners: newQuotaWithSpare(maxCommandRunners, max(cfg.SpareAgents, 0)),
		textCommits:    newQuota(textCommits),
		speakers:       newSpeakers(),
		takeovers:      semaphore.NewWeighted(int64(cfg.MaxTakeovers)),
		spawns:         newQuota(maxSpawns),
		rounds:         semaphore.NewWeighted(maxRounds),
		visits:         semaphore.NewWeighted(maxVisits),
		sessions:       map[string]*handle{},
		declined:       map[string]time.Time{},
	}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	return o
}

func (o *Owner) listen() (err error) {
	o.inProcess, err = runner.NewDialer(&o.channel, o.id)
	if err != nil {
		return err
	}
	o.overNATS, err = runner.NewDialer(o.store.RunnerNetwork(), o.id)
	if err != nil {
		return err
	}
	o.relays = &relays{store: o.store, owner: o.id}
	o.overRelays, err = runner.NewRemoteDialer(o.relays, o.id)
	if err != nil {
		return err
	}
	o.stopBeats, err = o.store.OnBeat(o.cfg.Pool, o.peers.hear)
	if err != nil {
		return err
	}
	stopOwnRings, err := o.store.OnOwnerRing(o.id, o.consider)
	if err != nil {
		return err
	}
	stopPoolRings, err := o.store.OnPoolRing(o.cfg.Pool, o.place)
	if err != nil {
		return err
	}
	stopQueries, err := o.store.OnAgentQuery(o.cfg.Pool, o.answerQuery)
	if err != nil {
		return err
	}
	o.leavePool = func() {
		stopQueries()
		stopPoolRings()
		stopOwnRings()
	}
	return nil
}

// ID is the holder that the owner's commits name.
func (o *Owner) ID() string { return o.id }

func (o *Owner) handles() []*handle {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.sessions))
}

func (o *Owner) pokeAll() {
	for _, h := range o.handles() {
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
	able := o.phase() == serving && !o.stuck.Load() && o.ctx.Err() == nil
	if !able || o.sessions[session] != nil || time.Now().Before(o.declined[session]) || !o.makeRoom() {
		return
	}
	h := &handle{at: streams.Address{Pool: o.cfg.Pool, Session: session}}
	h.mailbox = newMailbox(
		func() receiver { return o.newSession(h) },
		func(err error, last bool) { o.ended(h, err, last) },
	)
	o.sessions[session] = h
	o.actors.Add(1)
	h.mailbox.poke()
}

// ended hears why a session's receiver ended. last says that no other follows it.
func (o *Owner) ended(h *handle, err error, last bool) {
	log := o.cfg.Log.With("session", h.at.Session)
	decline := false
	crash, panicked := errors.AsType[panicError](err)
	switch {
	case panicked:
		log.Error("a session's actor panicked", "panic", crash.value, "stack", string(crash.stack))
		decline = true
	case errors.Is(err, errDone), errors.Is(err, errHeld), o.ctx.Err() != nil:
	case !errors.Is(err, streams.ErrFenced):
		log.Error("cannot run a session", "error", err)
		decline = true
	case h.claimed.Load():
		log.Warn("another owner has taken a session over")
	}
	if !last {
		return
	}
	defer o.actors.Done()
	o.mu.Lock()
	delete(o.sessions, h.at.Session)
	o.unlistIdle(h)
	if decline {
		o.declined[h.at.Session] = time.Now().Add(declineFor)
	}
	o.mu.Unlock()
	if (errors.Is(err, errDone) || errors.Is(err, streams.ErrFenced)) && h.claimed.Load() && o.phase() != suspending {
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
	refusal := o.rules.Access.CheckAgent(events.Spec{Agent: name})
	if refusal == nil {
		refusal = events.ErrUnknownAgent.With("there is no agent %q", name)
	}
	return nil, refusal.With("%s; this pool has %s", refusal, cmp.Or(strings.Join(o.agentNames(), ", "), "none"))
}

// agentNames puts the default first.
func (o *Owner) agentNames() []string {
	names := slices.Sorted(maps.Keys(o.cfg.Drivers))
	i := slices.Index(names, o.cfg.DefaultAgent)
	if i < 0 {
		return names
	}
	return slices.Insert(slices.Delete(names, i, i+1), 0, o.cfg.DefaultAgent)
}
