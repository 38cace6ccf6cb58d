package streams_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// A superseded owner's snapshot, entry and blob come after the erasure, or in the middle of it.
func TestLateWritesLeaveNothingOfADeletedSession(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	ctx := harness.Context(t)
	for i := range 20 {
		id := "s" + string(rune('a'+i))
		// Every other snapshot is large enough to be stored in chunks.
		state := &events.State{ID: id, Settings: events.Settings{Title: strings.Repeat("private ", 1+i%2*10_000)}}
		writeLate := func() {
			_, snapshotErr := r.Store.PutSnapshot(ctx, streams.Snapshot{State: state})
			_, blobErr := r.Store.PutBlobInSteps(ctx, id, []byte("private"), func() {})
			if err := errors.Join(snapshotErr, blobErr, r.Store.PutEntry(ctx, state.Summary())); err != nil {
				t.Error(err)
			}
		}
		first := appendTo(t, r.Store, streams.Record{}, id, events.Notice{})
		harness.Must(t, r.Store.PutEntry(ctx, state.Summary()))

		var racing sync.WaitGroup
		racing.Go(writeLate)
		tombstone := appendTo(t, r.Store, first, id, events.SessionDeleted{})
		harness.Must(t, r.Store.Erase(ctx, id, tombstone.Log))
		racing.Wait()
		if i%4 < 2 {
			writeLate()
		}
	}
	for _, name := range []string{"BELAY_SNAPSHOTS", "BELAY_BLOBS", "BELAY_CATALOG"} {
		stream, err := jetStream(t, r).Stream(ctx, name)
		harness.Must(t, err)
		if left := stream.CachedInfo().State.Msgs; left != 0 {
			t.Errorf("%s has %d messages of deleted sessions", name, left)
		}
	}
}
