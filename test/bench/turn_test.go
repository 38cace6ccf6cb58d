package bench

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/client"
	"github.com/belay/belay/test/rig/harness"
)

// BenchmarkTurn is one session, from prompt to terminal receipt.
func BenchmarkTurn(b *testing.B) {
	onBoth(b, func(b *testing.B, s *stand) {
		turn, floor := turnOf(s.sessions(b, "instant", 1)[0]), s.floors(b, 1)[0]
		defer s.profile(b, "profile?seconds=5")()
		for b.Loop() {
			compare(b, "turn", 30, 100, turn, floor.turn)
		}
	})
}

// load is what some sessions did, each starting a turn as soon as its last had ended.
type load struct {
	turns samples
	took  time.Duration
}

func (l *load) run(b *testing.B, sessions []work, d time.Duration) {
	start, turns := time.Now(), make([]samples, len(sessions))
	harness.Must(b, each(len(sessions), len(sessions), func(i int) error {
		for began := time.Now(); began.Sub(start) < d; began = time.Now() {
			if err := sessions[i](b.Context()); err != nil {
				return err
			}
			turns[i] = append(turns[i], time.Since(began))
		}
		return nil
	}))
	l.turns, l.took = append(l.turns, slices.Concat(turns...)...), l.took+time.Since(start)
}

func (l *load) rate() float64 { return float64(len(l.turns)) / l.took.Seconds() }

// busy makes n sessions. It takes each past its first hundred turns, after which
// each turn also adds to the receipt index.
func (s *stand) busy(b *testing.B, n int) []work {
	turns := s.turns(b, n)
	harness.Must(b, each(n, n, func(i int) (err error) {
		for left := 100 + i%32; left > 0 && err == nil; left-- {
			err = turns[i](b.Context())
		}
		return err
	}))
	s.indexed(b)
	return turns
}

func (s *stand) turns(b *testing.B, n int) (turns []work) {
	for _, session := range s.sessions(b, "instant", n) {
		turns = append(turns, turnOf(session))
	}
	return turns
}

func (s *stand) floorTurns(b *testing.B, n int) (turns []work) {
	for _, f := range s.floors(b, n) {
		turns = append(turns, f.turn)
	}
	return turns
}

// indexed waits until the receipt index stops growing, and returns how long it
// grew. That work is put off by the turns, and must not fall in the floor's time.
func (s *stand) indexed(b *testing.B) (grew time.Duration) {
	js, err := jetstream.New(s.nc)
	harness.Must(b, err)
	for start, last := time.Now(), uint64(0); ; <-time.After(50 * time.Millisecond) {
		index, err := js.Stream(b.Context(), "BELAY_RECEIPTS")
		harness.Must(b, err)
		state := index.CachedInfo().State
		if state.LastSeq == last {
			return max(state.LastTime.Sub(start), 0)
		}
		last = state.LastSeq
	}
}

// contender is a Belay with busy sessions, and what they have done.
type contender struct {
	*stand
	sessions []work
	done     load
	spent    spending
}

// race alternates blocks of each contender's turns and the floor's, and reports the first against the floor.
func race(b *testing.B, contenders ...*contender) {
	first := contenders[0]
	floors := first.floorTurns(b, len(first.sessions))
	var base load
	baseSpent := spending{}
	defer first.profile(b, "profile?seconds=3")()
	for b.Loop() {
		for range 3 {
			for _, c := range contenders {
				c.spent.during(b, c.stand, func() {
					c.done.run(b, c.sessions, 3*time.Second)
					c.done.took += c.indexed(b)
				})
				baseSpent.during(b, c.stand, func() { base.run(b, floors, 3*time.Second/2) })
			}
		}
	}
	for _, c := range contenders {
		b.Log("µs of processor time for a turn:", c.spent.per(len(c.done.turns)))
	}
	b.Log("and for the floor's:", baseSpent.per(len(base.turns)))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.done.rate(), "turns/s")
	b.ReportMetric(base.rate(), "baseline-turns/s")
	b.ReportMetric(first.done.rate()/base.rate(), "rate/baseline")
}

// BenchmarkBusy is the turns a second of 100 sessions. Embedded, they are set against the last release's too.
func BenchmarkBusy(b *testing.B) {
	busy := func(b *testing.B, s *stand) *contender {
		return &contender{stand: s, sessions: s.busy(b, 100), spent: spending{}}
	}
	b.Run("embedded", func(b *testing.B) {
		old := busy(b, released(b))
		now := busy(b, embedded(b))
		race(b, now, old)
		b.ReportMetric(old.done.rate(), "release-turns/s")
		b.ReportMetric(now.done.rate()/old.done.rate(), "rate/release")
	})
	b.Run("three-nodes", func(b *testing.B) { race(b, busy(b, threeNodes(b))) })
}

// BenchmarkThousandBusy is the turns a second of 1,000 new sessions, embedded.
func BenchmarkThousandBusy(b *testing.B) {
	s := embedded(b)
	race(b, &contender{stand: s, sessions: s.turns(b, 1000), spent: spending{}})
}

// BenchmarkLongSession sets a session of 10,000 turns against sessions of about ten.
func BenchmarkLongSession(b *testing.B) {
	s := embedded(b)
	long := s.sessions(b, "instant", 1)[0]
	new(samples).time(b, 10000, turnOf(long))
	var turn, attach, submit [2]samples
	for b.Loop() {
		for _, young := range s.sessions(b, "instant", 40) {
			new(samples).time(b, 4, turnOf(young))
			for i, session := range []*client.Session{long, young} {
				turn[i].time(b, 9, turnOf(session)) // the young one's 6th to 14th
				attach[i].time(b, 5, s.attach(session.ID()))
				for range 3 {
					in := client.Input{ID: client.NewID(), Text: "hello"}
					submit[i].time(b, 1, func(ctx context.Context) error { _, err := session.Submit(ctx, in); return err })
					_, err := session.Wait(b.Context(), in.ID)
					harness.Must(b, err)
				}
			}
		}
	}
	report(b, "turn", turn[0], turn[1])
	report(b, "attach", attach[0], attach[1])
	report(b, "submit", submit[0], submit[1])
}

// attach does what a viewer does on arriving: it finds the session, follows it and reads its last ten turns.
func (s *stand) attach(id string) work {
	return func(ctx context.Context) error {
		session, err := s.Session(ctx, id)
		if err != nil {
			return err
		}
		f, err := session.Follow(ctx)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = session.History(ctx, "", 10)
		return err
	}
}
