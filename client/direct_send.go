package client

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

// belay is the sender of the commands that the client makes of its own accord.
var belay = events.Principal{User: events.Operator, Role: events.Admin, Via: "belay"}

// post stores such a command.
func (l *directLink) post(ctx context.Context, c events.Command) error {
	c.By = belay
	c.Sent = time.Now().UTC()
	c.Hash = c.ContentHash()
	return l.store.Send(ctx, l.at, c)
}

// send does not ask the directory first: the session's actor does, and logs its refusal.
func (l *directLink) send(ctx context.Context, c events.Command, goal recovery.Goal) (events.Receipt, error) {
	if err := checkInputID(l.by, c.InputID); err != nil {
		return events.Receipt{}, err
	}
	if err := l.checkShared(ctx, l.directory, l.by); err != nil {
		return events.Receipt{}, err
	}
	c, err := l.prepare(ctx, c)
	if err != nil {
		return events.Receipt{}, err
	}
	if c.Prompt == nil {
		// A control may end its own sender's access, and is owed its receipt.
		r, err := l.sendUnspoilt(ctx, c, goal)
		return l.disclose(ctx, r, err)
	}
	return l.await(ctx, goal.Need, func(ctx context.Context) (events.Receipt, error) {
		return l.sendUnspoilt(ctx, c, goal)
	})
}

// prepare moves a long prompt to a blob, and says which users a change's names mean.
func (l *directLink) prepare(ctx context.Context, c events.Command) (events.Command, error) {
	if c.Change != nil {
		change := *c.Change
		ids, err := l.directory.IDs(ctx, change.Share)
		if err != nil {
			return c, err
		}
		if l.by.UserID != "" {
			ids[l.by.User] = l.by.UserID
		}
		change.UserIDs = ids
		c.Change = &change
	}
	if c.Prompt == nil {
		return c, nil
	}
	if err := l.store.CheckRoom(ctx, len(c.Prompt.Text), streams.RoomForInput); err != nil {
		return c, err
	}
	short, whole := events.Abridge(*c.Prompt)
	c.Prompt = &short
	if whole == nil {
		return c, nil
	}
	// A deleted session refuses the command, as it does any other.
	if _, err := l.putBlob(ctx, whole); !errors.Is(err, events.ErrDeleted) {
		return c, err
	}
	return c, nil
}

func (l *directLink) receipt(ctx context.Context, input string, until recovery.Stage) (events.Receipt, error) {
	if err := l.checkAccess(ctx, l.directory); err != nil {
		return events.Receipt{}, err
	}
	return l.await(ctx, until, func(ctx context.Context) (events.Receipt, error) {
		return l.ownReceipt(ctx, input, until)
	})
}

// await runs a wait for a receipt, for as long as the principal may read the session.
func (l *directLink) await(
	ctx context.Context, until recovery.Stage, wait func(context.Context) (events.Receipt, error),
) (events.Receipt, error) {
	var g *guard
	if until != recovery.Stored {
		g = l.guard()
	}
	watched, stop := g.watch(ctx)
	defer stop()
	r, err := wait(watched)
	return l.disclose(ctx, r, lostOr(watched, err))
}

// disclose checks access again before it hands over how a turn ended.
func (l *directLink) disclose(ctx context.Context, r events.Receipt, err error) (events.Receipt, error) {
	if r.Status == events.Terminal && r.Generation != 0 {
		if err := l.guard().verifyNow(ctx); err != nil {
			return events.Receipt{}, err
		}
	}
	return r, err
}
