package recovery

import (
	"context"
	"errors"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// lookup reads a command's receipt, and returns the view that it was read from.
// Its Status is empty if the command is stored nowhere.
func (r *Reader) lookup(ctx context.Context, input string) (events.Receipt, View, error) {
	id := events.AdmissionID(r.at.Session, input)
	v, err := r.View(ctx)
	if err != nil {
		return events.Receipt{}, v, err
	}
	receipt, logged := v.State.Receipt(id)
	if !logged {
		// A command moves from the inbox to the log, so looking in the inbox and
		// then in the log cannot miss it. The other order could.
		accepted, err := r.findInInbox(ctx, input, v.At.Inbox)
		if err == nil {
			err = v.refresh(ctx, r.store)
		}
		if err != nil {
			return events.Receipt{}, v, err
		}
		receipt, logged = v.State.Receipt(id)
		if !logged {
			receipt, logged, err = FindEvicted(ctx, r.store, r.at.Session, id, v.State.Evicted)
		}
		if !logged {
			return accepted, v, err
		}
	}
	receipt.InputID = input
	ended, err := r.readEnding(ctx, v, receipt)
	receipt.Reply = ended.Reply
	receipt.Changes = ended.Changes
	return receipt, v, err
}

func (r *Reader) findInInbox(ctx context.Context, input string, after streams.Cursor) (events.Receipt, error) {
	for l, err := range r.store.Inbox(ctx, r.at, after) {
		if err != nil || l.Command.InputID == input {
			return l.Command.Receipt(r.at.Session), err
		}
	}
	return events.Receipt{}, nil
}

// readEnding reads the reply and the changes of a receipt's turn, from the commit that ended it.
func (r *Reader) readEnding(ctx context.Context, v View, receipt events.Receipt) (events.Receipt, error) {
	if receipt.Status != events.Terminal || receipt.Generation == 0 {
		return receipt, nil
	}
	record, err := r.store.Read(ctx, r.at.Session, v.At.Turn)
	if err == nil && (record.Stray() || record.First().Seq > receipt.Seq || record.Last().Seq < receipt.Seq) {
		record, err = r.store.Seek(ctx, r.at.Session, receipt.Seq, v.At.Log)
	}
	if err != nil {
		return receipt, err
	}
	return r.ending(ctx, record.Events[receipt.Seq-record.First().Seq])
}

// ending returns the receipt in an event that ends a command, with its reply.
func (r *Reader) ending(ctx context.Context, e events.Event) (events.Receipt, error) {
	receipt, _ := e.Ending()
	ended, ok := e.Body.(events.TurnEnded)
	if !ok {
		return receipt, nil
	}
	var err error
	receipt.Reply, err = r.reply(ctx, ended)
	receipt.Changes = ended.Turn.Changed()
	return receipt, err
}

// reply reads as little of a turn as it can.
func (r *Reader) reply(ctx context.Context, ended events.TurnEnded) (string, error) {
	turn := ended.Turn
	if preview := turn.FinalReply(); turn.Whole == nil || !strings.HasSuffix(preview, "…") {
		return preview, nil
	}
	if ended.Reply != nil {
		data, err := r.store.Blob(ctx, r.at.Session, *ended.Reply)
		// It is only a copy, so a repair does not look for it.
		if !errors.Is(err, events.ErrNotFound) && !errors.Is(err, events.ErrCorrupt) {
			return string(data), err
		}
	}
	return ReadTurn(ctx, r.store, r.at.Session, turn).FinalReply()
}
