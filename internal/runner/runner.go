package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/belay/belay/internal/agents"
)

// Config sets up a [Runner].
type Config struct {
	// ID is the runner's address. No other runner ever has it.
	ID      string
	Session string
	Driver  agents.Driver
	Network Network
	// Fingerprint is passed on in each [Welcome].
	Fingerprint string
	// Seek asks the pool for an owner, and is repeated while the runner has none.
	// It reports whether the session is held by a release that has no runners.
	// If it is nil, the runner never ends for want of an owner.
	Seek func(ctx context.Context) (heldByOlder bool)
	// TurnEnded, if set, is called after each turn. It must not block.
	TurnEnded func()
	// Guard is set if the runner's machine is not its owner's.
	Guard Guard
}

// errQuit fails whatever a driver still waits for when its runner ends.
var errQuit = errors.New("the session has gone")

// Runner runs one session's turns, for whichever owner holds the session.
type Runner struct {
	// Fixed.
	cfg  Config
	ctx  context.Context // ends when the runner begins to quit
	quit context.CancelFunc
	done chan struct{}
	// steerWaiting holds word that a steering message is waiting.
	steerWaiting chan struct{}
	// work counts the goroutines that must end before the runner has.
	work sync.WaitGroup

	mu    sync.Mutex
	conn  *conn // nil while no owner is attached
	term  Term
	last  packet // the open packet of the latest connection, without its data
	lease lease
	spool spool

	generation uint64 // the latest that was started or stopped
	turn       *turn  // nil between turns
	agent      *host  // nil if none has started, or it has been closed

	hasJob  bool
	jobDone []byte // the job's Done frame, once it has ended

	calls    map[uint64]*call
	lastCall uint64
}

// New returns a runner that waits for an owner to attach.
func New(cfg Config) (*Runner, error) {
	r := &Runner{cfg: cfg, done: make(chan struct{}), calls: map[uint64]*call{}}
	r.ctx, r.quit = context.WithCancel(context.Background())
	r.lease = newLease()
	r.steerWaiting = make(chan struct{}, 1)
	stopListening, err := cfg.Network.Listen(cfg.ID, r.receive)
	if err != nil {
		return nil, err
	}
	if cfg.Seek != nil {
		r.work.Go(r.watchOwner)
	}
	context.AfterFunc(r.ctx, func() {
		r.shutDown()
		stopListening()
		close(r.done)
	})
	return r, nil
}

// Done is closed once the runner has ended, and its agent and all the agent's
// descendants are dead.
func (r *Runner) Done() <-chan struct{} { return r.done }

// Close ends the runner, and waits for [Runner.Done]. A running turn gets no ending.
func (r *Runner) Close() {
	r.quit()
	<-r.done
}

func (r *Runner) shutDown() {
	_ = r.closeAgent("") // a runner that is quitting has nobody to tell
	r.work.Wait()
	_ = r.closeAgent("") // one may have been starting
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spool.stopTimer()
	r.disconnect(closedExited)
}

func (r *Runner) receive(data []byte) {
	p, ok := decodePacket(data)
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	current := r.conn != nil && p.conn == r.conn.id && p.from == r.conn.peer
	switch {
	case current && p.kind == kindClose:
		r.conn = nil
		r.lease.end()
	case current:
		r.serve(p)
	case p.kind == kindOpen:
		r.open(p)
	case p.kind != kindClose:
		r.refuse(p, closedBroken)
	}
}

func (r *Runner) refuse(p packet, reason string) {
	r.cfg.Network.Send(p.from, packet{kind: kindClose, conn: p.conn, from: r.cfg.ID, data: []byte(reason)}.encode())
}

func (r *Runner) disconnect(reason string) {
	if r.conn != nil {
		r.conn.close(reason)
		r.conn = nil
		r.lease.end()
	}
}

// open takes a new connection, unless a later one has been seen. Within a term
// there is one owner, which numbers its connections in order.
func (r *Runner) open(p packet) {
	line, _, _ := bytes.Cut(p.data, []byte("\n"))
	var first Order
	if json.Unmarshal(line, &first) != nil || first.Attach == nil {
		r.refuse(p, closedBroken)
		return
	}
	attach := *first.Attach
	switch rank := attach.Term.compare(r.term); {
	case rank < 0:
		r.refuse(p, closedSuperseded)
		return
	case rank == 0 && p.conn <= r.last.conn:
		r.refuse(p, closedBroken)
		return
	case rank > 0:
		r.disconnect(closedSuperseded)
	}
	r.term = attach.Term
	r.last = packet{conn: p.conn, from: p.from}
	r.lease.adoptWithin = attach.AdoptWithin
	r.conn = &conn{network: r.cfg.Network, self: r.cfg.ID, peer: p.from, id: p.conn}
	r.replay(attach.After)
	r.serve(p)
}

// replay tells a new connection all that the log lacks, and all that the agent waits for.
func (r *Runner) replay(after uint64) {
	welcome := Welcome{Protocol: Protocol, Generation: r.generation, Fingerprint: r.cfg.Fingerprint}
	r.conn.write(encodeMessage(Frame{Welcome: &welcome}))
	for _, frame := range r.spool.after(after) {
		r.conn.write(frame)
	}
	r.spoolText()
	if r.turn != nil && len(r.turn.waiting) > 0 {
		r.conn.write(encodeMessage(Frame{Waiting: r.turn.waitingAsks()}))
	}
	for _, id := range slices.Sorted(maps.Keys(r.calls)) {
		r.conn.write(r.calls[id].frame)
	}
	if r.jobDone != nil {
		r.conn.write(r.jobDone)
	}
	r.sendWake()
}

// serve takes a packet of the present connection.
func (r *Runner) serve(p packet) {
	r.lease.renew(p.heartbeat)
	repeated := p.kind == kindOpen && r.conn.received > 0
	if !repeated && r.conn.accept(p) != nil {
		r.disconnect(closedBroken)
		return
	}
	if repeated || p.kind == kindPing {
		r.conn.send(kindData, nil)
	}
	for r.conn != nil {
		message := r.conn.next()
		if message == nil {
			r.conn.flush()
			return
		}
		var order Order
		if json.Unmarshal(message, &order) != nil {
			r.disconnect(closedBroken)
			return
		}
		r.obey(order)
	}
}

func (r *Runner) obey(order Order) {
	if order.Ack > 0 {
		r.onAck(order)
	}
	switch {
	case r.ctx.Err() != nil:
	case order.Start != nil:
		r.start(*order.Start)
	case order.Stop > 0:
		r.stop(order.Stop)
	case order.Steer:
		steers{r}.announce()
	case order.Yield > 0:
		r.yield(order.Yield)
	case order.Verdict != nil:
		r.settle(*order.Verdict)
	case order.Result != nil:
		r.finishCall(*order.Result)
	case order.Job != nil:
		r.startJob(*order.Job)
	case order.Detach != nil:
		r.lease.adoptWithin = *order.Detach
		r.lease.detached = true
		r.conn = nil
		r.lease.end()
	case order.Quit:
		r.quit()
	}
}

// flush sends what has been written to the connection, if there is one.
func (r *Runner) flush() {
	if r.conn != nil {
		r.conn.flush()
	}
}
