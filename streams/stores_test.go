package streams_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestInboxTrimsOnlyByItsOwnCursor(t *testing.T) {
	t.Parallel()
	r, ctx, at := rig.NewPlain(t, 1), t.Context(), streams.Address{Pool: "p", Session: "s"}
	send := func(ids ...string) {
		for _, id := range ids {
			harness.Must(t, r.Store.Send(ctx, at, events.Command{InputID: id}))
		}
	}
	want := func(after streams.Cursor, want string) (cursors []streams.Cursor) {
		t.Helper()
		got := ""
		for l, err := range r.Store.Inbox(ctx, at, after) {
			harness.Must(t, err)
			got, cursors = got+l.Command.InputID, append(cursors, l.Cursor)
		}
		if got != want {
			t.Fatalf("the inbox has %q, want %q", got, want)
		}
		return cursors
	}
	send("a", "a", "b", "c")
	cursors := want(streams.Cursor{}, "aabc")
	want(cursors[1], "bc")
	harness.Must(t, r.Store.Trim(ctx, at, streams.Cursor{Stream: cursors[0].Stream}, false))
	harness.Must(t, r.Store.Trim(ctx, at, cursors[0], false))
	want(streams.Cursor{}, "aabc")
	harness.Must(t, r.Store.Trim(ctx, at, cursors[2], false))
	want(streams.Cursor{}, "bc")
	harness.Must(t, r.Store.Trim(ctx, at, cursors[2], true))
	want(streams.Cursor{}, "c")

	// A restore renumbers the stream.
	harness.Must(t, jetStream(t, r).DeleteStream(ctx, "BELAY_INBOX"))
	harness.Must(t, r.Store.Provision(ctx, 1))
	send("d", "e")
	if backlog, err := r.Store.Backlog(ctx, "p"); err != nil || backlog[at] != 2 {
		t.Fatalf("the backlog is %v, %v", backlog, err)
	}
	harness.Must(t, r.Store.Trim(ctx, at, cursors[3], true))
	want(cursors[3], "de")
}

func TestBlobsOfAnySize(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	for _, size := range []int{0, 1, 512 << 10, 512<<10 + 1, 3 << 20} {
		data := bytes.Repeat([]byte{byte(size), 0xff, 7}, size)[:size]
		blob, err := r.Store.PutBlob(t.Context(), "s", data)
		harness.Must(t, err)
		if got, err := r.Store.Blob(t.Context(), "s", blob); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
		if _, err := r.Store.Blob(t.Context(), "other", blob); size > 0 && !errors.Is(err, events.ErrNotFound) {
			t.Errorf("another session reads the blob: %v", err)
		}
	}
}

func TestLargeSnapshotsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	for i, size := range []int{2 << 20, 1 << 20, 10} {
		title := strings.Repeat(fmt.Sprint(i), size)
		_, err := r.Store.PutSnapshot(t.Context(), streams.Snapshot{State: &events.State{ID: "s", Settings: events.Settings{Title: title}}})
		harness.Must(t, err)
		snap, err := r.Store.Snapshot(t.Context(), "s")
		harness.Must(t, err)
		stream, err := jetStream(t, r).Stream(t.Context(), "BELAY_SNAPSHOTS")
		harness.Must(t, err)
		if held := stream.CachedInfo().State.Bytes; snap.State.Settings.Title != title || held > uint64(size+4096) {
			t.Errorf("after a snapshot of %d bytes, the stream holds %d", size, held)
		}
	}
}

func TestBucketUpdatesLoseNothing(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), t.Context()
	b := streams.NewBucket[int](r.Store, "counts", "a part.*")
	var wg sync.WaitGroup
	for range 12 {
		// Racing writers of one value must not both think that they won.
		wg.Go(func() {
			if err := b.Update(ctx, "any > text", func(e streams.Entry[int]) (int, error) { return e.Value + 1, nil }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	e, err := b.Get(ctx, "any > text")
	if e.Value != 12 || err != nil {
		t.Fatalf("the count is %d, %v", e.Value, err)
	}
	harness.Must(t, b.Delete(ctx, "any > text", e.Revision-1))
	if kept, _ := b.Create(ctx, "any > text", 0); kept != e {
		t.Errorf("an old revision deleted the value: %+v", kept)
	}
	harness.Must(t, b.Delete(ctx, "any > text", e.Revision))
	for e, err := range streams.NewBucket[int](r.Store, "counts").All(ctx) {
		t.Errorf("left over: %+v, %v", e, err)
	}
}

func TestCatalogListsByLastActivity(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t), t.Context()
	var want []string
	put := func(id string) {
		harness.Must(t, r.Store.PutEntry(ctx, events.Summary{ID: id}))
		want = append([]string{id}, slices.DeleteFunc(want, func(other string) bool { return other == id })...)
	}
	for i := range 100 {
		put(fmt.Sprint("s", i))
	}
	for i := range 200 {
		put(fmt.Sprint("s", i%3*7)) // leaves a long stretch of holes
	}
	var got []string
	for before, more := uint64(0), true; more; {
		more = false
		for e, err := range r.Store.Catalog(ctx, before) {
			harness.Must(t, err)
			if got, before = append(got, e.Value.ID), e.Revision; len(got)%30 == 0 {
				more = true
				break
			}
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}

	got = nil
	for e, err := range r.Store.Catalog(ctx, 0) {
		harness.Must(t, err)
		if got = append(got, e.Value.ID); len(got) == 1 {
			put("s1") // the oldest, rewritten before the listing reaches it
			put(e.Value.ID)
		}
	}
	if len(got) != len(want) || !slices.Contains(got, "s1") {
		t.Errorf("with entries rewritten meanwhile, got %v", got)
	}
}

func TestFullDiskRefusesInputBeforeOutput(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	_, err := r.Store.ReportDisk(func() streams.Disk { return streams.Disk{Free: 70 << 20, Total: 1000 << 20} })
	harness.Must(t, err)
	input, output := r.Store.CheckRoom(t.Context(), 0, streams.RoomForInput), r.Store.CheckRoom(t.Context(), 0, streams.RoomForOutput)
	if !errors.Is(input, events.ErrStoreFull) || output != nil {
		t.Errorf("input: %v; output: %v", input, output)
	}
}
