package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

// pageBytes ends a page of history early, if its turns are large.
const pageBytes = 8 << 20

// directLink is a link over NATS.
type directLink struct {
	*direct
	by     events.Principal
	entry  events.Summary
	at     streams.Address
	reader *recovery.Reader
}

func (l *directLink) summary() events.Summary { return l.entry }

func (l *directLink) state(ctx context.Context) (*events.State, error) {
	v, err := l.reader.View(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.checkState(ctx, v.State); err != nil {
		return nil, err
	}
	if v.State.Seq == 0 {
		// No owner has run it yet, so the catalogue has all that is known.
		v.State.Spec = l.entry.Spec
		v.State.Updated = l.entry.Updated
		v.State.Settings = events.Settings{Workspace: l.entry.Workspace, Mode: events.ModeDefault}
	}
	return v.State, nil
}

func (l *directLink) fork(ctx context.Context, input, name string, turn uint64) (link, error) {
	r, err := l.receipt(ctx, input, recovery.Decided)
	if err != nil {
		return nil, err
	}
	if errors.Is(r.Err(), events.ErrDeleted) {
		return nil, r.Err()
	}
	if r.Kind != events.KindFork || r.Outcome != events.Completed {
		return nil, events.ErrInvalid.With("%q is not a fork that was allowed", input)
	}
	// The event before a fork's receipt says what it may copy.
	var forked events.SessionForked
	for e, err := range l.reader.Events(ctx, r.Seq-2, false) {
		if err != nil {
			return nil, err
		}
		forked, _ = e.Body.(events.SessionForked)
		break
	}
	id := forkID(l.at.Session, input)
	if forked.Child != id || forked.By.Identity() != l.by.Identity() {
		return nil, events.ErrForbidden.With("the fork %q is someone else's", input)
	}
	if turn != 0 && !forked.Files {
		return nil, events.ErrUnsupported.With("the session's owner is too old to fork at a turn")
	}
	entry, found, err := l.findByID(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case found && entry.Activity == events.ActivityDeleted:
		return nil, events.ErrDeleted.With("the fork that %q made has been deleted", input)
	case found:
		return l.link(ctx, l.by, entry)
	}

	parent, err := l.state(ctx)
	if err != nil {
		return nil, err
	}
	if parent.Deleted != nil {
		return nil, &parent.Deleted.Cause
	}
	spec := parent.Spec
	spec.Name = name
	spec.Key = ""
	spec.Creator = l.by
	spec.Fork = &events.Fork{Session: l.at.Session, Tip: forked.Tip, Files: forked.Files}
	if parent.Worktree == nil {
		spec.Workspace = parent.Settings.Workspace
	}
	child, err := l.create(ctx, id, spec)
	if err == nil && child.summary().ID != id {
		return nil, events.ErrExists.With("there is already a session %q", name)
	}
	return child, err
}

func (l *directLink) history(ctx context.Context, cursor string, limit int) (History, error) {
	at, err := parseCursor(cursor)
	if err != nil {
		return History{}, err
	}
	v, err := l.reader.View(ctx)
	if err != nil {
		return History{}, err
	}
	if err := l.checkState(ctx, v.State); err != nil {
		return History{}, err
	}
	if v.State.Deleted != nil {
		at = 0
	} else if at == 0 {
		at = v.At.Turn
	}
	h := History{Turns: []events.Turn{}}
	size := 0
	for past, err := range recovery.Turns(ctx, l.store, l.at.Session, at) {
		if err != nil {
			return History{}, err
		}
		// A cursor names a commit, so a page ends only between two.
		if past.At != at && (len(h.Turns) >= limit || size >= pageBytes) {
			h.Older = strconv.FormatUint(past.At, 10)
			break
		}
		at = past.At
		if past.Whole != nil {
			size += past.Whole.Size
		}
		if !past.Large() {
			past.Turn, err = recovery.Whole(ctx, l.store, l.at.Session, past.Turn)
		}
		if err != nil {
			return History{}, err
		}
		h.Turns = append(h.Turns, past.Turn)
	}
	slices.Reverse(h.Turns)
	return h, nil
}

func (l *directLink) blob(ctx context.Context, b events.Blob) ([]byte, error) {
	if err := l.mayReadBlobs(ctx); err != nil {
		return nil, err
	}
	return l.store.Blob(ctx, l.at.Session, b)
}

func (l *directLink) openBlob(ctx context.Context, b events.Blob) (io.ReadCloser, error) {
	if err := l.mayReadBlobs(ctx); err != nil {
		return nil, err
	}
	return l.store.OpenBlob(ctx, l.at.Session, b)
}

func (l *directLink) mayReadBlobs(ctx context.Context) error {
	tombstone, err := l.tombstoneSeq(ctx)
	if err == nil && tombstone != 0 {
		return events.ErrDeleted
	}
	return err
}

func (l *directLink) upload(ctx context.Context, data []byte) (events.Blob, error) {
	by, err := l.directory.Current(ctx, l.by)
	if err != nil {
		return events.Blob{}, err
	}
	if !by.Role.AtLeast(events.Driver) {
		return events.Blob{}, events.ErrForbidden.With("uploading needs the driver role")
	}
	if err := l.checkShared(ctx, l.directory, by); err != nil {
		return events.Blob{}, err
	}
	if err := l.store.CheckRoom(ctx, len(data), streams.RoomForInput); err != nil {
		return events.Blob{}, err
	}
	return l.putBlob(ctx, data)
}

// putBlob leaves nothing in a session that is deleted, even meanwhile.
//
// An owner erases after it has stored the tombstone. So if there is no tombstone
// once the blob is stored, any erasure is still to come. If there is one, the blob
// may have come too late for it. An edge may not purge, but any command to a deleted
// session has an owner erase it again.
func (l *directLink) putBlob(ctx context.Context, data []byte) (events.Blob, error) {
	if err := l.checkLive(ctx); err != nil {
		return events.Blob{}, err
	}
	blob, putErr := l.store.PutBlob(ctx, l.at.Session, data)
	// A caller who has given up may have left part of the blob.
	ctx = context.WithoutCancel(ctx)
	err := l.checkLive(ctx)
	if errors.Is(err, events.ErrDeleted) {
		err = cmp.Or(l.post(ctx, events.Command{Kind: events.KindOpen, InputID: NewID()}), err)
	}
	return blob, cmp.Or(err, putErr)
}

// checkLive fails with [events.ErrDeleted] if the session has a tombstone.
func (l *directLink) checkLive(ctx context.Context) error {
	head, err := l.store.Head(ctx, l.at.Session)
	if tombstone, deleted := head.Tombstone(); deleted {
		return events.ErrDeleted.With("%s", tombstone.Cause.Message)
	}
	return err
}

func (l *directLink) offerMCP(server events.MCPServer) (stop func(), err error) {
	return l.store.OfferMCP(l.at.Session, server)
}
