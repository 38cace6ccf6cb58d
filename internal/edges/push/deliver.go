package push

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
)

const (
	// readingTime lets a page or a terminal that shows an ending mark it as read.
	readingTime = 2 * time.Second
	// answeringTime is how long a gate is left to whoever is watching its session.
	answeringTime = 20 * time.Second
	// The pause after a failure doubles from firstRetry, so the tries span about half an hour.
	firstRetry = time.Second
	maxTries   = 12
	// maxPending bounds a memo. It is more than the gates that a session can have open.
	maxPending = 100
)

// delivery is the claim on one session's notifications.
//
// A notice is saved with the cursor that passes its event. The save before each try fails
// on an edge that has been taken over, and the one after it says who has been told. So a
// notification is repeated only if an edge dies between the two, and its tag makes the copy replace it.
type delivery struct {
	*Notifier
	claim   *client.Delivery
	read    uint64
	pending []*notice
}

func (n *Notifier) deliver(ctx context.Context, claim *client.Delivery) error {
	d := &delivery{Notifier: n, claim: claim, read: claim.Seq()}
	_ = json.Unmarshal(claim.Memo(), &d.pending) // without a memo, nothing is pending
	for {
		if err := d.sendDue(ctx); err != nil {
			return err
		}
		e, err := d.next(ctx)
		switch {
		case errors.Is(err, client.ErrCaughtUp):
			return d.save(ctx)
		case errors.Is(err, errDue):
			continue
		case err != nil:
			return err
		}
		if err := d.take(ctx, e); err != nil {
			return err
		}
	}
}

var errDue = errors.New("a notice is due")

// next waits for an event, but no longer than until a notice is due.
func (d *delivery) next(ctx context.Context) (events.Event, error) {
	if len(d.pending) == 0 {
		return d.claim.Next(ctx)
	}
	first := slices.MinFunc(d.pending, func(a, b *notice) int { return a.Due.Compare(b.Due) })
	limited, cancel := context.WithDeadline(ctx, first.Due)
	defer cancel()
	e, err := d.claim.Await(limited)
	if errors.Is(err, client.ErrCaughtUp) {
		<-limited.Done()
	}
	if err != nil && limited.Err() != nil {
		if ctx.Err() != nil {
			return e, ctx.Err()
		}
		return e, errDue
	}
	return e, err
}

func (d *delivery) take(ctx context.Context, e events.Event) error {
	d.read = e.Seq
	switch b := e.Body.(type) {
	case events.GateSettled:
		d.forget(func(n *notice) bool { return n.Gate == b.Resolution.Gate })
	case events.GateWithdrawn:
		d.forget(func(n *notice) bool { return n.Gate == b.Gate })
	case events.TurnStarted:
		d.forget(func(n *notice) bool { return n.Topic == endedWell })
	case events.SessionDeleted:
		d.pending = nil
	}
	// Only an owner makes a personal binding. Anyone else's of this kind leads nowhere.
	news := noticeOf(e)
	if news == nil || !d.claim.Binding.Personal {
		return nil
	}
	if len(d.pending) == maxPending {
		d.log.Warn("too many notifications wait, so the oldest is dropped", "session", d.claim.Session.ID())
		d.pending = d.pending[1:]
	}
	d.pending = append(d.pending, news)
	return d.save(ctx)
}

func (d *delivery) forget(which func(*notice) bool) { d.pending = slices.DeleteFunc(d.pending, which) }

func (d *delivery) save(ctx context.Context) error {
	if len(d.pending) == 0 {
		return d.claim.Save(ctx, d.read, nil)
	}
	return d.claim.Save(ctx, d.read, plain.JSON(d.pending))
}

func (d *delivery) sendDue(ctx context.Context) error {
	for _, news := range slices.Clone(d.pending) {
		if time.Now().Before(news.Due) {
			continue
		}
		if err := d.send(ctx, news); err != nil {
			return err
		}
	}
	return nil
}

// send makes one try. It leaves the notice pending, and due later, if there is to be another.
func (d *delivery) send(ctx context.Context, news *notice) error {
	if d.leftToWatcher(ctx, news) {
		news.Due = time.Now().Add(min(time.Until(news.At.Add(answeringTime)), readingTime))
		return nil
	}
	state, err := d.claim.Session.Brief(true).State(ctx)
	if err != nil {
		return err
	}
	var audience []stored
	if news.stands(state) && time.Since(news.At) < keepFor {
		audience, err = d.audience(ctx, news, state)
		if err != nil {
			return err
		}
	}
	if len(audience) == 0 {
		d.forget(func(n *notice) bool { return n == news })
		return nil
	}

	news.Tries++
	if err := d.save(ctx); err != nil {
		return err
	}
	// An edge that is told to stop finishes this much, or its successor would send it again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*sendTimeout)
	defer cancel()
	err = d.try(ctx, news, state, audience)
	return errors.Join(err, d.save(ctx))
}

func (d *delivery) leftToWatcher(ctx context.Context, news *notice) bool {
	if news.Topic != atGate || time.Since(news.At).Abs() >= answeringTime {
		return false
	}
	watched, _ := d.claim.Session.Watched(ctx) // the client is an admin's
	if !watched {
		return false
	}
	// A prompter who watches and cannot answer is waiting for this very notice.
	rights, _ := d.claim.Session.Rights(ctx)
	return !rights.At(events.Gate{Kind: news.GateKind}).Referred
}

func (d *delivery) try(ctx context.Context, news *notice, state *events.State, audience []stored) error {
	key, err := d.signingKey(ctx)
	if err != nil {
		return err
	}
	results := make([]error, len(audience))
	var posts sync.WaitGroup
	for i, to := range audience {
		posts.Go(func() { results[i] = d.post(ctx, key, to.Value, d.messageFor(ctx, to.Value, news, state)) })
	}
	posts.Wait()

	var pause time.Duration
	for i, to := range audience {
		if isTemporary(results[i]) && news.Tries < maxTries {
			asked, _ := errors.AsType[refusal](results[i])
			pause = max(pause, firstRetry<<(news.Tries-1), asked.retryAfter)
			continue
		}
		news.Told = append(news.Told, to.Value.id())
		err = errors.Join(err, d.conclude(ctx, to, results[i]))
	}
	news.Due = time.Now().Add(retry.AtLeast(pause))
	if pause == 0 {
		d.forget(func(n *notice) bool { return n == news })
	}
	return err
}
