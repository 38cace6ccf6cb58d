package replies

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

// Courier sends the replies of any number of routes.
type Courier struct {
	// Senders are by [Target.Source].
	Senders map[string]Sender
	Dead    *DeadLetters
	Log     *slog.Logger
	// Count hears of each attempt: "sent", "retried" or "dead".
	Count func(source, result string)
	// Orphaned hears, at least once, of a refusal by a session that has no log.
	Orphaned func(ctx context.Context, source string, m Message) error
}

// trouble is the memo of a session whose receiver is failing.
type trouble struct {
	// Since is the first failure after the last success. It outlasts a dead letter,
	// so that the replies which waited behind one do not each wait a day more.
	Since    time.Time `json:"since,omitzero"`
	Attempts int       `json:"attempts,omitempty"`
}

func (t trouble) memo() json.RawMessage {
	data, _ := json.Marshal(t) // a time from the clock always encodes
	return data
}

// Deliver is the function for [client.Client.Deliver].
func (c *Courier) Deliver(ctx context.Context, d *client.Delivery) error {
	var state trouble
	_ = json.Unmarshal(d.Memo(), &state) // without a memo, there is no trouble
	var previous, e events.Event
	next, err := d.Next(ctx)
	for e.Seq = d.Seq(); err == nil; {
		previous, e = e, next
		receipt, ended := e.Ending()
		// Only the event after a lost turn's ending says whether it is continued.
		// It is in the same commit if so, and reading on never waits here.
		peeked := ended && receipt.Outcome == events.Discarded
		if peeked {
			next, err = d.Next(ctx)
			if err != nil && !errors.Is(err, client.ErrCaughtUp) {
				return err
			}
		}
		if to := replyTo(e); to != nil && to.Kind == Kind {
			queued, _ := next.Body.(events.InputQueued)
			l := ending{previous: previous, event: e, final: queued.Admission.Kind != events.KindContinue}
			if done, err := c.reply(ctx, d, l, to.Target, &state); !done {
				return err
			}
		}
		if !peeked {
			next, err = d.Next(ctx)
		}
	}
	if !errors.Is(err, client.ErrCaughtUp) {
		return err
	}
	if e.Seq == d.Seq() {
		return nil
	}
	return d.Save(ctx, e.Seq, state.memo())
}

// ending is an event that ends an input, with what its message needs from around it.
type ending struct {
	previous, event events.Event
	final           bool
}

func replyTo(e events.Event) *events.ReplyTo {
	switch b := e.Body.(type) {
	case events.TurnEnded:
		return b.Turn.Admission.ReplyTo
	case events.InputSettled:
		return b.ReplyTo
	}
	return nil
}

// reply reports whether the cursor has moved past the ending.
func (c *Courier) reply(
	ctx context.Context, d *client.Delivery, end ending, stored string, state *trouble,
) (done bool, err error) {
	var target Target
	if err := json.Unmarshal([]byte(stored), &target); err != nil {
		c.Log.Error("a reply target cannot be read, and is passed over",
			"session", d.Session.ID(), "seq", end.event.Seq, "error", err)
		return true, nil
	}
	letter := Letter{Target: target, Seq: end.event.Seq, Message: messageOf(end, target)}
	due := end.event.Time
	if receipt, _ := end.event.Ending(); receipt.Seq == 0 {
		// The ending is in no log, so its time is only that of this attempt.
		due = time.Time{}
		if target.Resend == "" && state.Attempts == 0 {
			err = c.Orphaned(ctx, target.Source, letter.Message)
		}
	}
	if err != nil || target.Quiet {
		return err == nil, err
	}
	if target.Resend != "" {
		letter, err = c.Dead.get(ctx, target.Resend)
		if err != nil || letter.revision == 0 {
			return err == nil, err
		}
		end.previous = events.Event{}
		end.event.Body = nil
	}

	message, failure := withText(ctx, d.Session, letter, end)
	if failure == nil && message.Unprompted && message.Outcome == events.Completed && message.Text == "" {
		return true, nil // nobody asked, and there is nothing to tell
	}
	if failure == nil {
		failure = c.send(ctx, letter.Target, message)
	}
	if ctx.Err() != nil && failure != nil {
		return false, ctx.Err()
	}
	if failure == nil {
		c.Count(letter.Target.Source, "sent")
		*state = trouble{}
		err = c.Dead.remove(ctx, letter)
	} else if wait := c.fail(letter, due, failure, state); wait > 0 {
		// The cursor stays before the event that may hold the text.
		if err := d.Save(ctx, max(d.Seq(), max(end.event.Seq, 2)-2), state.memo()); err != nil {
			return false, err
		}
		return false, d.Postpone(ctx, time.Now().Add(wait))
	} else {
		letter.Attempts = letter.Attempts + state.Attempts
		letter.Error = events.Cut(failure.Error(), 512)
		letter.Died = time.Now().UTC()
		state.Attempts = 0
		err = c.Dead.put(ctx, letter)
	}
	if err == nil {
		// A stop between the send and this would only send it twice.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
		defer cancel()
		err = d.Save(ctx, end.event.Seq, state.memo())
	}
	return err == nil, err
}

func (c *Courier) send(ctx context.Context, t Target, m Message) error {
	sender := c.Senders[t.Source]
	if sender == nil {
		return fmt.Errorf("this edge's configuration has no reply settings for %s", t.Source)
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return sender.send(ctx, t, m)
}

// fail records a failed attempt, and returns how long to wait, or zero to give up.
func (c *Courier) fail(l Letter, due time.Time, failure error, state *trouble) time.Duration {
	retryFor := defaultRetryFor
	if sender := c.Senders[l.Target.Source]; sender != nil {
		retryFor = sender.retryFor()
	}
	wait := state.fail(time.Now(), due, retryFor, failure)
	log := c.Log.With("source", l.Target.Source, "delivery", l.Message.ID, "attempts", state.Attempts, "error", failure)
	if wait == 0 {
		c.Count(l.Target.Source, "dead")
		log.Error("a reply is now a dead letter; see `belay routes dead`")
	} else {
		c.Count(l.Target.Source, "retried")
		log.Warn("a reply failed, and will be sent again", "in", wait.Round(time.Second))
	}
	return wait
}

// fail makes each wait about half as long as the reply has been failing, from a
// second to half an hour. due is when the reply could first have gone.
func (t *trouble) fail(now, due time.Time, retryFor time.Duration, failure error) time.Duration {
	t.Attempts++
	if _, ok := errors.AsType[permanentError](failure); ok {
		return 0
	}
	if t.Since.IsZero() {
		t.Since = now
	}
	failing := min(now.Sub(t.Since), now.Sub(due))
	if failing >= retryFor {
		return 0
	}
	// Another edge may make the next try, so the stored times set the pause.
	backoff := retry.Backoff{First: max(failing/2, time.Second), Max: 30 * time.Minute}
	wait := backoff.Next()
	if status, ok := errors.AsType[statusError](failure); ok {
		wait = max(wait, min(status.retryAfter, time.Hour))
	}
	return min(wait, retryFor-failing)
}
