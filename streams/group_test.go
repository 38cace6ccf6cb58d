package streams_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/lossy"
)

// crowd is many sessions that write at once.
type crowd struct {
	t     *testing.T
	store *streams.Store
	heads [100]streams.Record
	// rounds is how often each has written.
	rounds int
}

func crowdSession(i int) string { return fmt.Sprint("s", i) }

func (c *crowd) each(write func(i int) error) {
	var writers sync.WaitGroup
	for i := range c.heads {
		writers.Go(func() {
			if err := write(i); err != nil {
				c.t.Errorf("%s: %v", crowdSession(i), err)
			}
		})
	}
	writers.Wait()
	c.rounds++
	if c.t.Failed() {
		c.t.FailNow()
	}
}

func (c *crowd) append(i int) (err error) {
	head := c.heads[i]
	commit := after(head, crowdSession(i), "holder", events.Notice{})
	c.heads[i], err = c.store.Append(harness.Context(c.t), head.Position, head.Inbox, commit)
	return err
}

// checkLogs wants one commit of each round, the last where its writer was told.
func (c *crowd) checkLogs(store *streams.Store) {
	for i, told := range c.heads {
		head, err := store.Head(c.t.Context(), crowdSession(i))
		harness.Must(c.t, err)
		if log := holders(c.t, store, crowdSession(i)); len(log) != c.rounds || head.Log != told.Log {
			c.t.Fatalf("%s has %d commits of %d, up to %d and not %d",
				crowdSession(i), len(log), c.rounds, head.Log, told.Log)
		}
	}
}

// countBatched counts the messages that are sent to a subject as part of a batch.
func countBatched(t *testing.T, r *rig.Rig, subject string) func() int {
	nc := r.Connect()
	sub, err := nc.SubscribeSync(subject)
	harness.Must(t, errors.Join(err, nc.Flush()))
	count := 0
	return func() int {
		harness.Must(t, nc.Flush())
		for waiting, _, _ := sub.Pending(); waiting > 0; waiting-- {
			m, err := sub.NextMsg(harness.Patience)
			harness.Must(t, err)
			if m.Header.Get("Nats-Batch-Id") != "" {
				count++
			}
		}
		return count
	}
}

func TestCommitsShareABatchOnlyWhenManyWait(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	// As the first release makes it.
	js := jetStream(t, r)
	log, err := js.Stream(t.Context(), "BELAY_LOG")
	harness.Must(t, err)
	old := log.CachedInfo().Config
	old.AllowAtomicPublish = false
	_, err = js.UpdateStream(t.Context(), old)
	harness.Must(t, errors.Join(err, r.Store.Provision(t.Context(), 1)))

	batched := countBatched(t, r, "belay.log.>")
	feed, err := r.Store.Feed(crowdSession(50))
	harness.Must(t, err)
	defer feed.Close()
	c := &crowd{t: t, store: r.Store}
	var told []uint64
	harness.Eventually(t, "batches", func() bool {
		c.each(c.append)
		told = append(told, c.heads[50].Log)
		return batched() > len(c.heads)
	})
	c.checkLogs(r.Store)
	var shown []uint64
	harness.Eventually(t, "the feed", func() bool {
		records, _ := feed.Take()
		for _, record := range records {
			shown = append(shown, record.Log)
		}
		return len(shown) >= len(told)
	})
	if !slices.Equal(shown, told) {
		t.Errorf("the feed showed %v, and the writer was told %v", shown, told)
	}

	before := batched()
	for range 20 {
		harness.Must(t, c.append(0))
	}
	if batched() != before {
		t.Error("a commit with no queue before it went in a batch")
	}
}

func TestAFencedSessionInABatchHarmsNoOther(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	stale := appendTo(t, r.Store, streams.Record{}, "fenced", events.Notice{})
	appendTo(t, r.Store, stale, "fenced", events.Notice{})
	batched := countBatched(t, r, "belay.log.*.fenced")
	c := &crowd{t: t, store: r.Store}
	harness.Eventually(t, "a batch with the fenced session in it", func() bool {
		c.each(func(i int) error {
			if i == len(c.heads)/2 {
				late := after(stale, "fenced", "superseded", events.Notice{})
				_, err := r.Store.Append(t.Context(), stale.Position, stale.Inbox, late)
				if !errors.Is(err, streams.ErrFenced) {
					t.Errorf("the superseded owner's append gave %v", err)
				}
			}
			return c.append(i)
		})
		return batched() > 0
	})
	c.checkLogs(r.Store)
	if log := strings.Join(holders(t, r.Store, "fenced"), " "); log != "holder holder" {
		t.Errorf("the fenced log is %q", log)
	}
}

func TestABatchInDoubtStoresEachWriteOnce(t *testing.T) {
	t.Parallel()
	// start returns a crowd that does not get the answer to its first batch.
	start := func(t *testing.T) (*rig.Rig, *crowd, *atomic.Bool) {
		t.Parallel()
		r := rig.New(t)
		var lost atomic.Bool
		url := lossy.Proxy(t, r.Server.URL, func(_ string, payload []byte) bool {
			return bytes.Contains(payload, []byte(`"count":`)) && lost.CompareAndSwap(false, true)
		})
		nc, err := nats.Connect(url, nats.Token(r.Server.Token))
		harness.Must(t, err)
		t.Cleanup(nc.Close)
		store, err := streams.New(nc, 0)
		harness.Must(t, err)
		t.Cleanup(store.Close)
		return r, &crowd{t: t, store: store}, &lost
	}
	t.Run("the log", func(t *testing.T) {
		r, c, lost := start(t)
		harness.Eventually(t, "a batch", func() bool {
			c.each(c.append)
			return lost.Load()
		})
		c.checkLogs(r.Store)
	})
	t.Run("the inbox", func(t *testing.T) {
		r, c, lost := start(t)
		at := func(i int) streams.Address { return streams.Address{Pool: "p", Session: crowdSession(i)} }
		harness.Eventually(t, "a batch", func() bool {
			c.each(func(i int) error { return c.store.Send(t.Context(), at(i), events.Command{InputID: "a"}) })
			return lost.Load()
		})
		backlog, err := r.Store.Backlog(t.Context(), "p")
		harness.Must(t, err)
		for i := range c.heads {
			if backlog[at(i)] != uint64(c.rounds) {
				t.Errorf("%s has %d commands of %d", crowdSession(i), backlog[at(i)], c.rounds)
			}
		}
	})
}
