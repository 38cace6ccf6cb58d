package runner

import (
	"time"

	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/retry"
)

var _ agents.Pacer = (*host)(nil)

const (
	// trickleBytes is the most that an agent writes in a TextInterval while it trickles.
	// One that writes more might fill its pipe, which some systems keep to 16 KiB.
	trickleBytes = 8 << 10
	// maxTrickleBytes is the most for any longer interval. Only an owner that is short of
	// processor time asks for one, and then a full pipe costs less than a wake for each piece.
	maxTrickleBytes = 32 << 10
	// trickleFrames of nothing but text show a trickle. A quick turn has fewer, and never waits.
	trickleFrames = 2
	// restSlack lets a driver that has rested read its agent before the timer sends the text.
	restSlack = 5 * time.Millisecond
)

// pace is what a runner knows of how fast its agent writes.
type pace struct {
	// resting is set from when the driver begins to rest until it has handled its next
	// read. Text waits for the end of that read, so that all of it shares a frame.
	resting bool
	// read counts the agent's bytes from since on.
	read  int
	since time.Time
	// flooded says that the last whole interval had more than a trickle.
	flooded bool
	// asked is the interval that the owner last asked for, or zero.
	asked time.Duration
}

// interval is the least time between frames that hold only a little text.
func (p *pace) interval() time.Duration { return min(max(p.asked, TextInterval), MaxTextInterval) }

func (p *pace) count(now time.Time, read int) (trickles bool) {
	limit := min(trickleBytes*int(p.interval()/TextInterval), maxTrickleBytes)
	p.read += read
	trickles = !p.flooded && p.read <= limit
	if now.Sub(p.since) >= p.interval() {
		p.since = now
		p.flooded = p.read > limit
		p.read = 0
	}
	return trickles
}

// Rest implements [agents.Pacer]. Whatever the agent writes meanwhile is late by at
// most the interval, or by maxRest while the owner is slow to store text.
func (h *host) Rest(read int) (wait func()) {
	rest := h.runner.beginRest(read)
	if rest == 0 {
		return nil
	}
	return func() { _ = retry.Sleep(h.ctx, rest) } // the driver's next call will say if the runner has quit
}

func (r *Runner) beginRest(read int) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.spool
	now := time.Now()
	heard := len(s.text.text) > 0 || s.lastTextHeard.After(s.lastRead)
	s.lastRead = now
	trickles := s.pace.count(now, read)
	s.pace.resting = trickles && heard && s.textFrames >= trickleFrames && r.conn != nil && r.turn != nil
	r.sendTextIfDue(now)
	if !s.pace.resting {
		return 0
	}
	waited := now.Sub(s.lastTextSent)
	interval := s.pace.interval()
	switch {
	case waited < interval:
		return interval - waited
	case s.acked < s.lastTextFrame:
		return min(waited, maxRest)
	}
	return interval // a call's output is due later still
}
