package verify

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// original returns the commits of a real session, and a checkpoint of them.
func original(t *testing.T) (log []streams.Item, _ *Checkpoint) {
	r, ctx := rig.Up(t), harness.Context(t)
	s := r.Session("s")
	_, err := s.Submit(ctx, client.Input{Text: "[ask] ls"})
	harness.Must(t, err)
	harness.Gates(t, s, 1)
	_, err = s.Answer(ctx, events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	for _, text := range []string{"one", "two"} {
		_, err = s.Run(ctx, client.Input{Text: text})
		harness.Must(t, err)
	}
	for item, err := range r.Store.Dump(ctx) {
		if harness.Must(t, err); strings.HasPrefix(item.Subject, "belay.log.") {
			log = append(log, item)
		}
	}

	public, key, _ := ed25519.GenerateKey(nil)
	text, _, err := Sign(ctx, r.Store, key, time.Now())
	harness.Must(t, err)
	other, _, _ := ed25519.GenerateKey(nil)
	_, wrongKey := OpenCheckpoint(text, other)
	_, edited := OpenCheckpoint(bytes.Replace(text, []byte(s.ID()+" "), []byte(s.ID()+" 1"), 1), public)
	if !errors.Is(wrongKey, events.ErrCorrupt) || !errors.Is(edited, events.ErrCorrupt) {
		t.Fatalf("with another key: %v; edited: %v", wrongKey, edited)
	}
	checkpoint, err := OpenCheckpoint(append([]byte("\uFEFF"), bytes.ReplaceAll(text, []byte("\n"), []byte(" \r\n"))...), public)
	harness.Must(t, err)
	return log, checkpoint
}

func storeOf(t *testing.T, log []streams.Item) *streams.Store {
	store := rig.New(t).Store
	items := func(yield func(streams.Item) error) (err error) {
		for i := 0; i < len(log) && err == nil; i++ {
			err = yield(log[i])
		}
		return err
	}
	harness.Must(t, store.Restore(t.Context(), items, func(context.Context, streams.Restored) error { return nil }))
	return store
}

// forge edits every commit and mends the chain, as someone who can write to the store could.
func forge(t *testing.T, log []streams.Item, edit func(*events.Commit)) (forged []streams.Item) {
	prev, seq := "", uint64(0)
	for _, item := range log {
		c, err := events.DecodeCommit(item.Data)
		harness.Must(t, err)
		edit(&c)
		for i, e := range c.Events {
			seq++
			c.Events[i] = events.NewEvent(seq, e.Epoch, e.Time, e.Body)
		}
		c.Prev = prev
		item.Data = c.Encode()
		forged, prev = append(forged, item), c.Hash
	}
	return forged
}

func editing[B events.Body](edit func(B) []events.Body) func(*events.Commit) {
	return func(c *events.Commit) {
		var all []events.Event
		for _, e := range c.Events {
			bodies := []events.Body{e.Body}
			if b, ok := e.Body.(B); ok {
				bodies = edit(b)
			}
			for _, e.Body = range bodies {
				all = append(all, e)
			}
		}
		c.Events = all
	}
}

func TestTamperingIsCaughtAndLocated(t *testing.T) {
	t.Parallel()
	log, checkpoint := original(t)
	verdict := slices.IndexFunc(log, func(i streams.Item) bool { return bytes.Contains(i.Data, []byte(`"gate.settled"`)) })
	changed, swapped := slices.Clone(log), slices.Clone(log)
	changed[verdict].Data = bytes.Replace(log[verdict].Data, []byte(`"user":"admin"`), []byte(`"user":"admiN"`), 1)
	swapped[3], swapped[4] = swapped[4], swapped[3]
	last, _ := events.DecodeCommit(log[len(log)-1].Data)
	tombstone := events.Commit{Session: last.Session, Events: []events.Event{events.NewEvent(last.Last().Seq+1, 1, time.Now(), events.SessionDeleted{Pool: "p"})}}

	for name, c := range map[string]struct {
		log []streams.Item
		// alone is what is found without a checkpoint, and against what is found only with one.
		alone, against string
	}{
		"untouched":      {log: log},
		"a changed byte": {log: changed, alone: fmt.Sprintf("commit %d (", verdict+1)},
		"one removed":    {log: slices.Delete(slices.Clone(log), 3, 4), alone: "commit 4 ("},
		"two swapped":    {log: swapped, alone: "commit 4 ("},
		"a cut head":     {log: log[1:], alone: "commit 1 ("},
		"a cut tail":     {log: log[:len(log)-1], against: "its tail was cut"},
		"no log":         {against: "its log is missing"},
		"a tombstone":    {log: []streams.Item{{Subject: log[0].Subject, Data: tombstone.Encode()}}, against: "records no deletion"},
		"a rewrite": {against: "not the commit that the checkpoint signed", log: forge(t, log, editing(func(b events.GateSettled) []events.Body {
			b.Resolution.By.User = "kim"
			return []events.Body{b}
		}))},
		"a driver's verdict": {alone: "not entitled", log: forge(t, log, editing(func(b events.GateSettled) []events.Body {
			b.Resolution.By.Role = events.Driver
			return []events.Body{b}
		}))},
		"two verdicts":  {alone: "not open", log: forge(t, log, editing(func(b events.GateSettled) []events.Body { return []events.Body{b, b} }))},
		"two starts":    {alone: "out of order", log: forge(t, log, editing(func(b events.TurnStarted) []events.Body { return []events.Body{b, b} }))},
		"two endings":   {alone: "second ending", log: forge(t, log, editing(func(b events.InputSettled) []events.Body { return []events.Body{b, b} }))},
		"another owner": {alone: "did not hold", log: forge(t, log, func(c *events.Commit) { c.Holder += map[bool]string{true: "x"}[c.First().Seq > 5] })},
	} {
		t.Run(name, func(t *testing.T) {
			store := storeOf(t, c.log)
			for against, want := range map[*Checkpoint]string{nil: c.alone, checkpoint: c.alone + c.against} {
				report, err := Store(t.Context(), store, Options{Against: against})
				if got := fmt.Sprint(report.Faults); err != nil || !strings.Contains(got, want) || len(report.Faults) != min(len(want), 1) {
					t.Errorf("with checkpoint %v: want %q, got %s, %v", against != nil, want, got, err)
				}
			}
		})
	}

	t.Run("a wrong snapshot", func(t *testing.T) {
		store := storeOf(t, log)
		v, err := recovery.Load(t.Context(), store, last.Session)
		harness.Must(t, err)
		for faults, mode := range []events.Mode{events.ModeDefault, events.ModeDontAsk} {
			v.State.Settings.Mode = mode
			_, err := store.PutSnapshot(t.Context(), streams.Snapshot{State: v.State, At: v.At})
			harness.Must(t, err)
			if report, err := Store(t.Context(), store, Options{}); err != nil || len(report.Faults) != faults || report.Snapshots != 1 {
				t.Errorf("with mode %s: %+v, %v", mode, report, err)
			}
		}
	})

	t.Run("more sessions than one pass holds", func(t *testing.T) {
		defer func(n int) { maxOpen = n }(maxOpen)
		maxOpen = 2
		r := rig.New(t)
		heads := map[string]streams.Record{}
		for seq := range uint64(3) {
			for _, id := range []string{"a", "b", "c", "d", "e"} {
				c := events.Commit{Session: id, Prev: heads[id].Hash, Events: []events.Event{events.NewEvent(seq+1, 1, time.Now(), events.AdminAct{})}}
				record, err := r.Store.Append(t.Context(), heads[id].Position, streams.Cursor{}, c)
				harness.Must(t, err)
				heads[id] = record
			}
		}
		if report, err := Store(t.Context(), r.Store, Options{}); err != nil || report.Sessions != 5 || report.Events != 15 || len(report.Faults) != 0 {
			t.Errorf("%+v, %v", report, err)
		}
	})
}
