package chats

import (
	"flag"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

var bindings = flag.Int("bindings", 10000, "how many idle threads BenchmarkIdleBindings opens")

// BenchmarkIdleBindings starts an edge with no bindings, and again with many. It
// reports the time from the start to a first reply, and the edge's traffic to
// NATS in two spans of ten seconds. In the first, it looks once for cursors that
// deleted sessions have left. In the second, it is idle.
func BenchmarkIdleBindings(b *testing.B) {
	r, telegram, ctx := rig.New(b), faketelegram.Start(b), b.Context()
	r.Owner(actors.Config{ReleaseAfter: time.Second, Log: slog.New(slog.DiscardHandler)})
	telegram.ScaleRates(1e6)
	measure := func(name string) (start time.Duration, starting, idle float64) {
		kim, nc := join(b, r, telegram, name, events.Driver), r.Connect()
		kim.say("!version")
		began := time.Now()
		c, err := client.New(nc, client.Options{})
		harness.Must(b, err)
		defer c.Close()
		defer edge(b, c, telegram, chat.Options{})()
		kim.see("elay")
		start = time.Since(began)

		traffic := func() float64 {
			before := nc.Stats()
			<-time.After(10 * time.Second)
			after := nc.Stats()
			return float64(after.InMsgs + after.OutMsgs - before.InMsgs - before.OutMsgs)
		}
		writes := telegram.Count("write")
		starting = traffic()
		idle = traffic()
		if n := telegram.Count("write") - writes; n > 0 {
			b.Errorf("an idle edge made %d writes", n)
		}
		return start, starting, idle
	}
	emptyStart, _, emptyIdle := measure("first")

	stop, channels := edge(b, r.Client, telegram, chat.Options{}), make([]string, 100)
	for i := range channels {
		channels[i] = telegram.NewChannel()
	}
	var opening errgroup.Group
	opening.SetLimit(256)
	for i := range *bindings {
		opening.Go(func() error {
			s, err := r.Client.Open(ctx, events.Spec{Name: fmt.Sprint("idle-", i)})
			if err == nil {
				_, err = chat.OpenThread(ctx, r.Client, r.Client.Principal(), "telegram", channels[i%len(channels)], s.ID())
			}
			return err
		})
	}
	harness.Must(b, opening.Wait())
	harness.Eventually(b, "the owner to release them", func() bool {
		pools, err := r.Client.Pools(ctx)
		return err == nil && pools[0].Backlog == 0 && len(pools[0].Owners) == 1 && pools[0].Owners[0].Sessions == 0
	})
	atRest(b, r, "telegram")
	stop()

	start, starting, idle := measure("second")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(start.Seconds(), "start-s")
	b.ReportMetric(float64(start)/float64(emptyStart), "start/empty")
	b.ReportMetric(starting/float64(*bindings), "start-msgs/thread")
	b.ReportMetric(idle/10, "idle-msgs/s")
	b.ReportMetric(idle/emptyIdle, "idle/empty")
}
