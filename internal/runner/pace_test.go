package runner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/events"
)

// readPiece has a driver read and handle so many bytes, and rest as it is told.
func readPiece(r *Runner, bytes int) (rest time.Duration) {
	r.mu.Lock()
	r.gather(events.PartText, "", "word ")
	r.mu.Unlock()
	rest = r.beginRest(bytes)
	r.mu.Lock()
	r.spool.acknowledge(r.spool.lastNumber())
	r.mu.Unlock()
	time.Sleep(max(rest, time.Millisecond))
	return rest
}

func TestOnlyATrickleOfTextRestsItsDriver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Runner{conn: &conn{network: &Channel{}}, turn: &turn{}}
		for began := time.Now(); time.Since(began) < TextInterval; {
			if rest := readPiece(r, 10); rest != 0 {
				t.Fatalf("a turn rests for %s after only %s", rest, time.Since(began))
			}
		}
		readPiece(r, 10)
		readPiece(r, 10)
		for range 5 {
			rest := readPiece(r, 1000)
			r.mu.Lock()
			unsent := len(r.spool.text.text)
			r.mu.Unlock()
			if rest != TextInterval || unsent != 0 {
				t.Fatalf("a trickle rests for %s, with %d bytes unsent", rest, unsent)
			}
		}
		if rest := r.beginRest(10); rest != 0 {
			t.Errorf("it rests for %s after a message that was not text", rest)
		}
		for range 200 {
			if rest := readPiece(r, 2*trickleBytes); rest != 0 {
				t.Fatalf("a flood rests for %s", rest)
			}
		}
	})
}

func TestAnOwnerSetsTheIntervalWithinItsBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Runner{ctx: t.Context(), conn: &conn{network: &Channel{}}, turn: &turn{}}
		for _, step := range []struct{ asked, want time.Duration }{
			{400 * time.Millisecond, 400 * time.Millisecond},
			{time.Hour, MaxTextInterval},
			{-time.Second, TextInterval},
			{0, TextInterval},
		} {
			r.mu.Lock()
			r.obey(Order{Ack: 1, TextInterval: step.asked})
			r.mu.Unlock()
			var rest time.Duration
			for range 500 {
				rest = readPiece(r, 1)
			}
			if rest != step.want {
				t.Errorf("asked for %s, it rests for %s and not %s", step.asked, rest, step.want)
			}
		}
	})
}
