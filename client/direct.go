package client

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/identity/directory"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

// direct is the transport that talks to NATS.
type direct struct {
	store      *streams.Store
	directory  *directory.Directory
	changes    *changes
	disconnect func()
}

func newDirect(store *streams.Store, disconnect func()) *direct {
	users := directory.New(store)
	return &direct{store: store, directory: users, changes: &changes{store: store, directory: users}, disconnect: disconnect}
}

func (d *direct) close() {
	d.changes.close()
	d.store.Close()
	d.disconnect()
}

func (d *direct) open(ctx context.Context, spec events.Spec) (link, error) {
	if spec.Creator.Role.AtLeast(events.Driver) {
		return d.create(ctx, NewID(), spec)
	}
	entry, found, err := d.store.Named(ctx, spec)
	if err == nil && !found {
		err = events.ErrForbidden.With("creating a session needs the driver role")
	}
	if err != nil {
		return nil, err
	}
	return d.link(ctx, spec.Creator, entry)
}

func (d *direct) create(ctx context.Context, id string, spec events.Spec) (link, error) {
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
		entry, found, err = d.store.Named(ctx, events.Spec{Name: idOrName})
	}
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, events.ErrNotFound.With("there is no session %q", idOrName)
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

func (d *direct) list(ctx context.Context, by events.Principal, q Query) (Page, error) {
	before, err := parseCursor(q.Cursor)
	if err != nil {
		return Page{}, err
	}
	wanted := func(s events.Summary) bool { return s.OpenTo(by) && q.matches(s) }
	page := Page{Sessions: []events.Summary{}}
	for e, err := range d.store.Catalog(ctx, before) {
		if err != nil {
			return Page{}, err
		}
		if !wanted(e.Value) {
			continue
		}
		if len(page.Sessions) == q.Limit {
			page.Next = strconv.FormatUint(e.Revision+1, 10)
			break
		}
		page.Sessions = append(page.Sessions, e.Value)
	}

	// The catalogue finds the page, and the logs say what is true of it now.
	if err := d.refreshAll(ctx, page.Sessions); err != nil {
		return Page{}, err
	}
	page.Sessions = slices.DeleteFunc(page.Sessions, func(s events.Summary) bool { return !wanted(s) })
	slices.SortStableFunc(page.Sessions, func(a, b events.Summary) int { return b.Updated.Compare(a.Updated) })
	return page, nil
}

// refreshAll brings entries of the catalogue up to date with their logs.
func (d *direct) refreshAll(ctx context.Context, entries []events.Summary) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range entries {
		group.Go(func() error { return d.refresh(ctx, &entries[i]) })
	}
	return group.Wait()
}

// refresh leaves the entry as it is if its log cannot be folded, so that one
// damaged session does not hide the others.
func (d *direct) refresh(ctx context.Context, entry *events.Summary) error {
	head, err := d.store.Head(ctx, entry.ID)
	if err == nil && (head.Stray() || head.Last().Seq == entry.Seq) {
		return nil
	}
	v, err := recovery.Load(ctx, d.store, entry.ID)
	switch {
	case err == nil && v.State.Seq > 0:
		*entry = v.State.Summary()
	case errors.Is(err, events.ErrUnavailable) || ctx.Err() != nil:
		return err
	}
	return nil
}

func parseCursor(cursor string) (uint64, error) {
	if cursor == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(cursor, 10, 63)
	if err != nil || n == 0 {
		return 0, events.ErrInvalid.With("%q is not a cursor that Belay gave out", events.Cut(cursor, 64))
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
