package discord

import (
	"context"
	"encoding/json"
	"sync"
	"time"
)

// session is what it takes to resume. It is stored, so that a restart or a new
// leader spends no Identify, and is sent the clicks that came in between.
type session struct {
	ID  string `json:"id,omitempty"`
	URL string `json:"url,omitempty"`
	// Seq is the last event that, with all before it, needs nothing more.
	Seq int64 `json:"seq,omitempty"`
}

// progress is a session that events advance, in whatever order they are handled.
type progress struct {
	mu      sync.Mutex
	session session
	pending map[int64]bool
}

func (p *progress) reset(s session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.session = s
	p.pending = map[int64]bool{}
}

// note records that an event has arrived, and whether it is yet to be handled.
func (p *progress) note(seq int64, pending bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.session.Seq = max(p.session.Seq, seq)
	if pending {
		p.pending[seq] = true
	} else {
		delete(p.pending, seq)
	}
}

func (p *progress) safe() session {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.session
	for seq := range p.pending {
		s.Seq = min(s.Seq, seq-1)
	}
	return s
}

func (l *listener) loadSession(ctx context.Context) (s session, _ error) {
	data, err := l.host.Load(ctx, "session-"+l.me)
	if err != nil {
		return s, err
	}
	_ = json.Unmarshal(data, &s) // None, or an unreadable one, costs an Identify.
	return s, nil
}

// saveSession may fail: an older Seq only has events sent again.
func (l *listener) saveSession(ctx context.Context, s session) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := l.host.Update(ctx, "session-"+l.me, func([]byte) ([]byte, error) { return json.Marshal(s) }); err != nil {
		l.opts.Log.Debug("the gateway session was not saved", "error", err)
	}
}
