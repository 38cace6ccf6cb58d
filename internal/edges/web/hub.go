package web

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

const (
	// ringBytes bounds the events that a hub keeps for readers who are a little behind.
	ringBytes = 1 << 20
	// keptTurns is how many finished turns a hub keeps for pages that are.
	keptTurns = 3
)

// hubs has one hub for each session that anyone is reading on this edge.
type hubs struct {
	count prometheus.Gauge

	mu  sync.Mutex
	all map[string]*hub
}

// hub follows one session for all its readers, so that reads from NATS do not
// grow with them. It never waits for a reader: each takes what it lacks at its
// own pace. It follows as the operator, so each reader checks its own access.
type hub struct {
	cancel  context.CancelFunc
	readers int // guarded by hubs.mu
	painter painter

	mu      sync.Mutex
	session *client.Session
	// state is nil until the follower has begun. After err is set, nothing changes.
	state *events.State
	err   error
	// ring ends at state.Seq, and has no holes.
	ring  []frame
	bytes int
	ended []events.Turn
	// news is closed and replaced at each change.
	news chan struct{}
}

// frame is an event, encoded once for every reader.
type frame struct {
	seq      uint64
	data     []byte
	unshares bool
}

func frameOf(e events.Event) frame {
	configured, _ := e.Body.(events.SessionConfigured)
	data, _ := e.MarshalJSON() // it cannot fail, and is one line already
	return frame{e.Seq, fmt.Appendf(nil, "id: %d\ndata: %s\n\n", e.Seq, data), len(configured.Change.Unshare) > 0}
}

func (hs *hubs) join(operator *client.Client, session string) (h *hub, leave func()) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h = hs.all[session]
	if h == nil || h.failed() {
		if hs.all == nil {
			hs.all = map[string]*hub{}
		}
		ctx, cancel := context.WithCancel(context.Background())
		h = &hub{cancel: cancel, news: make(chan struct{})}
		hs.all[session] = h
		hs.count.Inc()
		go func() {
			defer hs.count.Dec()
			err := h.follow(ctx, operator, session)
			h.change(func() { h.err = err })
		}()
	}
	h.readers++
	return h, func() {
		hs.mu.Lock()
		defer hs.mu.Unlock()
		h.readers--
		if h.readers == 0 {
			h.cancel()
			if hs.all[session] == h {
				delete(hs.all, session)
			}
		}
	}
}

func (h *hub) failed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err != nil
}

func (h *hub) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit()
	close(h.news)
	h.news = make(chan struct{})
}

// follow ends at the first error. Readers are told of it and come back, so an
// outage is never mistaken for silence.
func (h *hub) follow(ctx context.Context, operator *client.Client, id string) error {
	session, err := operator.Session(ctx, id)
	if err != nil {
		return err
	}
	f, err := session.Follow(ctx)
	if err != nil {
		return err
	}
	defer f.Close()
	restart := func() {
		h.session = session
		h.state = f.State().Clone()
		h.ring = nil
		h.bytes = 0
		h.ended = nil
	}
	h.change(restart)
	for {
		u, err := f.Next(ctx)
		switch {
		case err != nil:
			return err
		case u.Resync || f.State().Deleted != nil: // either may jump
			h.change(restart)
		default:
			next := frameOf(u.Event)
			h.change(func() { h.add(u.Event, next) })
		}
	}
}

func (h *hub) add(e events.Event, next frame) {
	h.state.Apply(e)
	h.ring = append(h.ring, next)
	h.bytes = h.bytes + len(next.data)
	for h.bytes > ringBytes && len(h.ring) > 1 {
		h.bytes -= len(h.ring[0].data)
		h.ring[0] = frame{}
		h.ring = h.ring[1:]
	}
	if turn, ok := e.Turn(); ok {
		h.ended = append(slices.Clone(h.ended[max(len(h.ended)-keptTurns+1, 0):]), turn)
	}
}

// since returns some of the frames after a seq. behind says that the next one
// has left the ring. With neither, news is closed when there may be more.
func (h *hub) since(after uint64) (frames []frame, behind bool, news <-chan struct{}, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.state == nil || after >= h.state.Seq {
		return nil, false, h.news, h.err
	}
	missing := h.state.Seq - after
	if missing > uint64(len(h.ring)) {
		return nil, true, nil, nil
	}
	frames = h.ring[len(h.ring)-int(missing):]
	return slices.Clone(frames[:min(len(frames), 256)]), false, nil, nil
}
