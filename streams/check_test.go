package streams_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// listedLog stores three commits and their entry, as of a time.
func listedLog(t *testing.T, r *rig.Rig, session string, updated time.Time) (records []streams.Record) {
	var last streams.Record
	for range 3 {
		last = appendTo(t, r.Store, last, session, events.Notice{})
		records = append(records, last)
	}
	harness.Must(t, r.Store.PutEntry(t.Context(), events.Summary{ID: session, Seq: 3, Updated: updated}))
	return records
}

func lose(t *testing.T, r *rig.Rig, record streams.Record) {
	log, err := jetStream(t, r).Stream(t.Context(), "BELAY_LOG")
	harness.Must(t, err)
	harness.Must(t, log.DeleteMsg(t.Context(), record.Log))
}

func dump(t *testing.T, r *rig.Rig) error {
	for _, err := range r.Store.Dump(t.Context()) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestADumpOfALogWithLostCommitsFails(t *testing.T) {
	t.Parallel()
	for lost, want := range []string{"events 1 to 1 are missing from the middle", "events 2 to 2", "events 3 to 3 are missing from the end"} {
		r := rig.New(t)
		records := listedLog(t, r, "s", time.Now())
		tombstone := appendTo(t, r.Store, listedLog(t, r, "deleted", time.Now())[2], "deleted", events.SessionDeleted{})
		harness.Must(t, r.Store.Erase(t.Context(), "deleted", tombstone.Log))
		harness.Must(t, dump(t, r))

		lose(t, r, records[lost])
		damage, _ := errors.AsType[streams.Damage](dump(t, r))
		if len(damage) != 1 || damage[0].Session != "s" || !strings.Contains(damage[0].Problem, want) {
			t.Errorf("without commit %d: %v", lost+1, damage)
		}
	}
}

// A backup copies the catalogue after the log, while sessions go on.
func TestAnEntryFromBeforeARestoreMayBeAheadOfItsLog(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	before := time.Now()
	nothing := func(func(streams.Item) error) error { return nil }
	harness.Must(t, r.Store.Restore(t.Context(), nothing, nil))
	lose(t, r, listedLog(t, r, "s", before)[2])
	harness.Must(t, dump(t, r))
}

func TestNoClaimIsMadeOnALogThatHasLostItsEnd(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	records := listedLog(t, r, "s", time.Now())
	appendTo(t, r.Store, streams.Record{}, "other", events.Notice{})
	r.Store.KeepLedger()
	harness.Must(t, r.Store.CheckSound(t.Context()))
	lose(t, r, records[2])

	ctx, cancel := context.WithCancel(harness.Context(t))
	claimed := make(chan error)
	go func() {
		_, err := r.Store.Append(ctx, records[1].Position, streams.Cursor{}, after(records[1], "s", "new", events.SessionClaimed{}))
		claimed <- err
	}()
	damage := r.Store.WatchLedger(ctx)
	cancel()
	if err := <-claimed; err == nil || len(damage) != 1 || damage[0].Session != "s" {
		t.Errorf("the claim: %v; the watch: %v", err, damage)
	}
}
