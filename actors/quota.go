package actors

import (
	"slices"
	"sync"
	"time"
)

// quota shares a number of slots among actors, first come first served. No call
// blocks: an actor that must wait is poked when its slot is ready.
type quota struct {
	size int

	mu      sync.Mutex
	holders map[*mailbox]holder
	waiting []waiter
}

type holder struct {
	// yielding says that it has agreed to give up its slot.
	yielding bool
	// reluctant says that doing so would cost it work, as of when it was last asked.
	reluctant bool
}

type waiter struct {
	actor *mailbox
	since time.Time
}

func newQuota(size int) *quota { return &quota{size: size, holders: map[*mailbox]holder{}} }

// acquire reports whether the actor has a slot, and queues it for one if not.
// With pokeHolders, joining the queue wakes the holders, so that an idle one can yield.
func (q *quota) acquire(actor *mailbox, pokeHolders bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, holds := q.holders[actor]; holds || len(q.holders) < q.size {
		q.holders[actor] = holder{}
		return true
	}
	if slices.ContainsFunc(q.waiting, func(w waiter) bool { return w.actor == actor }) {
		return false
	}
	q.waiting = append(q.waiting, waiter{actor, time.Now()})
	if pokeHolders {
		for holder := range q.holders {
			holder.poke()
		}
	}
	return false
}

// force gives the actor a slot even if there is none free, for an agent that is running already.
func (q *quota) force(actor *mailbox) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.holders[actor] = holder{}
}

// mustYield reports whether someone waits for a slot that no other holder has
// agreed to yield. After true, the actor must release its own.
//
// A reluctant holder goes last: when every other is as reluctant, or none has
// yielded within fairShare. It must ask again from time to time.
func (q *quota) mustYield(actor *mailbox, reluctant bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, holds := q.holders[actor]; !holds {
		return false
	}
	q.holders[actor] = holder{reluctant: reluctant}
	if len(q.waiting) == 0 {
		return false
	}
	yielding, willing := 0, 0
	for _, h := range q.holders {
		if h.yielding {
			yielding++
		} else if !h.reluctant {
			willing++
		}
	}
	if yielding >= len(q.waiting) || reluctant && willing > 0 && time.Since(q.waiting[yielding].since) < fairShare {
		return false
	}
	q.holders[actor] = holder{yielding: true}
	return true
}

// release gives up the actor's slot, or its wait for one.
func (q *quota) release(actor *mailbox) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, holds := q.holders[actor]; !holds {
		q.waiting = slices.DeleteFunc(q.waiting, func(w waiter) bool { return w.actor == actor })
		return
	}
	delete(q.holders, actor)
	if len(q.waiting) > 0 && len(q.holders) < q.size {
		next := q.waiting[0].actor
		q.waiting = q.waiting[1:]
		q.holders[next] = holder{}
		next.poke()
	}
}

func (q *quota) counts() (holding, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.holders), len(q.waiting)
}
