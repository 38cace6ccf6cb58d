package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// viewer follows a session whose agent tells the time.
type viewer struct{ *client.Follower }

func watch(b *testing.B, s *client.Session) viewer {
	f, err := s.Follow(b.Context())
	harness.Must(b, err)
	b.Cleanup(f.Close)
	return viewer{f}
}

// lags reads so many lines, which must come in order, and returns how late each was.
func (v viewer) lags(ctx context.Context, lines int) (lags samples, err error) {
	for last := int64(0); len(lags) < lines; {
		u, err := v.Next(ctx)
		if err != nil {
			return nil, fmt.Errorf("after %d of %d lines: %w", len(lags), lines, err)
		}
		chunk, _ := u.Event.Body.(events.Chunk)
		now := time.Now()
		for line := range strings.FieldsSeq(chunk.Text) {
			due, _ := strconv.ParseInt(line, 10, 64)
			if due <= last {
				return nil, fmt.Errorf("%q came after %d", line, last)
			}
			lags, last = append(lags, now.Sub(time.UnixMicro(due))), due
		}
	}
	return lags, nil
}

func say(ctx context.Context, s *client.Session, format string, args ...any) error {
	_, err := s.Submit(ctx, client.Input{Text: fmt.Sprintf(format, args...)})
	return err
}

// BenchmarkFirstText is from an agent's first words to a viewer, against one
// append. Each follows a pause, as an agent's words do.
func BenchmarkFirstText(b *testing.B) {
	const pause = 10 * time.Millisecond
	onBoth(b, func(b *testing.B, s *stand) {
		session, floor := s.sessions(b, "instant", 1)[0], s.floors(b, 1)[0]
		v := watch(b, session)
		var got, base samples
		for b.Loop() {
			for range 300 {
				var running errgroup.Group
				running.Go(func() error {
					_, err := session.Run(b.Context(), client.Input{Text: fmt.Sprintf("[now %d]", pause.Milliseconds())})
					return err
				})
				lag, err := v.lags(b.Context(), 1)
				harness.Must(b, errors.Join(err, running.Wait()))
				got = append(got, lag...)
				<-time.After(pause)
				base.time(b, 1, floor.append)
			}
		}
		report(b, "text", got, base)
	})
}

// BenchmarkViewers is one session's text, ten chunks a second for ten seconds,
// to one viewer and then to 1,000.
func BenchmarkViewers(b *testing.B) {
	const lines = 100
	s := embedded(b)
	var reads atomic.Int64
	_, err := s.nc.Subscribe("$JS.API.>", func(*nats.Msg) { reads.Add(1) })
	harness.Must(b, err)
	for _, n := range []int{1, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			session := s.sessions(b, "instant", 1)[0]
			var viewers []viewer
			for range n {
				viewers = append(viewers, watch(b, session))
			}
			lags := make([]samples, n)
			turn := func(lines int) {
				harness.Must(b, say(b.Context(), session, "[clock %d 100]", lines))
				harness.Must(b, each(n, n, func(i int) (err error) {
					lags[i], err = viewers[i].lags(b.Context(), lines)
					return err
				}))
			}
			turn(1) // after which every viewer's stream is open
			before := reads.Load()
			for b.Loop() {
				turn(lines)
			}
			all := slices.Concat(lags...)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(all.percentile(50), "lag-p50-ms")
			b.ReportMetric(all.percentile(99), "lag-p99-ms")
			b.ReportMetric(float64(reads.Load()-before)/float64(b.N), "nats-reads")
		})
	}
}
