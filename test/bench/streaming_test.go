package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

var streaming = flag.Int("streaming", 1000, "the sessions in BenchmarkStreaming")

// A chunk is these with a time between them.
const (
	chunkStart = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"`
	chunkEnd   = `\n"}}}}` + "\n"
)

// voice is the output of an agent in mid-turn. The benchmark writes to it, since
// a thousand processes that each woke 50 times a second would take four cores.
type voice struct {
	out     *os.File
	session string
}

func borrowVoice(ctx context.Context, s *client.Session, v viewer) (borrowed voice, err error) {
	for err = say(ctx, s, "[lend]"); err == nil && borrowed.out == nil; {
		var u client.Update
		u, err = v.Next(ctx)
		if chunk, ok := u.Event.Body.(events.Chunk); ok {
			var pid int
			if _, err = fmt.Sscan(chunk.Text, &pid, &borrowed.session); err == nil {
				borrowed.out, err = os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", pid), os.O_WRONLY, 0)
			}
		}
	}
	return borrowed, err
}

// speak has the voices take turns, one write to a chunk. A chunk tells when it
// was due, so if the writer is held up, that counts as lag.
func speak(voices []voice, chunks int, gap time.Duration) error {
	starts := make([]string, len(voices))
	for i, v := range voices {
		starts[i] = fmt.Sprintf(chunkStart, v.session)
	}
	var line []byte
	due := time.Now()
	for range chunks {
		for i, v := range voices {
			if due = due.Add(gap / time.Duration(len(voices))); time.Until(due) > 0 {
				<-time.After(max(time.Until(due), time.Millisecond))
			}
			line = append(line[:0], starts[i]...)
			line = strconv.AppendInt(line, due.UnixMicro(), 10)
			line = append(line, chunkEnd...)
			if _, err := v.out.Write(line); err != nil {
				return err
			}
		}
	}
	return nil
}

// BenchmarkStreaming is 1,000 agents that each send 50 chunks a second for 20
// seconds, to a viewer each. Meanwhile another session's gates are answered.
func BenchmarkStreaming(b *testing.B) {
	var released float64
	b.Run("release", func(b *testing.B) {
		belay := harness.New(b, "")
		belay.Program = testbed.BuildRelease(b).Belay
		released = stream(b, belay)
	})
	b.Run("now", func(b *testing.B) {
		if lag := stream(b, harness.New(b, "")); released > 0 {
			b.ReportMetric(lag/released, "lag-p99/release")
		}
	})
}

// stream returns the 99th percentile of lag.
func stream(b *testing.B, belay *harness.Belay) float64 {
	const chunks, gap = 1000, 20 * time.Millisecond
	n := *streaming
	s := up(b, belay)
	all := s.sessions(b, "instant", n+1)
	viewers, voices := make([]viewer, n+1), make([]voice, n)
	for i, session := range all {
		viewers[i] = watch(b, session)
	}
	harness.Must(b, each(n, 16, func(i int) (err error) {
		if voices[i], err = borrowVoice(b.Context(), all[i], viewers[i]); err == nil {
			b.Cleanup(func() { voices[i].out.Close() })
		}
		return err
	}))
	for pid := range belay.Up.Runners() {
		s.parts[pid] = "runners"
	}
	var approvals, lags samples
	spent := spending{}
	for b.Loop() {
		running, ctx := errgroup.WithContext(harness.Context(b))
		seen, start := make([]samples, n), time.Now()
		for i := range n {
			running.Go(func() (err error) {
				seen[i], err = viewers[i].lags(ctx, chunks)
				return err
			})
		}
		running.Go(func() error { return speak(voices, chunks, gap) })
		wait := s.profile(b, "profile?seconds=15")
		spent.during(b, s, func() {
			for tick := time.Tick(100 * time.Millisecond); time.Since(start) < chunks*gap; <-tick {
				approvals = append(approvals, approve(b, all[n], viewers[n]))
			}
			harness.Must(b, running.Wait())
		})
		lags = append(lags, slices.Concat(seen...)...)
		wait()
	}
	b.Log("µs of processor time for a chunk:", spent.per(len(lags)))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(lags.percentile(50), "lag-p50-ms")
	b.ReportMetric(lags.percentile(99), "lag-p99-ms")
	b.ReportMetric(float64(len(approvals)), "approvals")
	b.ReportMetric(approvals.percentile(50), "approval-p50-ms")
	b.ReportMetric(approvals.percentile(99), "approval-p99-ms")
	return lags.percentile(99)
}

// approve has an agent ask, and times an answer until the log says that the agent has it.
func approve(b *testing.B, s *client.Session, v viewer) (took time.Duration) {
	ctx := b.Context()
	harness.Must(b, say(ctx, s, "[ask] true"))
	var answered time.Time
	for {
		u, err := v.Next(ctx)
		harness.Must(b, err)
		switch e := u.Event.Body.(type) {
		case events.GateOpened:
			answered = time.Now()
			_, err := s.Control(ctx, events.Command{Kind: events.KindAnswer, Answer: &events.Answer{Gate: e.Gate.ID, Verdict: events.Allow}})
			harness.Must(b, err)
		case events.VerdictReported:
			took = time.Since(answered)
		case events.TurnEnded:
			if took == 0 {
				b.Fatalf("no verdict was delivered: %+v", e.Receipt)
			}
			return took
		}
	}
}
