package runner

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

const (
	// MaxText is the most text in one frame. Even as JSON escapes it fits in a
	// commit, so the log never accounts for a part of a frame.
	MaxText = 32 << 10
	// TextInterval is the least time between frames that hold only a little text.
	TextInterval = 80 * time.Millisecond
	// MaxTextInterval is the most that an owner with many runners can make that.
	MaxTextInterval = time.Second
	// A call's output slows by toolSlowdown with each frame, as far as maxToolInterval.
	// A commit takes some 500 bytes, which is several lines of a long build's log.
	toolSlowdown    = 10 * time.Millisecond
	maxToolInterval = 2 * time.Second
	// maxRest bounds how long a driver that does not call Rest is kept from its next
	// message, which may not be text, while the owner is slow to store text.
	maxRest = 250 * time.Millisecond

	// The spool is full at attachedSpool bytes while an owner is there to empty
	// it. With none it takes more, so that the agent can work on.
	attachedSpool = 2 << 20
	orphanedSpool = 16 << 20
)

// spool keeps the frames that no owner has acknowledged.
type spool struct {
	// frames are encoded. The first has the number acked+1.
	frames [][]byte
	acked  uint64
	bytes  int
	// drained is closed, if anyone waits for it, when frames are acknowledged.
	drained chan struct{}

	// text has no frame yet. It gathers until the last frame of text is stored and
	// the interval has passed, so the slower the store, the fewer the frames.
	text          textRun
	lastTextFrame uint64
	lastTextSent  time.Time
	lastTextHeard time.Time
	timer         *time.Timer
	// textFrames counts the latest frames that have held nothing but text, and
	// toolFrames those with nothing but calls' output.
	textFrames, toolFrames int
	// lastRead is zero unless the driver calls Rest.
	lastRead time.Time
	pace     pace
}

// textRun is pieces of one message, joined.
type textRun struct {
	kind events.PartKind
	id   string
	text []byte
}

func (s *spool) lastNumber() uint64 { return s.acked + uint64(len(s.frames)) }

// after returns the frames that follow a number. An owner acknowledges without
// a commit only frames that led to no event, so any that are gone do not matter.
func (s *spool) after(number uint64) [][]byte {
	return s.frames[min(max(number, s.acked), s.lastNumber())-s.acked:]
}

func (s *spool) acknowledge(number uint64) {
	for s.acked < number && len(s.frames) > 0 {
		s.bytes -= len(s.frames[0])
		s.frames[0] = nil
		s.frames = s.frames[1:]
		s.acked++
	}
	if s.drained != nil {
		close(s.drained)
		s.drained = nil
	}
}

// sendNextTextAtOnce is for the edges of a turn, where text must not wait.
func (s *spool) sendNextTextAtOnce() {
	s.pace.endRestIn(0)
	s.pace.resting = false
	s.textFrames = 0
	s.lastTextFrame = 0
	s.lastTextSent = time.Time{}
}

// textDue is when the text that is gathering may be sent.
func (s *spool) textDue() time.Time {
	if s.text.kind != events.PartTool {
		return s.lastTextSent.Add(s.pace.interval())
	}
	return s.lastTextSent.Add(min(s.pace.interval()+time.Duration(s.toolFrames)*toolSlowdown, maxToolInterval))
}

func (s *spool) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// push gives a frame its number and sends it, after any text that came before it.
func (r *Runner) push(frame Frame) error {
	r.spoolText()
	err := r.spoolFrame(frame)
	r.flush()
	return err
}

func (r *Runner) spoolFrame(frame Frame) error {
	s := &r.spool
	frame.Number = s.lastNumber() + 1
	message := encodeMessage(frame)
	if limit := r.frameLimit(); len(message) > limit {
		return events.ErrTooLarge.With("the agent sent a message of %d bytes; the limit is %d", len(message), limit)
	}
	s.textFrames++
	if frame.Text == nil {
		s.textFrames = 0
	}
	s.toolFrames++
	if frame.Text == nil || frame.Text.Kind != events.PartTool {
		s.toolFrames = 0
	}
	s.frames = append(s.frames, message)
	s.bytes += len(message)
	if r.conn != nil {
		r.conn.write(message)
	}
	return nil
}

// spoolText makes a frame of the text that has gathered.
func (r *Runner) spoolText() {
	s := &r.spool
	s.stopTimer()
	if len(s.text.text) == 0 {
		return
	}
	chunk := events.Chunk{Kind: s.text.kind, ID: s.text.id, Text: string(s.text.text)}
	s.text = textRun{}
	_ = r.spoolFrame(Frame{Text: &chunk}) // it is far below the limit
	s.lastTextFrame = s.lastNumber()
	s.lastTextSent = time.Now()
}

func (r *Runner) sendTextIfDue(now time.Time) {
	s := &r.spool
	if len(s.text.text) == 0 || s.acked < s.lastTextFrame {
		return
	}
	wait := s.textDue().Sub(now)
	if wait <= 0 {
		r.spoolText()
		r.flush()
		return
	}
	if s.pace.resting {
		wait += restSlack
	}
	r.sendTextAfter(wait)
}

func (r *Runner) sendTextAfter(wait time.Duration) {
	s := &r.spool
	if s.timer != nil {
		return
	}
	s.timer = time.AfterFunc(wait, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.spoolText()
		r.flush()
	})
}

// lockWithRoom takes the lock once the spool is not full. After an error it is not held.
func (r *Runner) lockWithRoom(ctx context.Context) error {
	for {
		r.mu.Lock()
		limit := attachedSpool
		if r.conn == nil {
			limit = orphanedSpool
		}
		switch {
		case ctx.Err() != nil:
			r.mu.Unlock()
			return errQuit
		case r.spool.bytes < limit:
			return nil
		case r.spool.drained == nil:
			r.spool.drained = make(chan struct{})
		}
		drained := r.spool.drained
		r.mu.Unlock()
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
}

// emitText adds a piece of any length to the text that is gathering.
func (r *Runner) emitText(ctx context.Context, c events.Chunk) error {
	var rest time.Duration
	for text := c.Text; text != ""; {
		end := min(len(text), MaxText)
		for end < len(text) && end > MaxText-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		if err := r.lockWithRoom(ctx); err != nil {
			return err
		}
		rest = r.gather(c.Kind, c.ID, text[:end])
		r.mu.Unlock()
		text = text[end:]
	}
	if rest == 0 {
		return nil
	}
	_ = retry.Sleep(ctx, rest) // the driver's next call will say if the runner has quit
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spool.lastTextHeard = time.Now()
	return nil
}

// gather returns how long the driver should rest. While an owner is slow to
// store text, the next pieces of a trickle would only wait here, and those that
// pile up in the agent's pipe are read for the price of one.
func (r *Runner) gather(kind events.PartKind, id, text string) (rest time.Duration) {
	s := &r.spool
	if s.text.kind != kind || s.text.id != id || len(s.text.text)+len(text) > MaxText {
		r.spoolText()
		r.flush()
	}
	s.text = textRun{kind: kind, id: id, text: append(s.text.text, text...)}
	if r.turn != nil && kind == events.PartText {
		r.turn.reply.add(id, text)
	}

	now := time.Now()
	trickle := now.Sub(s.lastTextHeard) > time.Millisecond
	s.lastTextHeard = now
	if s.pace.resting {
		return 0 // the driver's next rest sends it
	}
	r.sendTextIfDue(now)
	unstoredFor := now.Sub(s.lastTextSent)
	late := s.acked < s.lastTextFrame && unstoredFor > s.pace.asked+TextInterval
	if trickle && late && r.conn != nil && s.lastRead.IsZero() {
		return min(unstoredFor, maxRest)
	}
	return 0
}
