package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

// serve delivers for an outlet, unless another edge is at it. It returns the
// time before which there is no point in trying again, if there is one.
func (p *dispatcher) serve(ctx context.Context, at streams.Outlet, why summons) (notBefore time.Time, err error) {
	if p.passOn(ctx, at) {
		return time.Time{}, nil
	}
	d, notBefore, err := p.claim(ctx, at, why)
	if errors.Is(err, ErrTakenOver) {
		// What came first may have been the last save of an edge that has stopped, and no claim.
		d, notBefore, err = p.claim(ctx, at, why)
	}
	if d == nil {
		return notBefore, err
	}
	defer d.close()
	p.takeAlong(ctx, d)
	err = p.deliver(ctx, d)
	// What was postponed is still owed, even if its time has come while it was being stored.
	if err != nil || !d.cursor.Resume.IsZero() {
		return d.cursor.Resume, err
	}
	if !d.caughtUp || d.cursor.Seq < d.read {
		return time.Time{}, nil // the marker stays, and the sweep comes back to it
	}
	// A reviewer's next marker says where its turn began, so nothing is kept between turns.
	if d.ended || isForReviewer(d.Binding) {
		return time.Time{}, p.forget(ctx, d)
	}
	return time.Time{}, p.unmark(ctx, d)
}

// unmark trims the marker of a delivery that has caught up. A turn's end has
// stored a newer one than was claimed, and that need not cost another claim.
func (p *dispatcher) unmark(ctx context.Context, d *Delivery) error {
	revision := d.markerRevision
	latest, err := p.direct.store.Marker(ctx, d.cursor.Outlet)
	if err == nil && latest.Revision > revision && latest.Value.Refused == nil && latest.Value.Seq <= d.cursor.Seq {
		revision = latest.Revision
	}
	return p.direct.store.Unmark(ctx, d.cursor.Outlet, revision)
}

// forget removes all that is stored of a binding that has ended. The marker goes
// first: without its cursor, a binding would start again.
func (p *dispatcher) forget(ctx context.Context, d *Delivery) error {
	if err := p.direct.store.Unmark(ctx, d.cursor.Outlet, d.markerRevision); err != nil || d.cursorRevision == 0 {
		return err
	}
	return p.cursors.Delete(ctx, d.cursor.Key(), d.cursorRevision)
}

// claim returns no delivery if there is nothing for this edge to do.
func (p *dispatcher) claim(
	ctx context.Context, at streams.Outlet, why summons,
) (_ *Delivery, notBefore time.Time, _ error) {
	claims := p.claims
	if at.Binding == personalBinding {
		claims = p.personalClaims
	}
	if err := claims.Acquire(ctx, 1); err != nil {
		return nil, time.Time{}, err
	}
	defer claims.Release(1)
	cursor, err := p.cursors.Get(ctx, at.Key())
	if err != nil || time.Now().Before(cursor.Value.Resume) {
		return nil, cursor.Value.Resume, err
	}
	if cursor.Value.Beside && !why.due || !p.claimable(ctx, cursor.Value.Edge, at) {
		return nil, time.Time{}, nil
	}
	d, err := p.claimFrom(ctx, at, cursor, why.reader)
	return d, time.Time{}, err
}

// claimFrom claims an outlet that has a marker, if its cursor is still as it was read. reader may be nil.
func (p *dispatcher) claimFrom(
	ctx context.Context, at streams.Outlet, cursor Entry[streams.Progress], reader *recovery.Reader,
) (*Delivery, error) {
	marker, err := p.direct.store.Marker(ctx, at)
	if marker.Revision == 0 {
		return nil, err
	}
	d := &Delivery{
		Binding:        marker.Value.Binding,
		refused:        marker.Value.Refused,
		markerRevision: marker.Revision,
		cursors:        p.cursors,
		cursor:         cursor.Value,
		cursorRevision: cursor.Revision,
	}
	// The claim comes before the session is loaded, or every edge that heard of the news meanwhile
	// would load it too. Only a new binding must first be looked at, since it may be owed no cursor.
	isNew := cursor.Revision == 0
	if isNew {
		d.cursor = streams.Progress{Outlet: at, Seq: d.Binding.From}
	} else if err := p.storeClaim(ctx, d); err != nil {
		return nil, err
	}
	d.link = p.direct.newLink(p.client.by, events.Summary{ID: at.Session, Spec: events.Spec{Pool: marker.Value.Pool}})
	d.link.reader = cmp.Or(reader, d.link.reader)
	err = p.open(ctx, d, marker.Value, at)
	// A personal binding may lead to nobody by now. Another with no cursor that has
	// ended came and went with no edge running, or else this marker is a late one.
	if errors.Is(err, events.ErrForbidden) || err == nil && isNew && d.ended {
		d.close()
		return nil, p.forget(ctx, d)
	}
	if err == nil && isNew {
		err = p.storeClaim(ctx, d)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	// A binding that is gone is still owed the events up to its removal.
	d.ended = d.cursor.Ended
	return d, nil
}

// storeClaim fails with [ErrTakenOver] if another edge has written the cursor first.
func (p *dispatcher) storeClaim(ctx context.Context, d *Delivery) error {
	p.markClaimed(d.cursor.Outlet)
	next := d.cursor
	next.Edge = p.id
	next.Resume = time.Time{}
	return d.put(ctx, next)
}

// open readies a delivery's session and follower. It sets ended if the binding is
// gone, and fails with [events.ErrForbidden] for a personal one that leads to nobody.
func (p *dispatcher) open(ctx context.Context, d *Delivery, m streams.Marker, at streams.Outlet) error {
	l := d.link
	d.Session = &Session{client: p.client, link: l}
	if d.refused != nil {
		return nil
	}
	follower, now, err := l.reader.FollowUnattended(ctx, d.cursor.Seq, d.cursor.Log)
	if err != nil {
		return err
	}
	d.follower = follower
	if now.Seq < m.Seq {
		return events.ErrUnavailable.With("the log was read from a server that is behind")
	}
	l.entry = now.Summary()
	d.read = d.cursor.Seq
	d.end = now.Seq
	d.running = now.Running()
	d.guard = d.newGuard()
	if !d.Binding.Personal {
		d.ended = !isBound(now, d.Binding)
		return nil
	}
	d.ended = now.Deleted != nil
	d.cursor.Beside = at.Binding == personalBinding && hasPlace(now, at)
	if d.Binding.Address == events.Everyone {
		return nil
	}
	address, err := personalAddress(ctx, p.direct.directory, d.Binding)
	d.Binding.Address = address
	return err
}
