package actors

import (
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

const (
	// freshBeat is how recent a beat must be for its owner to be sent work, or
	// for this owner to trust that it would hear others.
	freshBeat = 4 * streams.BeatInterval
	// forgetAfter bounds the record of owners that have come and gone.
	forgetAfter = 10 * time.Minute
)

// peers is what an owner knows of its pool. A wrong guess here costs a turn,
// never a promise: the fence decides who writes.
type peers struct {
	self, predecessor string
	grace             time.Duration
	solo              bool

	mu     sync.Mutex
	owners map[string]*peer
	// Another owner's silence means something only if this one could have heard
	// it and could have committed. So this owner also listens to its own beats.
	wellSince    time.Time // since when JetStream has answered; zero if it does not
	hearingSince time.Time // since when its own beats have come back without a break
	lastEcho     time.Time // the last of them
	canJudge     bool      // both have lasted for the grace period
}

type peer struct {
	streams.Beat
	heard time.Time
	gone  bool
}

func newPeers(self string, cfg Config) *peers {
	return &peers{
		self:        self,
		predecessor: cfg.Predecessor,
		grace:       cfg.TakeoverGrace,
		solo:        cfg.Solo,
		owners:      map[string]*peer{},
	}
}

func (p *peers) hear(b streams.Beat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if b.Owner != p.self {
		p.owners[b.Owner] = &peer{Beat: b, heard: now}
		return
	}
	if now.Sub(p.lastEcho) > freshBeat {
		p.hearingSince = now // it was cut off or paused, and others' silence meant nothing
	}
	p.lastEcho = now
}

func (p *peers) probed(well bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !well {
		p.wellSince = time.Time{}
	} else if p.wellSince.IsZero() {
		p.wellSince = time.Now()
	}
}

// wellFor is how long JetStream has been answering.
func (p *peers) wellFor() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wellSince.IsZero() {
		return 0
	}
	return max(time.Since(p.wellSince), 1)
}

// listenedFor is how long this owner has been able to hear others and to commit.
// The caller holds the lock.
func (p *peers) listenedFor(now time.Time) time.Duration {
	if p.wellSince.IsZero() || now.Sub(p.lastEcho) > freshBeat {
		return 0
	}
	return min(now.Sub(p.wellSince), now.Sub(p.hearingSince))
}

func (p *peers) listeningFor() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listenedFor(time.Now())
}

// review gives up on owners that have been silent for the whole grace period
// while this one could have heard them. It reports whether sessions may have
// become free to claim.
func (p *peers) review() (freed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	couldJudge := p.canJudge
	p.canJudge = p.listenedFor(now) >= p.grace
	if !p.canJudge {
		return false
	}
	for id, other := range p.owners {
		silence := now.Sub(other.heard)
		if !other.gone && silence >= p.grace {
			other.gone = true
			freed = true
		}
		if silence > forgetAfter {
			delete(p.owners, id)
		}
	}
	return freed || !couldJudge
}

// gone reports whether a holder's sessions may be claimed. This owner's own
// may: it asks only about sessions for which it has no actor.
func (p *peers) gone(holder string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if holder == p.self || holder == p.predecessor {
		return true
	}
	if other := p.owners[holder]; other != nil {
		return other.gone
	}
	return p.solo || p.canJudge
}

func (o *peer) available() bool {
	return time.Since(o.heard) <= freshBeat && !o.Draining && o.Sessions < o.MaxSessions
}

// available lists the other owners that could take a session.
func (p *peers) available() (ids []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, other := range p.owners {
		if other.available() {
			ids = append(ids, id)
		}
	}
	return ids
}

// releases counts the owners that could take a session: those of a release that
// has no runners, which would mark a running turn lost, and the rest.
func (p *peers) releases() (older, current int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.owners {
		switch {
		case !other.available():
		case other.Protocol == 0:
			older++
		default:
			current++
		}
	}
	return older, current
}

// successor picks an owner that could adopt a session's turn, or returns "".
func (p *peers) successor(session string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var best, bestRank string
	for id, other := range p.owners {
		rank := events.Digest([]byte(id + session))
		if other.available() && other.Protocol > 0 && rank > bestRank {
			best = id
			bestRank = rank
		}
	}
	return best
}

// lighter returns the least loaded owner, or "" if that is this one. It counts
// a session against the one returned, so that a burst spreads between beats.
func (p *peers) lighter(load, capacity int) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var best *peer
	least := float64(load) / float64(capacity)
	for _, other := range p.owners {
		share := float64(other.Sessions) / float64(other.MaxSessions)
		if other.available() && share < least {
			best = other
			least = share
		}
	}
	if best == nil {
		return ""
	}
	best.Sessions++
	return best.Owner
}

// fallsTo spreads sessions over owners by rendezvous hashing, so that owners
// who know the same peers agree without talking.
func fallsTo(session, self string, others []string) bool {
	own := events.Digest([]byte(self + session))
	return !slices.ContainsFunc(others, func(other string) bool {
		return events.Digest([]byte(other+session)) > own
	})
}

// workingIn reports whether another owner has a turn running in a folder.
func (p *peers) workingIn(folder string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.owners {
		if time.Since(other.heard) <= freshBeat && slices.Contains(other.Folders, folder) {
			return true
		}
	}
	return false
}
