package client

import (
	"context"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// personalBinding is the id that owners give every personal binding.
const personalBinding = "personal"

// cursorCleaner deletes the cursors that deleted sessions leave, whose memos may
// hold their text. A deletion marks a session's bindings, and so ends them, but not
// its personal ones: the tombstone does not say who the creator was.
type cursorCleaner struct {
	store *streams.Store
	kind  string
	// feed is the system log's, which has each deletion.
	feed *streams.Feed
	// upToDate is false at first, and whenever a deletion may have been missed.
	upToDate bool
}

func (c *cursorCleaner) clean(ctx context.Context) error {
	records, doubtful := c.feed.Take()
	var outlets []streams.Outlet
	for _, r := range records {
		for _, e := range r.Events {
			if act, _ := e.Body.(events.AdminAct); act.Act == "session.deleted" {
				outlets = append(outlets, streams.Outlet{Kind: c.kind, Session: act.Subject, Binding: personalBinding})
			}
		}
	}
	rescan := doubtful || !c.upToDate
	c.upToDate = false
	if rescan {
		unlisted, err := c.unlisted(ctx)
		if err != nil {
			return err
		}
		outlets = append(outlets, unlisted...)
	}
	for _, at := range outlets {
		if err := c.dropIfDead(ctx, at); err != nil {
			return err
		}
	}
	c.upToDate = true
	return nil
}

// unlisted returns the outlets that have a cursor, and no session in the catalogue.
func (c *cursorCleaner) unlisted(ctx context.Context) ([]streams.Outlet, error) {
	var outlets []streams.Outlet
	for e, err := range c.store.Cursors().All(ctx) {
		if err != nil {
			return nil, err
		}
		if at := e.Value.Outlet; at.Kind == c.kind {
			outlets = append(outlets, at)
		}
	}
	if len(outlets) == 0 {
		return nil, nil
	}
	listed, err := c.store.Listed(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(outlets, func(at streams.Outlet) bool { return listed[at.Session] }), nil
}

// dropIfDead leaves a cursor that has a marker to its last delivery.
func (c *cursorCleaner) dropIfDead(ctx context.Context, at streams.Outlet) error {
	cursor, err := c.store.Cursors().Get(ctx, at.Key())
	if cursor.Revision == 0 {
		return err
	}
	head, err := c.store.Head(ctx, at.Session)
	if _, deleted := head.Tombstone(); !deleted {
		return err
	}
	marker, err := c.store.Marker(ctx, at)
	if err != nil || marker.Revision != 0 {
		return err
	}
	return c.store.Cursors().Delete(ctx, at.Key(), cursor.Revision)
}
