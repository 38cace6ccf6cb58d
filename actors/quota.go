package actors

import (
	"slices"
	"sync"
	"time"
)

// quota shares a number of slots among actors. Each actor asks on behalf of a
// party, which is a user or a route. The parties that wait are served in rotation,
// and a party's own actors in the order that they asked.
//
// No call blocks: an actor that must wait is poked when its slot is ready.
type quota struct {
	size int
	// spare slots are beyond size, and only for a party that holds none.
	spare int

	mu      sync.Mutex
	holders map[*mailbox]holder
	held    map[string]int // slots, by party
	// rotation has each party that waits, the next to be served first. queues has
	// their actors, and waiting each actor's party.
	rotation []string
	queues   map[string][]*mailbox
	waiting  map[*mailbox]string
	// stalledSince is when the wait began, or an actor that waited was last served.
	stalledSince time.Time
}

type holder struct {
	party string
	use   slotUse
}

// slotUse is what a holder does with its slot, as of its last call.
type slotUse int

const (
	slotBusy slotUse = iota
	slotIdle
	// slotReluctant is idle, but would lose work by giving the slot up.
	slotReluctant
	// slotYielding has agreed to give it up.
	slotYielding
)

func newQuota(size int) *quota { return newQuotaWithSpare(size, 0) }

func newQuotaWithSpare(size, spare int) *quota {
	return &quota{
		size:    size,
		spare:   spare,
		holders: map[*mailbox]holder{},
		held:    map[string]int{},
		queues:  map[string][]*mailbox{},
		waiting: map[*mailbox]string{},
	}
}

// acquire is acquireFor among actors that are all of one party.
func (q *quota) acquire(actor *mailbox, pokeIdle bool) bool { return q.acquireFor("", actor, pokeIdle) }

// acquireFor reports whether the actor has a slot, and queues it for one if not.
// With pokeIdle, joining the queue wakes the idle holders, so that one can yield.
func (q *quota) acquireFor(party string, actor *mailbox, pokeIdle bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, holds := q.holders[actor]; holds || q.hasRoomFor(party) {
		q.hold(party, actor)
		return true
	}
	if queuedFor, waits := q.waiting[actor]; waits && queuedFor == party {
		return false
	}
	q.dequeue(actor)
	q.enqueue(party, actor)
	if pokeIdle {
		q.pokeIdle()
	}
	return false
}

// force gives the actor a slot even if there is none free, for an agent that is running already.
func (q *quota) force(party string, actor *mailbox) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hold(party, actor)
}

// release gives up the actor's slot, or its wait for one.
func (q *quota) release(actor *mailbox) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dequeue(actor)
	if h, holds := q.holders[actor]; holds {
		delete(q.holders, actor)
		q.uncount(h.party)
		q.serve()
		q.pokeIdle() // one slot may not have been enough
	}
}

// hasRoomFor is false for every party that waits, since serve follows whatever makes room.
func (q *quota) hasRoomFor(party string) bool {
	return len(q.holders) < q.size || len(q.holders) < q.size+q.spare && q.held[party] == 0
}

func (q *quota) hold(party string, actor *mailbox) {
	old, had := q.holders[actor]
	q.dequeue(actor)
	q.holders[actor] = holder{party: party}
	q.held[party]++
	if !had {
		return
	}
	q.uncount(old.party)
	if old.party != party {
		q.serve() // the old party may now have a right to a spare slot
	}
}

func (q *quota) uncount(party string) {
	q.held[party]--
	if q.held[party] == 0 {
		delete(q.held, party)
	}
}

// serve gives out whatever slots are free.
func (q *quota) serve() {
	for {
		i := slices.IndexFunc(q.rotation, q.hasRoomFor)
		if i < 0 {
			return
		}
		party := q.rotation[i]
		q.rotation = append(slices.Delete(q.rotation, i, i+1), party)
		actor := q.queues[party][0]
		q.hold(party, actor)
		q.stalledSince = time.Now()
		actor.poke()
	}
}

func (q *quota) enqueue(party string, actor *mailbox) {
	if len(q.waiting) == 0 {
		q.stalledSince = time.Now()
	}
	if len(q.queues[party]) == 0 {
		q.rotation = append(q.rotation, party)
	}
	q.queues[party] = append(q.queues[party], actor)
	q.waiting[actor] = party
}

func (q *quota) dequeue(actor *mailbox) {
	party, waits := q.waiting[actor]
	if !waits {
		return
	}
	delete(q.waiting, actor)
	i := slices.Index(q.queues[party], actor)
	q.queues[party] = slices.Delete(q.queues[party], i, i+1)
	if len(q.queues[party]) == 0 {
		delete(q.queues, party)
		q.rotation = slices.DeleteFunc(q.rotation, func(p string) bool { return p == party })
	}
}

func (q *quota) pokeIdle() {
	if len(q.waiting) == 0 {
		return
	}
	for actor, h := range q.holders {
		if h.use == slotIdle || h.use == slotReluctant {
			actor.poke()
		}
	}
}

// mustYield is for a holder between turns. It reports whether giving up its slot
// would help an actor that waits. After true, the holder must release it.
//
// A reluctant holder goes last: when every other is as reluctant, or nobody has
// been served within fairShare. It must ask again from time to time.
func (q *quota) mustYield(actor *mailbox, reluctant bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	h, holds := q.holders[actor]
	if !holds {
		return false
	}
	h.use = slotIdle
	if reluctant {
		h.use = slotReluctant
	}
	q.holders[actor] = h
	if len(q.waiting) == 0 {
		return false
	}

	var all, own [slotYielding + 1]int
	for _, other := range q.holders {
		all[other.use]++
		if other.party == h.party {
			own[other.use]++
		}
	}
	if reluctant && all[slotBusy]+all[slotIdle] > 0 && time.Since(q.stalledSince) < fairShare {
		return false
	}
	staying := len(q.holders) - all[slotYielding]
	servable := min(len(q.waiting), q.size-all[slotBusy])
	emptyHanded := q.emptyHanded()
	switch {
	case servable > 0 && staying+servable > q.size:
	case emptyHanded > 0 && staying+emptyHanded > q.size+q.spare:
	case servable <= 0 && len(q.queues[h.party]) > 0 && own[slotBusy]+own[slotYielding] == 0:
		// Only its idle slots keep the holder's own party from a spare one.
	default:
		return false
	}
	h.use = slotYielding
	q.holders[actor] = h
	return true
}

// emptyHanded counts the parties that wait and hold no slot.
func (q *quota) emptyHanded() (count int) {
	for _, party := range q.rotation {
		if q.held[party] == 0 {
			count++
		}
	}
	return count
}

// starves reports whether a party waits and holds no slot.
func (q *quota) starves() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.emptyHanded() > 0
}

func (q *quota) counts() (holding, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.holders), len(q.waiting)
}
