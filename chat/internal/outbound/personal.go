package outbound

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

// watchedEvery is how often a personal binding asks, during a turn, whether anyone is watching.
const watchedEvery = time.Second

// foldPersonal adds an event to the feed of the creator's direct messages, which
// get only what would otherwise go unnoticed.
func (d *delivery) foldPersonal(ctx context.Context, e events.Event) error {
	switch b := e.Body.(type) {
	case events.InputQueued:
		d.fromChat = b.Admission.By.Place != ""
	case events.TurnStarted:
		d.Running = true
		d.watched = false
		d.watchedAt = time.Time{}
	case events.GateOpened:
		return d.addCard(ctx, b.Gate, e.Time)
	case events.GateSettled:
		if by := b.Resolution.By; by != nil && by.Place != "" {
			d.watched = false // whoever was watching has left it to a chat
		}
		d.foldVerdict(e)
	case events.GateWithdrawn:
		d.foldVerdict(e)
	case events.BindingRemoved:
		d.fromChat = false
		if b.Binding == d.Binding.ID {
			d.leavePersonal(e, b.Reason)
		}
	case events.TurnLost:
		d.endTurn(e.Time, lostTurn)
		d.add(d.lostCard(b.Generation, b.Leftovers)).Due = time.Now()
	case events.SessionDeleted:
		d.endTurn(e.Time, endedTurn)
		d.settle(d.find(kindLost, ""), e.Time, words.Literal(words.Sentence(b.Cause.Message)))
	case events.TurnEnded:
		if b.Receipt.Outcome == events.Discarded {
			d.settle(d.find(kindLost, ""), e.Time, resolved(b))
		} else if err := d.notifyEnd(ctx, b); err != nil {
			return err
		}
		d.endTurn(e.Time, endedTurn)
	}
	return nil
}

// checkWatched samples whether anyone is watching. A terminal that showed a turn to its
// end exits at once, so it is too late to ask when the end arrives here.
func (d *delivery) checkWatched(ctx context.Context) (next time.Time) {
	if !d.Running || d.fromChat {
		return next
	}
	if time.Since(d.watchedAt) >= watchedEvery {
		watched, _ := d.Session.Watched(ctx) // the engine's client is an admin's
		// An end that came meanwhile is why the watcher left.
		d.watched = watched || d.watched && len(d.incoming) > 0
		d.watchedAt = time.Now()
	}
	return d.watchedAt.Add(watchedEvery)
}

func (d *delivery) notifyEnd(ctx context.Context, b events.TurnEnded) error {
	stopped := b.Receipt.Code == events.ErrStopped.Code // by someone, who knows
	if d.watched || stopped || b.Turn.Admission.ReplyTo != nil {
		return nil
	}
	if watched, err := d.Session.Watched(ctx); watched || err != nil {
		return err
	}
	state, err := d.Session.State(ctx)
	if err != nil || slices.ContainsFunc(state.Bindings, func(b events.Binding) bool { return b.Place != "" }) {
		return err
	}
	turn, err := client.Whole(ctx, d.Session, b.Turn)
	if err != nil {
		if store.Refusal(err) == nil {
			return err
		}
		turn = b.Turn
	}
	var reply string
	for _, p := range turn.Parts {
		if p.Kind == events.PartText {
			reply = p.Text // the last message is the one that sums up
		}
	}
	if printed.IsReply(turn) {
		reply, _ = describe.Clip(printed.Text(reply), 30, 1200)
		reply = outputBlock(reply)
	} else {
		reply, _ = describe.Clip(words.Visible(reply), 30, 1200)
	}
	ending := words.Sentence(describe.TurnEnding(b.Receipt))
	if changes := turn.Changed(); changes != nil {
		reply = changed(*changes) + "\n\n" + reply // first, so that no open code fence can hide it
	}
	it := d.line(d.heading() + "**" + words.Literal(describe.Brief(ending, 300)) + "**\n\n" + reply)
	it.Footer = strings.TrimSpace(d.signature())
	it.Buttons = []chat.Button{{Label: "Continue here", Data: words.Action{Verb: words.Attach, Session: d.Session.ID()}.Data()}}
	if b.Receipt.Expired > 0 {
		it.Buttons = slices.Insert(it.Buttons, 0, d.carryOnButton(b.Receipt.Generation))
	}
	return nil
}

// findDirect finds the direct messages, when there is first something to say there.
func (d *delivery) findDirect(ctx context.Context) error {
	if d.Account != d.Binding.Address {
		place, err := d.sender.Direct(ctx, d.Binding.Address)
		if err != nil {
			return err
		}
		d.Direct = place
		d.Account = d.Binding.Address
	}
	d.writer.Place = d.Direct
	return nil
}

// needless reports whether a card that is about to be sent would tell the
// creator nothing: it is settled, or the session is attached there anyway.
func (d *delivery) needless(ctx context.Context, it *item) (bool, error) {
	if it.Closed || it.announced() {
		return false, nil
	}
	state, err := d.Session.State(ctx)
	if err != nil {
		return false, err
	}
	_, attached := d.store.BindingAt(state, d.Direct)
	_, open := state.Gate(it.ID)
	return attached || !open && (it.Kind != kindLost || !state.Lost), nil
}
