package runner

import (
	"time"

	"github.com/belay/belay/internal/agents"
)

var _ agents.Pacer = (*host)(nil)

const (
	// trickleBytes is the most that an agent writes in a TextInterval while it trickles.
	// One that writes more might fill its pipe, which some systems keep to 16 KiB.
	trickleBytes = 8 << 10
	// maxTrickleBytes is the most for any longer time. Only an owner that is short of
	// processor time causes one, and then a full pipe costs less than a wake for each piece.
	maxTrickleBytes = 32 << 10
	// trickleFrames of nothing but text show a trickle. A turn whose text all
	// comes within a TextInterval never waits.
	trickleFrames = 2
	// restSlack lets a driver that has rested read its agent before the timer sends the text.
	restSlack = 5 * time.Millisecond
	// maxAckWait is how long past its interval a driver rests for want of an acknowledgement.
	// An owner that is slow to give them is short of processor time, and every runner
	// that wakes takes more from it. But the agent's next message may not be text.
	maxAckWait = time.Second
)

// pace is what a runner knows of how fast its agent writes.
//
// While text trickles, the driver rests until its last frame has been acknowledged
// and the interval has passed. An owner with many runners holds each acknowledgement
// back until then, so that a frame wakes its runner only once.
type pace struct {
	// resting is set from when the driver begins to rest until it has handled its next
	// read. Text waits for the end of that read, so that all of it shares a frame.
	resting bool
	// restEnds is nil until the first rest.
	restEnds *time.Timer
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
	span := max(p.interval(), min(now.Sub(p.since), maxAckWait))
	limit := min(trickleBytes*int(span/TextInterval), maxTrickleBytes)
	p.read += read
	trickles = !p.flooded && p.read <= limit
	if now.Sub(p.since) >= p.interval() {
		p.since = now
		p.flooded = p.read > limit
		p.read = 0
	}
	return trickles
}

// endRestIn does nothing unless the driver is resting.
func (p *pace) endRestIn(wait time.Duration) {
	if p.resting {
		p.restEnds.Reset(wait)
	}
}

// Rest implements [agents.Pacer].
func (h *host) Rest(read int) (wait func()) {
	over := h.runner.beginRest(read)
	if over == nil {
		return nil
	}
	return func() {
		select {
		case <-over:
		case <-h.ctx.Done(): // the driver's next call will say if the runner has quit
		}
	}
}

// beginRest returns nil if the driver should read on.
func (r *Runner) beginRest(read int) (over <-chan time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.spool
	now := time.Now()
	heard := len(s.text.text) > 0 || s.lastTextHeard.After(s.lastRead)
	s.lastRead = now
	trickles := s.pace.count(now, read)
	// The second frame may be held up, by an owner that is slow or has asked for a long interval.
	heldUp := len(s.text.text) > 0 && s.textFrames > 0 && now.Sub(s.lastTextSent) > TextInterval
	steady := s.textFrames >= trickleFrames || heldUp
	s.pace.resting = trickles && heard && steady && r.conn != nil && r.turn != nil
	r.sendTextIfDue(now)
	if !s.pace.resting {
		return nil
	}
	rest := s.untilNextFrame(now)
	switch {
	case s.acked < s.lastTextFrame:
		rest += maxAckWait
	case rest == 0:
		rest = s.pace.interval() // a call's output is due later still
	}
	if s.pace.restEnds == nil {
		s.pace.restEnds = time.NewTimer(rest)
	}
	s.pace.endRestIn(rest)
	return s.pace.restEnds.C
}

// untilNextFrame is what is left of the interval.
func (s *spool) untilNextFrame(now time.Time) time.Duration {
	return max(s.lastTextSent.Add(s.pace.interval()).Sub(now), 0)
}

func (r *Runner) onAck(order Order) {
	s := &r.spool
	now := time.Now()
	s.acknowledge(order.Ack)
	s.pace.asked = order.TextInterval
	switch {
	case !s.pace.resting:
		r.sendTextIfDue(now)
	case s.acked >= s.lastTextFrame:
		s.pace.endRestIn(s.untilNextFrame(now))
		if len(s.text.text) > 0 { // the driver sends it, unless it finds nothing more to read
			r.sendTextAfter(max(s.textDue().Sub(now), 0) + restSlack)
		}
	}
}
