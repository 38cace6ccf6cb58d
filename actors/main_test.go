package actors_test

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func run(t *testing.T, s *client.Session, id, text string) events.Receipt {
	t.Helper()
	r, err := s.Run(harness.Context(t), client.Input{ID: id, Text: text})
	harness.Must(t, err)
	return r
}

func submit(t *testing.T, s *client.Session, id, text string) {
	t.Helper()
	_, err := s.Submit(harness.Context(t), client.Input{ID: id, Text: text})
	harness.Must(t, err)
}

func control(t *testing.T, s *client.Session, c events.Command) {
	t.Helper()
	_, err := s.Control(harness.Context(t), c)
	harness.Must(t, err)
}

func wantEnding(t *testing.T, s *client.Session, id string, outcome events.Outcome, text string) {
	t.Helper()
	r, err := s.Wait(harness.Context(t), id)
	if err != nil || r.Outcome != outcome || !strings.Contains(r.Reply+r.Reason, text) {
		t.Fatalf("input %s: want %s with %q, got %+v, %v", id, outcome, text, r, err)
	}
}

func jetStream(t *testing.T, r *rig.Rig) jetstream.JetStream {
	js, err := jetstream.New(r.Connect())
	harness.Must(t, err)
	return js
}

func waitDead(t *testing.T, pid string) {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(pid))
	harness.Must(t, err)
	harness.Eventually(t, "process "+pid+" to die", func() bool { return !harness.Alive(n) })
}

// clock is the real one, plus however far a test has moved it on.
type clock struct{ ahead atomic.Int64 }

func (c *clock) now() time.Time       { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *clock) skip(d time.Duration) { c.ahead.Add(int64(d)) }
