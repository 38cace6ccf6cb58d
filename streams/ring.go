package streams

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// ringTimeout is how long a ring waits for its answer. A ring is only a hint:
// the owners' sweep finds whatever a lost one would have announced.
const ringTimeout = 500 * time.Millisecond

func (a Address) ringSubject() string { return "belay.ring." + a.Pool + "." + a.Session }

// Ring tells a holder that a command is in its inbox.
type Ring struct {
	// Letter has the command's place. If Whole, it has the command too.
	Letter
	// Whole marks the server's own copy of a command that it has stored, and
	// Prev is then the sequence of the one before it in that inbox, if any.
	Whole bool
	Prev  uint64
	// Runner is set, and nothing else, if the ring is from a runner with no owner.
	Runner string
	// Count is set, and nothing else, if a sweep has counted the commands in the inbox.
	Count uint64
}

// countRing begins a sweep's ring. A holder of the first release answers it, and ignores the count.
const countRing = "count:"

// Follows reports whether the ring carries the very next command after a
// cursor, so that the holder need not read it.
func (r Ring) Follows(at Cursor) bool {
	return r.Whole && r.Stream == at.Stream && r.Prev <= at.Seq && at.Seq < r.Seq
}

// ring tells the session's holder of the command at seq or, if nobody holds
// the session, asks its pool to.
func (s *Store) ring(to Address, seq uint64) {
	_, err := s.nc.Request(to.ringSubject(), strconv.AppendUint(nil, seq, 10), ringTimeout)
	if errors.Is(err, nats.ErrNoResponders) {
		s.RingPool(to)
	}
}

// RingPool asks any one owner of the pool to find the session a holder.
func (s *Store) RingPool(to Address) {
	_ = s.nc.Publish("belay.pool."+to.Pool, []byte(to.Session))
}

// RingOwner asks one owner to claim the session.
func (s *Store) RingOwner(owner string, to Address) {
	_ = s.nc.Publish("belay.claim."+owner, []byte(to.Session))
}

// OnRing answers rings as the session's holder, while able says that it can
// act as one. Neither function may block.
func (s *Store) OnRing(at Address, able func() bool, hear func(Ring)) (stop func(), err error) {
	if err := at.check(); err != nil {
		return nil, err
	}
	// A holder has read the log, so the number of shards is known.
	inbox := s.stream(shardOf(at.Session, int(s.shards.known.Load())).inbox())
	return s.subscribe(at.ringSubject(), "", func(m *nats.Msg) {
		if runner := runnerOf(m.Data); runner != "" {
			_ = m.Respond([]byte(runnerRing))
			hear(Ring{Runner: runner})
			return
		}
		var r Ring
		if id := inbox.incarnation.Load(); id != nil {
			r.Stream = *id
		}
		r.Seq = number(m.Header.Get("Nats-Sequence"))
		if r.Seq > 0 {
			// The server has republished the command itself.
			r.Letter = decodeLetter(r.Cursor, m.Data)
			r.Whole = true
			r.Prev = number(m.Header.Get("Nats-Last-Sequence"))
		} else {
			// A sender has rung with a sequence, or a sweep with a count or nothing.
			if able() {
				_ = m.Respond([]byte("held"))
			}
			if count, swept := strings.CutPrefix(string(m.Data), countRing); swept && number(count) > 0 {
				hear(Ring{Count: number(count)})
			}
			r.Seq = number(string(m.Data))
		}
		if r.Seq > 0 {
			hear(r)
		}
	})
}

// OnPoolRing shares the pool's rings with its other owners.
func (s *Store) OnPoolRing(pool string, hear func(session string)) (stop func(), err error) {
	return s.onSession("belay.pool.", pool, "owners", hear)
}

// OnOwnerRing hears the rings that are meant for one owner.
func (s *Store) OnOwnerRing(owner string, hear func(session string)) (stop func(), err error) {
	return s.onSession("belay.claim.", owner, "", hear)
}

func (s *Store) onSession(prefix, token, queue string, hear func(session string)) (stop func(), err error) {
	if err := checkTokens(token); err != nil {
		return nil, err
	}
	return s.subscribe(prefix+token, queue, func(m *nats.Msg) {
		if session := string(m.Data); checkTokens(session) == nil {
			hear(session)
		}
	})
}

// Unheld rings all the sessions at once, and returns those that no holder
// answered for.
func (s *Store) Unheld(sessions []Address) []Address {
	return s.ringAll(sessions, func(Address) []byte { return nil })
}

// RingBacklog is [Store.Unheld] that also tells each holder how many commands its inbox has.
func (s *Store) RingBacklog(backlog map[Address]uint64) []Address {
	return s.ringAll(slices.Collect(maps.Keys(backlog)), func(a Address) []byte {
		return strconv.AppendUint([]byte(countRing), backlog[a], 10)
	})
}

func (s *Store) ringAll(sessions []Address, body func(Address) []byte) []Address {
	if len(sessions) == 0 {
		return nil
	}
	prefix := s.nc.NewInbox() + "."
	replies := make(chan *nats.Msg, 2*len(sessions))
	sub, err := s.nc.ChanSubscribe(prefix+"*", replies)
	if err != nil {
		return nil
	}
	defer func() { _ = sub.Unsubscribe() }()
	for _, a := range sessions {
		_ = s.nc.PublishRequest(a.ringSubject(), prefix+a.Session, body(a))
	}

	held := collectHolders(replies, prefix, len(sessions))
	var unheld []Address
	for _, a := range sessions {
		if !held[a.Session] {
			unheld = append(unheld, a)
		}
	}
	return unheld
}

// collectHolders says for each session whether a holder answered, once all have
// a reply or the time for a ring is up.
func collectHolders(replies <-chan *nats.Msg, prefix string, sessions int) map[string]bool {
	held := map[string]bool{}
	deadline := time.After(ringTimeout)
	for len(held) < sessions {
		select {
		case m := <-replies:
			// The server's "no responders" has no body.
			session := strings.TrimPrefix(m.Subject, prefix)
			held[session] = held[session] || len(m.Data) > 0
		case <-deadline:
			return held
		}
	}
	return held
}

func (s *Store) subscribe(subject, queue string, handle nats.MsgHandler) (stop func(), err error) {
	sub, err := s.nc.QueueSubscribe(subject, queue, handle)
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, nil
}
