package client

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

// direct is the transport that talks to NATS.
type direct struct {
	store      *streams.Store
	directory  *directory.Directory
	changes    *changes
	index      *streams.IndexClient
	disconnect func()
}

func newDirect(store *streams.Store, disconnect func()) *direct {
	users := directory.New(store)
	return &direct{
		store:      store,
		directory:  users,
		changes:    &changes{store: store, directory: users},
		index:      store.IndexClient(),
		disconnect: disconnect,
	}
}

func (d *direct) close() {
	d.changes.close()
	d.store.Close()
	d.disconnect()
}

func (d *direct) open(ctx context.Context, spec events.Spec) (link, error) {
	mayCreate := spec.Creator.Role.AtLeast(events.Driver)
	entry, found, err := d.findForOpen(ctx, spec, mayCreate)
	switch {
	case err != nil:
		return nil, err
	case found:
		return d.link(ctx, spec.Creator, entry)
	case !mayCreate:
		return nil, events.ErrForbidden.With("creating a session needs the driver role")
	}
	spec, err = d.chooseRunner(ctx, spec)
	if err != nil {
		return nil, err
	}
	return d.create(ctx, NewID(), spec)
}

// findForOpen leaves a key to the creation, if there may be one, which finds it too.
func (d *direct) findForOpen(ctx context.Context, spec events.Spec, mayCreate bool) (events.Summary, bool, error) {
	switch {
	case spec.Key != "" && !mayCreate:
		return d.store.Named(ctx, spec)
	case spec.Key != "" || spec.Name == "":
		return events.Summary{}, false, nil
	}
	entry, err := d.findByName(ctx, spec.Creator, spec.Name)
	if errors.Is(err, events.ErrNotFound) {
		return entry, false, nil
	}
	return entry, err == nil, err
}

func (d *direct) create(ctx context.Context, id string, spec events.Spec) (_ link, err error) {
	if spec.Key == "" {
		spec.Name, err = d.newName(ctx, spec.Creator, spec.Name)
		if err != nil {
			return nil, err
		}
	}
	first := events.Summary{ID: id, Spec: spec, Activity: events.ActivityIdle, Updated: time.Now().UTC()}
	entry, err := d.store.Create(ctx, first)
	if err != nil {
		return nil, err
	}
	return d.link(ctx, spec.Creator, entry)
}

// forkID derives a fork's id from its command, so that a retry finds the same fork.
func forkID(parent, input string) string {
	var id ulid.ULID
	_, _ = hex.Decode(id[:], []byte(events.AdmissionID(parent, input))) // an admission id is 16 bytes in hex
	return id.String()
}

func (d *direct) find(ctx context.Context, by events.Principal, idOrName string) (link, error) {
	entry, found, err := d.findByID(ctx, idOrName)
	if err == nil && !found {
		entry, err = d.findByName(ctx, by, idOrName)
	}
	if err != nil {
		return nil, err
	}
	return d.link(ctx, by, entry)
}

// findByID finds a deleted session too, which can still be asked for its refusals.
func (d *direct) findByID(ctx context.Context, id string) (_ events.Summary, found bool, _ error) {
	if _, err := ulid.ParseStrict(id); err != nil {
		return events.Summary{}, false, nil
	}
	if entry, found, err := d.store.Entry(ctx, id); found || err != nil {
		return entry, found, err
	}
	head, err := d.store.Head(ctx, id)
	tombstone, deleted := head.Tombstone()
	return events.Summary{ID: id, Spec: events.Spec{Pool: tombstone.Pool}, Activity: events.ActivityDeleted}, deleted, err
}

func (d *direct) newLink(by events.Principal, entry events.Summary) *directLink {
	at := streams.Address{Pool: entry.Pool, Session: entry.ID}
	return &directLink{direct: d, by: by, entry: entry, at: at, reader: recovery.NewReader(d.store, at)}
}

func (d *direct) link(ctx context.Context, by events.Principal, entry events.Summary) (link, error) {
	l := d.newLink(by, entry)
	// The caller has just read the principal from the directory.
	if err := l.checkShared(ctx, d.directory, by); err != nil {
		return nil, err
	}
	return l, nil
}

func parseCursor(cursor string) (uint64, error) {
	if cursor == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(cursor, 10, 63)
	if err != nil || n == 0 {
		return 0, protocol.BadCursor(cursor)
	}
	return n, nil
}

func (d *direct) grants(ctx context.Context, by events.Principal) ([]events.Grant, error) {
	if by.Role == events.Admin {
		return d.directory.Grants(ctx, time.Now())
	}
	return d.directory.Grants(ctx, time.Now(), by.Identity())
}

func (d *direct) revoke(ctx context.Context, by events.Principal, g events.Grant) error {
	live, err := d.grants(ctx, by)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(live, func(l events.Grant) bool { return l.Session == g.Session && l.ID == g.ID })
	if i < 0 {
		return events.ErrNotFound.With("%s has no live directory grant %s", by.User, g.ID)
	}
	return d.directory.Revoke(ctx, by, live[i])
}
