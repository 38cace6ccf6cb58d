package backup

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Restored says what a restore did.
type Restored struct {
	Sessions int64 `json:"sessions"`
	// Pending counts the sessions that may have inputs to hold.
	Pending int64 `json:"pending"`
}

// Restore stores an archive that has passed [Check], in a provisioned store with
// no sessions and no owner running.
//
// Nothing that the archive has as pending is run, because it may have been run
// since the backup: it is held. Nothing is delivered again: every binding's
// cursor is put at the end of its log.
func Restore(
	ctx context.Context, store *streams.Store, r io.Reader, by events.Principal, progress func(messages int),
) (Restored, error) {
	var c Contents
	var sessions, pending atomic.Int64
	items := func(yield func(streams.Item) error) (err error) {
		c, err = read(r, progress, yield)
		return err
	}
	err := store.Restore(ctx, items, func(ctx context.Context, s streams.Restored) error {
		sessions.Add(1)
		for _, b := range s.Bindings {
			cursor := streams.Progress{
				Outlet: streams.Outlet{Kind: b.Kind, Session: s.Session, Binding: b.ID},
				Seq:    s.Seq,
			}
			if _, err := store.Cursors().Create(ctx, cursor.Key(), cursor); err != nil {
				return err
			}
		}
		if !s.Pending {
			return nil
		}
		pending.Add(1)
		return Hold(ctx, store, s.Address, by,
			"it was pending in a backup that has been restored, and may have run since")
	})
	done := Restored{Sessions: sessions.Load(), Pending: pending.Load()}
	if err != nil {
		return done, err
	}
	return done, store.RecordAct(ctx, events.AdminAct{
		Act:     "store.restored",
		Subject: "backup of " + c.Taken.Format(time.RFC3339),
		Detail:  fmt.Sprintf("%d sessions", done.Sessions),
		By:      by,
	})
}

// Hold has the session's next owner set aside every input that is pending now.
// An owner reads the whole inbox before it starts a turn, so none runs first.
func Hold(ctx context.Context, store *streams.Store, at streams.Address, by events.Principal, reason string) error {
	hold := events.Command{
		Kind:    events.KindHold,
		InputID: "restore:" + ulid.Make().String(),
		By:      by,
		Sent:    time.Now().UTC(),
		Reason:  reason,
	}
	hold.Hash = hold.ContentHash()
	return store.Send(ctx, at, hold)
}
