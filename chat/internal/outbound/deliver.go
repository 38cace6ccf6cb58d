package outbound

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

const (
	// burstWait is how long to wait for the rest of a burst of events before showing any.
	burstWait = 20 * time.Millisecond
	// longWait is when a binding whose chat cannot be written to, and that has no running turn, is let go.
	longWait = 3 * time.Second
)

// delivery feeds one binding for as long as it has news. It reads whatever has
// happened, shows the result, and reads again; so while a chat cannot be written
// to, its edits coalesce.
type delivery struct {
	*Engine
	*client.Delivery
	feed
	writer *send.Writer

	seq       uint64 // the last event folded
	incoming  chan arrival
	linger    chan struct{} // closed to have events read on after the last
	lingering bool
	caughtUp  bool // there are no more events, and no turn is running
	cutOff    bool // the binding is being ended, and only its removal is to be shown

	draftedAt   time.Time // when growing text was last shown
	typingAt    time.Time // when the typing sign was last turned on, or zero if it is off
	typingAfter string    // the last message posted before that
	behindSince time.Time // the time of the oldest event that has been read and not yet shown

	watched   bool // whether anyone was following the session at watchedAt
	watchedAt time.Time
	fromChat  bool // the last prompt came from a chat, which shows each turn's end, so who watches does not matter
}

type arrival struct {
	event events.Event
	err   error
}

func (e *Engine) deliver(ctx context.Context, claim *client.Delivery) error {
	d := &delivery{Engine: e, Delivery: claim, seq: claim.Seq(), incoming: make(chan arrival, 64), linger: make(chan struct{})}
	e.held.Inc()
	defer e.held.Dec()
	ctx, cancel := e.handOver.delay(ctx)
	defer cancel()
	if err := d.restore(ctx); err != nil {
		return err
	}
	var reader sync.WaitGroup
	defer reader.Wait()
	defer d.writer.Wait()
	defer cancel() // before those waits
	reader.Go(func() { d.follow(ctx) })
	return d.run(ctx)
}

// restore takes up the feed where the binding's last holder left it.
func (d *delivery) restore(ctx context.Context) error {
	if memo := d.Memo(); memo != nil {
		if err := json.Unmarshal(memo, &d.feed); err != nil {
			return err
		}
	}
	d.writer = d.sender.NewWriter(func(ctx context.Context) error {
		d.Last = d.writer.Last
		return d.Save(ctx, d.seq, plain.JSON(d.feed))
	})
	d.writer.Last = d.Last
	if d.Binding.Personal {
		return nil // its place is found when there is something to say there
	}
	place, err := store.ParseAddress(d.Binding.Address)
	if err != nil {
		return d.abandon(ctx, err)
	}
	d.writer.Place = place
	return d.checkGroup(ctx)
}

// follow passes on the binding's events, up to the first error. After the last
// event it goes on only if the delivery lingers.
func (d *delivery) follow(ctx context.Context) {
	wait := false
	for {
		next := d.Next
		if wait {
			next = d.Await
		}
		event, err := next(ctx)
		select {
		case d.incoming <- arrival{event, err}:
		case <-ctx.Done():
			return
		}
		awaited := wait
		wait = false
		if err == nil {
			continue
		}
		// Await gives ErrCaughtUp only once the binding has ended.
		if !errors.Is(err, client.ErrCaughtUp) || awaited {
			return
		}
		select {
		case <-d.linger:
			wait = true
		case <-ctx.Done():
			return
		}
	}
}

func (d *delivery) run(ctx context.Context) error {
	backoff := send.NewBackoff()
	var failure error     // of the last flush
	var retryAt time.Time // nothing is sent before this
	wake := time.Now()
	for {
		if err := d.read(ctx, wake); err != nil {
			return err
		}
		var due time.Time
		if !time.Now().Before(retryAt) {
			due, failure = d.flushAndSave(ctx)
			switch {
			case errors.Is(failure, client.ErrTakenOver) || ctx.Err() != nil:
				return errors.Join(failure, ctx.Err())
			case failure != nil:
				d.logFailure(failure)
				retryAt = time.Now().Add(send.Pause(backoff, failure))
			default:
				backoff.Reset()
			}
		}
		wake = retryAt
		if failure == nil {
			wake = earliest(due, d.tend(ctx))
		}
		switch {
		case !d.caughtUp:
		case wake.IsZero() || failure != nil && (time.Until(wake) > longWait || d.Closed != nil):
			return d.release(ctx, wake, failure)
		case !d.lingering:
			// The next turn's card must not wait for what is left of this one.
			d.lingering = true
			close(d.linger)
		}
	}
}

func (d *delivery) flushAndSave(ctx context.Context) (due time.Time, err error) {
	due, err = d.flush(ctx)
	switch {
	case errors.Is(err, chat.ErrGone):
		err = d.unreachable(ctx, err)
	case err == nil:
		d.reopened()
		if !d.behindSince.IsZero() {
			d.lag.Observe(max(time.Since(d.behindSince), 0).Seconds())
			d.behindSince = time.Time{}
		}
	}
	return due, errors.Join(err, d.writer.SaveIfDirty(ctx))
}

func (d *delivery) logFailure(err error) {
	if !send.Limited(err) && !errors.Is(err, chat.ErrClosed) {
		d.log.Warn("cannot write to a chat, and will try again", "session", d.Session.ID(), "binding", d.Binding.ID, "error", err)
	}
}

// release gives up a binding that has nothing to do before wake, or at all if that is zero.
func (d *delivery) release(ctx context.Context, wake time.Time, failure error) error {
	if err := d.writer.Save(ctx); err != nil || wake.IsZero() {
		return err
	}
	if failure != nil && !send.Limited(failure) {
		return failure // the client's own backoff takes over, and frees this goroutine
	}
	return d.Postpone(ctx, wake)
}

// read waits for an event or until wake, if that is set, and then folds all that is at hand.
func (d *delivery) read(ctx context.Context, wake time.Time) error {
	timer := time.NewTimer(time.Until(wake))
	defer timer.Stop()
	if wake.IsZero() {
		timer.Stop()
	}
	for first := true; ; first = false {
		incoming := d.incoming
		expired := timer.C
		switch {
		case d.caughtUp && (!d.lingering || !first) || d.full():
			if !first || wake.IsZero() {
				return nil
			}
			incoming = nil
		case d.seq < d.Session.Summary().Seq:
			expired = nil // showing half of a backlog would only add edits
		}
		select {
		case a := <-incoming:
			if err := d.take(ctx, a); err != nil {
				return err
			}
			if first {
				timer.Reset(burstWait)
			}
		case <-expired:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (d *delivery) take(ctx context.Context, a arrival) (err error) {
	switch {
	case errors.Is(a.err, client.ErrCaughtUp):
		d.caughtUp = true
		// Text can come between turns, and nothing else would end it.
		d.closeAll(kindReply, kindTools, kindPlan, kindBatch)
		return nil
	case a.err != nil:
		return a.err
	case d.Gone, d.cutOff && !d.ends(a.event):
	case d.forReviewer():
		err = d.foldReview(ctx, a.event)
	case d.Binding.Personal:
		err = d.foldPersonal(ctx, a.event)
	default:
		err = d.fold(ctx, a.event)
	}
	if err == nil {
		d.seq = a.event.Seq
		d.caughtUp = false
		d.behindSince = earliest(d.behindSince, a.event.Time)
	}
	return err
}

// tend does what recurs during a turn, and returns when it is next needed.
func (d *delivery) tend(ctx context.Context) time.Time {
	switch {
	case d.caughtUp, d.forReviewer():
		return time.Time{}
	case d.Binding.Personal:
		return d.checkWatched(ctx)
	}
	return d.keepTyping(ctx)
}

// abandon ends a binding whose place is gone. A personal one follows the user
// directory and cannot be ended, so it only drops what it had to say.
func (d *delivery) abandon(ctx context.Context, why error) error {
	if !d.Binding.Personal {
		if err := d.unbind(ctx, why.Error()); store.Ignore(err, events.ErrNotFound) != nil {
			return err
		}
	}
	d.log.Warn("a place cannot be reached any more",
		"session", d.Session.ID(), "binding", d.Binding.ID, "address", d.Binding.Address, "reason", why)
	d.feed = feed{Gone: !d.Binding.Personal, Running: d.Running}
	d.writer.MarkDirty()
	return nil
}

func (d *delivery) unbind(ctx context.Context, reason string) error {
	s, err := d.store.Client.Session(ctx, d.Session.ID())
	if err != nil {
		return err
	}
	_, err = s.Post(ctx, events.Command{
		Kind:    events.KindUnbind,
		InputID: d.store.Qualify("gone/" + d.Binding.ID),
		Target:  d.Binding.ID,
		Reason:  reason,
	})
	return err
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
