package recovery

import (
	"context"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Stage is how far a command must come before a wait for it ends.
type Stage int

const (
	// Stored needs no owner.
	Stored Stage = iota
	// Decided means that an owner has queued, done or refused the command.
	Decided
	// Settled means that the receipt stays as it is until a person acts: it is
	// terminal, its turn is lost, or a lost turn is ahead of it.
	Settled
)

// Reached reports whether a receipt has come as far as the stage.
func (s Stage) Reached(r events.Receipt) bool {
	switch s {
	case Stored:
		return true
	case Decided:
		return r.Status != events.Accepted
	}
	return r.Status == events.Terminal || r.Status == events.Unknown || r.Blocked
}

// Glance is how long Send watches the feed alone, before it reads the state.
const Glance = firstPoll

// Goal is what a sender waits for. Hope must be the same stage as Need or a later
// one: with a Hope of [Stored] no feed is opened, so nothing later can be awaited.
type Goal struct {
	// Hope is the stage to wait for briefly, for one [Glance].
	Hope Stage
	// Need is the stage to wait for however long it takes.
	Need Stage
}

// Until is the goal of waiting for a stage for as long as it takes.
func Until(s Stage) Goal { return Goal{Hope: s, Need: s} }

// Send stores a command, once, and then waits as [Reader.Receipt] does. It
// returns at once if the receipt turns out to be for other content.
func (r *Reader) Send(ctx context.Context, c events.Command, goal Goal) (events.Receipt, error) {
	feed, err := r.feedFor(goal.Hope)
	if err != nil {
		return events.Receipt{}, err
	}
	if feed != nil {
		defer feed.Close()
	}
	if err := r.store.Send(ctx, r.at, c); err != nil {
		return events.Receipt{}, err
	}
	sent := c.Receipt(r.at.Session)
	if feed != nil {
		// An ending holds its receipt, so a quick command needs no read at all.
		if e, ok := watchForEnding(ctx, feed, sent.Admission, goal.Hope); ok {
			return r.ending(ctx, e)
		}
	}
	done := func(now events.Receipt) bool { return goal.Need.Reached(now) || now.Hash != c.Hash }
	return r.await(ctx, feed, c.InputID, sent, done)
}

// Receipt returns a command's receipt once it has reached a stage, with its
// reply if it has ended. It fails with [events.ErrNotFound] if the command was
// never stored. With another error, it returns the last receipt that it saw.
func (r *Reader) Receipt(ctx context.Context, input string, until Stage) (events.Receipt, error) {
	feed, err := r.feedFor(until)
	if err != nil {
		return events.Receipt{}, err
	}
	if feed != nil {
		defer feed.Close()
	}
	return r.await(ctx, feed, input, events.Receipt{}, until.Reached)
}

// feedFor subscribes to the session, unless the stage needs no waiting.
func (r *Reader) feedFor(stage Stage) (*streams.Feed, error) {
	if stage == Stored {
		return nil, nil
	}
	return r.store.Feed(r.at.Session)
}

// await starts from last, which is zero unless the command is known to be stored.
func (r *Reader) await(
	ctx context.Context, feed *streams.Feed, input string, last events.Receipt, done func(events.Receipt) bool,
) (events.Receipt, error) {
	for {
		now, v, err := r.lookup(ctx, input)
		switch {
		case err != nil:
			return last, err
		case now.Status != "":
			last = now
		case last.Status == "":
			return last, events.ErrNotFound.With("the session has no input %q", input)
		default: // it is stored, and the read lagged
		}
		if done(last) {
			return last, nil
		}
		f := &Follower{store: r.store, feed: feed, view: v}
		ending, err := f.followReceipt(ctx, &last, done)
		if err != nil {
			return last, err
		}
		if ending != nil {
			return r.ending(ctx, *ending)
		}
	}
}

// watchForEnding watches the feed briefly for the event that ends an admission.
func watchForEnding(ctx context.Context, feed *streams.Feed, id string, until Stage) (events.Event, bool) {
	timer := time.NewTimer(Glance)
	defer timer.Stop()
	for {
		select {
		case <-feed.Ready():
		case <-timer.C:
			return events.Event{}, false
		case <-ctx.Done():
			return events.Event{}, false
		}
		records, _ := feed.Take()
		for _, record := range records {
			for _, e := range record.Events {
				if receipt, ok := e.Ending(); ok && receipt.Admission == id {
					return e, true
				}
				repeat, _ := e.Body.(events.InputRepeated)
				queued, _ := e.Body.(events.InputQueued)
				if repeat.Admission == id || queued.Admission.ID == id && until == Decided {
					return events.Event{}, false
				}
			}
		}
	}
}

// followReceipt keeps last up to date until the command's ending comes,
// which it returns, or until its receipt is worth looking up again.
func (f *Follower) followReceipt(
	ctx context.Context, last *events.Receipt, done func(events.Receipt) bool,
) (*events.Event, error) {
	for {
		u, err := f.Next(ctx)
		if err != nil || u.Resync {
			return nil, err
		}
		if ending, ok := u.Event.Ending(); ok && ending.Admission == last.Admission {
			return &u.Event, nil
		}
		if repeat, ok := u.Event.Body.(events.InputRepeated); ok && repeat.Admission == last.Admission {
			return nil, nil
		}
		if f.MidCommit() {
			continue // judge whole commits: one may both lose a turn and discard it
		}
		now, known := f.State().Receipt(last.Admission)
		if !known {
			continue
		}
		if done(now) {
			return nil, nil
		}
		*last = now
	}
}
