package client

import (
	"context"
	"iter"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/streams"
)

// SystemLog is the id of the log of administrative acts.
const SystemLog = streams.SystemLog

// Commits yields the exact bytes of one session's commits or, if none is named,
// of every session's and the system log's, in the order stored. Decode them with
// [events.DecodeCommit]. progress, if not nil, hears what share of the store has
// been read. It needs an admin's client on NATS. An error is the last thing yielded.
func (c *Client) Commits(ctx context.Context, session string, progress func(share float64)) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		const what = "reading whole logs"
		admin, err := c.current(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		d, err := admin.operator(what)
		if err != nil {
			yield(nil, err)
			return
		}
		var g *guard
		if !directory.Vouched(admin.by) {
			g = &guard{changes: d.changes, check: func(ctx context.Context, _ *directory.Directory) error {
				_, err := admin.currentAdmin(ctx, what)
				return err
			}}
		}
		if progress == nil {
			progress = func(float64) {}
		}
		for stored, err := range d.store.Survey(ctx, session, progress) {
			if lost := g.verify(ctx); lost != nil {
				yield(nil, lost)
				return
			}
			if !yield(stored.Data, err) {
				return
			}
		}
	}
}

// Restored returns when the store was last restored from a backup, or zero. An
// edge that catches up on what it missed must not go back past that: it may have
// been handled after the backup was taken. It needs an admin's client on NATS.
func (c *Client) Restored(ctx context.Context) (time.Time, error) {
	d, err := c.operator("asking about restores")
	if err != nil {
		return time.Time{}, err
	}
	return d.store.RestoredAt(ctx)
}

// RecordAct adds an administrative act to the system log. If it does not say
// who did it, the client's principal did.
func (c *Client) RecordAct(ctx context.Context, act events.AdminAct) error {
	d, err := c.operator("writing the system log")
	if err != nil {
		return err
	}
	if act.By.User == "" {
		act.By = c.by
	}
	return d.store.RecordAct(ctx, act)
}
