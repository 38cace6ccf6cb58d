package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

// work is one thing to time.
type work func(context.Context) error

// floor is the least that a durable turn could cost: one inbox publish and two
// fenced appends of 300 bytes, on plain streams of servers like Belay's.
type floor struct {
	js   jetstream.JetStream
	name string
	last uint64
}

var floorBody = bytes.Repeat([]byte("x"), 300)

// floors makes the floors of n sessions.
func (s *stand) floors(b *testing.B, n int) (all []*floor) {
	js, err := jetstream.New(s.floorConn(b))
	harness.Must(b, err)
	for _, name := range []string{"in", "log"} {
		_, err := js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "floor-" + name, Subjects: []string{"belay.floor." + name + ".*"}, Replicas: s.replicas})
		harness.Must(b, err)
	}
	for i := range n {
		all = append(all, &floor{js: js, name: fmt.Sprint(i)})
	}
	return all
}

func (f *floor) append(ctx context.Context) error {
	for {
		ack, err := f.js.Publish(ctx, "belay.floor.log."+f.name, floorBody, jetstream.WithExpectLastSequencePerSubject(f.last))
		if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == 10164 {
			continue // the server still counts the last append as in flight
		}
		if err == nil {
			f.last = ack.Sequence
		}
		return err
	}
}

func (f *floor) turn(ctx context.Context) error {
	_, err := f.js.Publish(ctx, "belay.floor.in."+f.name, floorBody)
	for i := 0; i < 2 && err == nil; i++ {
		err = f.append(ctx)
	}
	return err
}

func turnOf(s *client.Session) work {
	return func(ctx context.Context) error {
		r, err := s.Run(ctx, client.Input{Text: "hello"})
		if err == nil && r.Reply != fakeagent.Echo("hello") {
			err = events.ErrAgentFailed.With("the turn ended as %+v", r)
		}
		return err
	}
}

// samples are the times of one kind of work.
type samples []time.Duration

func (s *samples) time(b *testing.B, times int, w work) {
	for range times {
		ctx, cancel := context.WithTimeout(b.Context(), harness.Patience)
		start := time.Now()
		err := w(ctx)
		*s = append(*s, time.Since(start))
		cancel()
		harness.Must(b, err)
	}
}

// percentile is in milliseconds.
func (s samples) percentile(p int) float64 {
	return slices.Sorted(slices.Values(s))[min(len(s)*p/100, len(s)-1)].Seconds() * 1000
}

// compare alternates blocks of work and baseline, so that both meet the same
// disk and neither meets the other's leftovers for long.
func compare(b *testing.B, name string, blocks, size int, w, baseline work) {
	var got, base samples
	for range blocks {
		got.time(b, size, w)
		base.time(b, size, baseline)
	}
	report(b, name, got, base)
}

func report(b *testing.B, name string, got, base samples) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(got.percentile(50), name+"-p50-ms")
	b.ReportMetric(got.percentile(99), name+"-p99-ms")
	b.ReportMetric(base.percentile(50), name+"-baseline-p50-ms")
	b.ReportMetric(got.percentile(50)/base.percentile(50), name+"/baseline")
}
