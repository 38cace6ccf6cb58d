package streams_test

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/lossy"
)

// after is the commit that a holder would append to prev.
func after(prev streams.Record, session, holder string, bodies ...events.Body) events.Commit {
	c := events.Commit{MinWriter: 1, Session: session, Holder: holder, Prev: prev.Hash}
	seq := uint64(0)
	if !prev.Stray() {
		seq = prev.Last().Seq
	}
	for i, b := range bodies {
		c.Events = append(c.Events, events.NewEvent(seq+uint64(i)+1, 1, time.Unix(0, 0).UTC(), b))
	}
	return c
}

func appendTo(t *testing.T, s *streams.Store, prev streams.Record, session string, bodies ...events.Body) streams.Record {
	t.Helper()
	r, err := s.Append(harness.Context(t), prev.Position, prev.Inbox, after(prev, session, "holder", bodies...))
	harness.Must(t, err)
	return r
}

func holders(t *testing.T, s *streams.Store, session string) (names []string) {
	t.Helper()
	for r, err := range s.Log(harness.Context(t), session, 0) {
		harness.Must(t, err)
		names = append(names, r.Holder)
	}
	return names
}

func jetStream(t *testing.T, r *rig.Rig) jetstream.JetStream {
	js, err := jetstream.New(r.Connect())
	harness.Must(t, err)
	return js
}

func TestOneOfRacingWritersWins(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	head := appendTo(t, r.Store, streams.Record{}, "s", events.Notice{})
	var wins atomic.Int32
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			switch _, err := r.Store.Append(t.Context(), head.Position, head.Inbox, after(head, "s", string(rune('a'+i)), events.Notice{})); {
			case err == nil:
				wins.Add(1)
			case !errors.Is(err, streams.ErrFenced):
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if log := holders(t, r.Store, "s"); wins.Load() != 1 || len(log) != 2 {
		t.Errorf("%d writers won, and the log is %v", wins.Load(), log)
	}
}

// The acknowledgement is lost, and a successor appends before the writer tries
// again. The last message is then the successor's, and the first is the writer's.
func TestAppendInDoubtIsResolved(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	var once sync.Once
	url := lossy.Proxy(t, r.Server.URL, func(_ string, payload []byte) (drop bool) {
		if bytes.Contains(payload, []byte(`"stream":"BELAY_LOG"`)) {
			once.Do(func() {
				head, err := r.Store.Head(t.Context(), "s")
				if err == nil {
					_, err = r.Store.Append(t.Context(), head.Position, head.Inbox, after(head, "s", "successor", events.Notice{}))
				}
				drop = err == nil
			})
		}
		return drop
	})
	nc, err := nats.Connect(url, nats.Token(r.Server.Token))
	harness.Must(t, err)
	defer nc.Close()
	store, err := streams.New(nc, 0)
	harness.Must(t, err)
	defer store.Close()

	first := appendTo(t, store, streams.Record{}, "s", events.Notice{})
	if _, err := store.Append(t.Context(), first.Position, first.Inbox, after(first, "s", "holder", events.Notice{})); !errors.Is(err, streams.ErrFenced) {
		t.Errorf("the next append gave %v", err)
	}
	if log := strings.Join(holders(t, r.Store, "s"), " "); log != "holder successor" {
		t.Errorf("the log is %q", log)
	}
}

func TestStrayMessageNeitherFencesNorBreaksTheLog(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	first := appendTo(t, r.Store, streams.Record{}, "s", events.Notice{})
	_, err := jetStream(t, r).Publish(t.Context(), "belay.log."+streams.Shard("s")+".s", []byte("not a commit"))
	harness.Must(t, err)
	second := appendTo(t, r.Store, first, "s", events.Notice{})
	if found, err := r.Store.Seek(t.Context(), "s", 2, second.Log); err != nil || found.Hash != second.Hash {
		t.Errorf("found %+v, %v", found, err)
	}
}

func TestLongLogReadsWholeAndSeeks(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	var head, other streams.Record
	for i := range 250 {
		if head = appendTo(t, r.Store, head, "s", events.Notice{}, events.Notice{}); i%3 == 0 {
			other = appendTo(t, r.Store, other, "other", events.Notice{})
		}
	}
	state := events.State{ID: "s"}
	for record, err := range r.Store.Log(t.Context(), "s", 0) {
		harness.Must(t, err)
		_, err = state.Fold(record.Commit)
		harness.Must(t, err)
	}
	if state.Seq != 500 {
		t.Errorf("read up to %d", state.Seq)
	}
	for _, seq := range []uint64{1, 2, 3, 251, 499, 500} {
		if found, err := r.Store.Seek(t.Context(), "s", seq, head.Log); err != nil || found.First().Seq != seq && found.Last().Seq != seq {
			t.Errorf("event %d: %+v, %v", seq, found, err)
		}
	}
	if _, err := r.Store.Seek(t.Context(), "s", 501, head.Log); !errors.Is(err, events.ErrNotFound) {
		t.Errorf("past the end: %v", err)
	}
}

func TestOneConsumerReadsALogOfManyPulls(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	var head streams.Record
	for i := range 200 {
		head = appendTo(t, r.Store, head, "s", events.Notice{Text: strings.Repeat("x", i/100*i*600)})
	}
	nc := r.Connect()
	requests, err := nc.SubscribeSync("$JS.API.>")
	harness.Must(t, errors.Join(err, nc.Flush()))
	if got := len(holders(t, r.Store, "s")); got != 200 {
		t.Errorf("read %d commits", got)
	}
	harness.Must(t, nc.Flush())
	if n, _, _ := requests.Pending(); n < 96 || n > 110 {
		t.Errorf("it took %d requests: 96 single reads, and a few for the other 9 MB, are enough", n)
	}
}

func TestDelayedFirstAppendCannotReviveADeletedSession(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	blob, err := r.Store.PutBlob(t.Context(), "s", []byte("private"))
	harness.Must(t, err)
	tombstone := appendTo(t, r.Store, appendTo(t, r.Store, streams.Record{}, "s", events.Notice{}), "s", events.SessionDeleted{})
	harness.Must(t, r.Store.Erase(t.Context(), "s", tombstone.Log))
	if _, err := r.Store.Append(t.Context(), streams.Position{}, streams.Cursor{}, after(streams.Record{}, "s", "late", events.Notice{})); !errors.Is(err, streams.ErrFenced) {
		t.Errorf("the late append gave %v", err)
	}
	if _, err := r.Store.Blob(t.Context(), "s", blob); !errors.Is(err, events.ErrNotFound) || len(holders(t, r.Store, "s")) != 1 {
		t.Errorf("the blob reads with %v, and the log is %v", err, holders(t, r.Store, "s"))
	}
}

func TestWildcardsAreNotIDs(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), t.Context()
	appendTo(t, r.Store, streams.Record{}, "s", events.Notice{})
	for _, id := range []string{"*", ">", "a.b", "a b", "", "日本語", strings.Repeat("a", 65)} {
		_, head := r.Store.Head(ctx, id)
		_, blob := r.Store.Blob(ctx, "s", events.Blob{SHA256: id, Size: 1})
		send := r.Store.Send(ctx, streams.Address{Pool: id, Session: "s"}, events.Command{})
		for _, err := range []error{head, blob, send, r.Store.Erase(ctx, id, 100)} {
			if !errors.Is(err, events.ErrInvalid) {
				t.Errorf("id %q: %v", id, err)
			}
		}
	}
}

// Stored logs depend on this value. It was computed with sha256sum.
func TestShardIsFrozen(t *testing.T) {
	if got := streams.Shard("01ARZ3NDEKTSV4RRFFQ69G5FAV"); got != "8e" {
		t.Errorf("got %s, want 8e", got)
	}
}
