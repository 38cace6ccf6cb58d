package runner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/events"
)

// trickle is a runner in mid-turn, with an owner that acknowledges each frame after a delay.
type trickle struct {
	*Runner
	ackAfter, asks time.Duration
	// answered is the last frame that the owner has seen.
	answered uint64
}

func newTrickle(t *testing.T) *trickle {
	running := &turn{Start: Start{Generation: 1}, cancel: func() {}}
	return &trickle{Runner: &Runner{ctx: t.Context(), conn: &conn{network: &Channel{}}, turn: running}}
}

func (r *trickle) order(order Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.obey(order)
}

// read has a driver read and handle so many bytes, and rest as it is told.
func (r *trickle) read(bytes int) (rest time.Duration) {
	r.mu.Lock()
	r.gather(events.PartText, "", "word ")
	r.mu.Unlock()
	over := r.beginRest(bytes)
	r.mu.Lock()
	if last := r.spool.lastNumber(); last > r.answered {
		r.answered = last
		ack := Order{Ack: last, TextInterval: r.asks}
		time.AfterFunc(r.ackAfter, func() { r.order(ack) })
	}
	r.mu.Unlock()
	if over == nil {
		time.Sleep(time.Millisecond)
		return 0
	}
	began := time.Now()
	<-over
	return time.Since(began)
}

// settle returns the rest that a steady trickle comes to.
func (r *trickle) settle(bytes int) (rest time.Duration) {
	for range 500 {
		rest = r.read(bytes)
	}
	return rest
}

func TestOnlyATrickleOfTextRestsItsDriver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrickle(t)
		for began := time.Now(); time.Since(began) < TextInterval; {
			if rest := r.read(10); rest != 0 {
				t.Fatalf("a turn rests for %s after only %s", rest, time.Since(began))
			}
		}
		r.read(10)
		r.read(10)
		for range 5 {
			rest := r.read(1000)
			r.mu.Lock()
			unsent := len(r.spool.text.text)
			r.mu.Unlock()
			if rest != TextInterval || unsent != 0 {
				t.Fatalf("a trickle rests for %s, with %d bytes unsent", rest, unsent)
			}
		}
		if r.beginRest(10) != nil {
			t.Error("it rests after a message that was not text")
		}
		for range 200 {
			if rest := r.read(2 * trickleBytes); rest != 0 {
				t.Fatalf("a flood rests for %s", rest)
			}
		}
	})
}

func TestAnOwnerSetsTheIntervalWithinItsBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrickle(t)
		for _, step := range []struct{ asked, want time.Duration }{
			{400 * time.Millisecond, 400 * time.Millisecond},
			{time.Hour, MaxTextInterval},
			{-time.Second, TextInterval},
			{0, TextInterval},
		} {
			r.asks = step.asked
			if rest := r.settle(1); rest != step.want {
				t.Errorf("asked for %s, it rests for %s and not %s", step.asked, rest, step.want)
			}
		}
	})
}

func TestAnAcknowledgementEndsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrickle(t)
		r.ackAfter = 700 * time.Millisecond
		if rest := r.settle(10); rest != r.ackAfter {
			t.Errorf("it rests for %s", rest)
		}
	})
}

// Runners that woke more often for a starved owner would keep it starved.
func TestWithNoAcknowledgementADriverReadsOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrickle(t)
		r.ackAfter = time.Hour
		r.settle(10)
		for range 5 {
			// That much in one TextInterval would be a flood.
			if rest := r.read(2 * trickleBytes); rest != maxAckWait {
				t.Fatalf("it rests for %s", rest)
			}
		}
	})
}

func TestAStopEndsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTrickle(t)
		r.asks = time.Second
		r.settle(10)
		time.AfterFunc(time.Millisecond, func() { r.order(Order{Stop: 1}) })
		if rest := r.read(10); rest != time.Millisecond {
			t.Errorf("it rests for %s", rest)
		}
		if rest := r.read(10); rest != 0 {
			t.Errorf("it rests again, for %s", rest)
		}
	})
}
