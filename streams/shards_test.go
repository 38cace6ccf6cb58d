package streams_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// Stored logs depend on these values. The session's token is 8e, which is 142.
func TestASessionsShardIsFrozen(t *testing.T) {
	t.Parallel()
	const session = "01ARZ3NDEKTSV4RRFFQ69G5FAV"
	r := rig.NewSharded(t, 3)
	appendTo(t, r.Store, streams.Record{}, session, events.Notice{})
	at := streams.Address{Pool: "p", Session: session}
	harness.Must(t, r.Store.Send(t.Context(), at, events.Command{InputID: "a"}))
	for name, subject := range map[string]string{"BELAY_LOG_1": "belay.log.8e.", "BELAY_INBOX_1": "belay.in.1.p."} {
		stream, err := jetStream(t, r).Stream(t.Context(), name)
		harness.Must(t, err)
		if _, err := stream.GetLastMsgForSubject(t.Context(), subject+session); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	// This is the first thing that the first release does, and it must get no further.
	old := jetstream.StreamConfig{Name: "BELAY_LOG", Subjects: []string{"belay.log.*.*"}}
	if _, err := jetStream(t, r).CreateStream(t.Context(), old); err == nil {
		t.Error("a log of one shard was made beside the others")
	}
}

func TestOneOfRacingNumbersOfShardsWins(t *testing.T) {
	t.Parallel()
	nc, err := rig.PlainServer(t)("test")
	harness.Must(t, err)
	defer nc.Close()
	newStore := func() *streams.Store {
		store, err := streams.New(nc, harness.Patience)
		harness.Must(t, err)
		t.Cleanup(store.Close)
		return store
	}
	results := make([]error, 3)
	var racing sync.WaitGroup
	for i := range results {
		store := newStore()
		racing.Go(func() { results[i] = store.ProvisionShards(t.Context(), 1, i+2) })
	}
	racing.Wait()
	have, err := newStore().Shards(t.Context())
	harness.Must(t, err)
	for i, err := range results {
		want := i + 2
		refused := errors.Is(err, streams.ShardsError{Have: have, Want: want})
		if want == have && err != nil || want != have && !refused {
			t.Errorf("the store has %d shards, and asking for %d gave %v", have, want, err)
		}
	}

	// A store that has lost the first streams to be asked still knows its number.
	js, err := jetstream.New(nc)
	harness.Must(t, err)
	harness.Must(t, errors.Join(js.DeleteStream(t.Context(), "BELAY_BLOBS"), js.DeleteStream(t.Context(), "BELAY_KV")))
	harness.Must(t, newStore().Provision(t.Context(), 1))
	harness.Must(t, errors.Join(newStore().CheckShards(t.Context(), have), newStore().Healthy(t.Context())))
}

func surveyed(t *testing.T, store *streams.Store) (hashes []string) {
	for stored, err := range store.Survey(harness.Context(t), "", func(float64) {}) {
		harness.Must(t, err)
		hashes = append(hashes, events.Digest(stored.Data))
	}
	return hashes
}

func TestCommitsKeepTheirOrderInAnyNumberOfShards(t *testing.T) {
	t.Parallel()
	r := rig.NewSharded(t, 2)
	var want []string
	heads := map[string]streams.Record{}
	// Each of two shards gets enough to be read through a consumer.
	for n := range 260 {
		session := fmt.Sprint("s", n*n%23)
		head := heads[session]
		commit := after(head, session, "holder", events.Notice{})
		commit.Events[0].Time = time.Unix(int64(n), 0).UTC()
		head, err := r.Store.Append(t.Context(), head.Position, head.Inbox, commit)
		harness.Must(t, err)
		heads[session] = head
		want = append(want, head.Hash)
	}
	for session := range heads {
		at := streams.Address{Pool: "p", Session: session}
		harness.Must(t, r.Store.Send(t.Context(), at, events.Command{InputID: session}))
	}

	for _, shards := range []int{5, 1, 0} {
		if got := surveyed(t, r.Store); !slices.Equal(got, want) {
			t.Fatalf("before the move to %d shards, %d commits of %d came out of order", shards, len(got), len(want))
		}
		backlog, err := r.Store.Backlog(t.Context(), "p")
		if err != nil || len(backlog) != len(heads) {
			t.Fatalf("before the move to %d shards, the backlog is %v: %v", shards, backlog, err)
		}
		if shards > 0 {
			r = moveTo(t, r, shards)
		}
	}
}

func moveTo(t *testing.T, from *rig.Rig, shards int) *rig.Rig {
	to := rig.NewSharded(t, shards)
	items := func(yield func(streams.Item) error) error {
		for item, err := range from.Store.Dump(t.Context()) {
			if err := errors.Join(err, streams.CheckItem(item)); err != nil {
				return err
			}
			if err := yield(item); err != nil {
				return err
			}
		}
		return nil
	}
	finish := func(context.Context, streams.Restored) error { return nil }
	harness.Must(t, to.Store.Restore(harness.Context(t), items, finish))
	return to
}

func TestTheLedgerCoversEveryShard(t *testing.T) {
	t.Parallel()
	r := rig.NewPlain(t, 2)
	appendTo(t, r.Store, streams.Record{}, "s", events.Notice{})
	r.Store.KeepLedger()
	harness.Must(t, r.Store.CheckSound(t.Context()))
	log, err := r.Store.LogOf(t.Context(), "s")
	harness.Must(t, err)
	harness.Must(t, jetStream(t, r).DeleteStream(t.Context(), log.Name))
	harness.Must(t, r.Store.Provision(t.Context(), 1))
	damage, _ := errors.AsType[streams.Damage](r.Store.CheckSound(t.Context()))
	if len(damage) != 1 || !damage.In(log) {
		t.Errorf("without %s: %v", log.Name, damage)
	}
}
