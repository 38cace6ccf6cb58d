package intake

import (
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/events"
)

// ErrBusy says that there is no room for a body now. Answer it with 503 and Retry-After.
// It is an [events.ErrUnavailable], but no other such error matches it.
var ErrBusy = fmt.Errorf("%w", events.ErrUnavailable.With(
	"the edge has no room for more request bodies just now (limits.bodies); send the request again shortly"))

const (
	// small is the largest claim that may use the room kept for small bodies.
	small = 1 << 20
	// step is how many bytes must arrive to count as progress.
	step = 32 << 10
	// lagging is the waste, in byte-seconds, past which a body loses its place to any other.
	lagging = 1 << 20
	// maxGarbage is how much large bodies may leave behind before it is collected.
	maxGarbage = 48 << 20
)

// budget divides the memory for bodies into four pools:
//
//	            small bodies   any body
//	trusted         1/8          1/2
//	strangers       1/8          1/4
//
// So strangers never take a trusted request's room, and uploads never take the
// room of an answer to a gate. An empty pool for any body takes one of any size,
// or a body within its own limit but past the pool's could never be sent.
//
// A stranger pays only for bytes that have arrived, so holding room costs
// bandwidth. When their pool is full, a body that is still arriving is evicted,
// and one that merely sits there always goes first: see [pool.victim].
type budget struct {
	refused prometheus.Counter

	mu                 sync.Mutex
	trusted, strangers share
	garbage            int64 // released since the last collection
}

type share struct{ small, any pool }

type pool struct {
	size, used int64
	claims     map[*claim]struct{}
}

// claim is one request's part of a pool. The budget's mutex guards it.
type claim struct {
	pool  *pool
	bytes int64
	// declared is the length that the request announced, if any.
	declared     int64
	began, moved time.Time
	// interrupt ends a read that is waiting for the sender. While it is set, the claim may be evicted.
	interrupt func()
	evicted   bool
}

func newBudget(size int64, refused prometheus.Counter) *budget {
	part := func(divisor int64) pool { return pool{size: size / divisor, claims: map[*claim]struct{}{}} }
	return &budget{
		refused:   refused,
		trusted:   share{small: part(8), any: part(2)},
		strangers: share{small: part(8), any: part(4)},
	}
}

func (b *budget) used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.trusted.small.used + b.trusted.any.used + b.strangers.small.used + b.strangers.any.used
}

// hold sets the size of a claim.
func (b *budget) hold(c *claim, trusted bool, bytes int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.place(c, trusted, bytes)
}

// grow adds bytes that have just arrived.
func (b *budget) grow(c *claim, trusted bool, bytes int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	total := c.bytes + bytes
	if total/step > c.bytes/step {
		c.moved = time.Now()
	}
	return b.place(c, trusted, total)
}

// arriving lets a claim be evicted through interrupt, until done is called.
func (b *budget) arriving(c *claim, declared int64, interrupt func()) (done func() (evicted bool)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c.declared = declared
	c.began = time.Now()
	c.moved = c.began
	c.interrupt = interrupt
	return func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		c.interrupt = nil
		return c.evicted
	}
}

// release gives a claim's room back. The bytes of a large one are then garbage,
// and left alone the collector would let that grow as large again as all that is
// live. So room is not given out again and again without a collection.
func (b *budget) release(c *claim) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.bytes > small {
		b.garbage += c.bytes
	}
	if b.garbage > maxGarbage {
		b.garbage = 0
		b.mu.Unlock()
		runtime.GC()
		b.mu.Lock()
	}
	c.leave()
}

// place moves a claim to a pool that has room for it. One that is refused is left holding nothing.
func (b *budget) place(c *claim, trusted bool, bytes int64) error {
	if c.evicted {
		return ErrBusy
	}
	c.leave()
	s := &b.strangers
	if trusted {
		s = &b.trusted
	}
	isSmall := max(bytes, c.declared) <= min(small, s.small.size)
	for {
		switch {
		case isSmall && s.small.fits(bytes):
			s.small.add(c, bytes)
			return nil
		case s.any.fits(bytes) || s.any.used == 0:
			s.any.add(c, bytes)
			return nil
		}
		var victim *claim
		if isSmall {
			victim, _ = s.small.mostWasteful()
		} else {
			victim = s.any.victim(c)
		}
		b.refused.Inc()
		if victim == nil {
			return ErrBusy
		}
		victim.evicted = true
		victim.leave()
		victim.interrupt()
	}
}

func (c *claim) leave() {
	if c.pool != nil {
		c.pool.used -= c.bytes
		delete(c.pool.claims, c)
	}
	c.pool = nil
	c.bytes = 0
}

func (p *pool) fits(bytes int64) bool { return p.used+bytes <= p.size }

func (p *pool) add(c *claim, bytes int64) {
	c.pool = p
	c.bytes = bytes
	p.used += bytes
	p.claims[c] = struct{}{}
}

// mostWasteful finds the arriving body with the greatest product of the bytes
// that it holds and the seconds since it made progress. A real delivery is small
// and arrives at once, so only a flood at the link's full rate can outdo it.
func (p *pool) mostWasteful() (worst *claim, waste float64) {
	now := time.Now()
	for c := range p.claims {
		w := float64(c.bytes) * now.Sub(c.moved).Seconds()
		if c.interrupt != nil && w >= waste {
			worst = c
			waste = w
		}
	}
	return worst, waste
}

// victim chooses the body that gives way to a large one, or nil if none should.
// A lagging one goes first. Among those that keep pace the youngest goes, so the
// oldest always finishes, and large bodies cannot evict each other for ever.
func (p *pool) victim(asker *claim) *claim {
	if worst, waste := p.mostWasteful(); waste > lagging {
		return worst
	}
	var youngest *claim
	began := asker.began
	for c := range p.claims {
		if c.interrupt != nil && c.began.After(began) {
			youngest = c
			began = c.began
		}
	}
	return youngest
}
