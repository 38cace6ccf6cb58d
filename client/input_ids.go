package client

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/recovery"
)

// A session has one space of input ids, and an id belongs to the first command that
// has it. Many ids can be guessed: a chat's next message, a sender's next delivery.
// So each user also has ids of their own, which nobody else may use, and a command
// is stored under its sender's own form of its id in two cases:
//
//   - It is a viewer's control, which thus takes no id from anyone.
//   - Another user's command has the id, and giving way to it would spoil this one.
//
// The exception is two prompts whose senders chose their ids. Those conflict, since
// an input id never starts a second turn. Either way the sender goes on using the id
// that they gave, and a retry takes the same path, because a first command is first for good.

var ownForm = lazy.Regexp(`^own:[0-9a-f]{16}:[0-9a-f]{32}$`)

func ownPrefix(by events.Principal) string {
	return "own:" + events.Digest([]byte(by.Identity()))[:16] + ":"
}

func ownInputID(by events.Principal, id string) string {
	return ownPrefix(by) + events.Digest([]byte(id))[:32]
}

func checkInputID(by events.Principal, id string) error {
	if ownForm().MatchString(id) && !strings.HasPrefix(id, ownPrefix(by)) {
		return events.ErrInvalid.With("the input id %q is kept for another user; choose another", id)
	}
	return nil
}

// choosesIDs is false where a platform numbers the inputs: in a chat, a route or a schedule.
func choosesIDs(by events.Principal) bool { return by.Place == "" && !strings.Contains(by.User, ":") }

func isPrompt(kind events.Kind) bool {
	return slices.Contains([]events.Kind{
		events.KindSubmit, events.KindSteer, events.KindCompress, events.KindRetry, events.KindContinue,
	}, kind)
}

// fromTombstone reports whether r is a deleted session's refusal. Every id has that
// for its receipt, whether it was sent or not, apart from the deletion's own.
func fromTombstone(r events.Receipt) bool { return r.Kind == "" && r.Outcome == events.Refused }

// givesWay reports whether by's command may pass another user's, whose receipt is first.
func givesWay(first events.Receipt, by events.Principal) bool {
	if first.Kind == "" {
		return false // a deleted session's refusal, which is every command's
	}
	return !isPrompt(first.Kind) || first.Outcome == events.Refused && first.Generation == 0 || !choosesIDs(by)
}

// sendUnspoilt sends a command under the id that the rules above give it.
func (l *directLink) sendUnspoilt(ctx context.Context, c events.Command, goal recovery.Goal) (events.Receipt, error) {
	if l.by.Role.AtLeast(events.Driver) || !choosesIDs(l.by) || isPrompt(c.Kind) {
		r, err := l.reader.Send(ctx, c, goal)
		spoilt := r.Hash != c.Hash || r.Outcome == events.Refused
		if err != nil || !spoilt || !givesWay(r, l.by) {
			return r, err
		}
		first, err := l.senderOf(ctx, r)
		if err != nil {
			return events.Receipt{}, err
		}
		if first.Identity() == l.by.Identity() {
			return r, nil
		}
	}
	given := c.InputID
	c.InputID = ownInputID(l.by, given)
	r, err := l.reader.Send(ctx, c, goal)
	return underID(r, given), err
}

func underID(r events.Receipt, id string) events.Receipt {
	if r.Status != "" {
		r.InputID = id
	}
	return r
}

// ownReceipt reads the receipt of what the principal sent under an id, or else of
// the first command that has it.
func (l *directLink) ownReceipt(ctx context.Context, id string, until recovery.Stage) (events.Receipt, error) {
	own := func() (events.Receipt, error) {
		r, err := l.reader.Receipt(ctx, ownInputID(l.by, id), until)
		if fromTombstone(r) {
			return l.reader.Receipt(ctx, id, until) // it may be the deletion's
		}
		return underID(r, id), err
	}
	if !choosesIDs(l.by) && len(l.entry.Members) > 0 {
		// What is first may be someone else's turn, which is not to be waited for.
		if r, err := own(); !errors.Is(err, events.ErrNotFound) {
			return r, err
		}
		return l.reader.Receipt(ctx, id, until)
	}
	first, firstErr := l.reader.Receipt(ctx, id, until)
	passable := firstErr == nil && choosesIDs(l.by) && givesWay(first, l.by)
	if passable || fromTombstone(first) || errors.Is(firstErr, events.ErrNotFound) {
		if r, err := own(); !errors.Is(err, events.ErrNotFound) {
			return r, err
		}
	}
	return first, firstErr
}

// senderOf finds who sent the command that a receipt is for. For a prompt that was
// cancelled in the queue, the ending names only whoever cancelled it.
func (l *directLink) senderOf(ctx context.Context, r events.Receipt) (events.Principal, error) {
	for r.Status != events.Terminal {
		by, found, err := l.pendingSender(ctx, r)
		if found || err != nil {
			return by, err
		}
		// It has moved on since its receipt was read.
		if r, err = l.reader.Receipt(ctx, r.InputID, recovery.Stored); err != nil {
			return events.Principal{}, err
		}
	}
	if r.Seq == 0 {
		return l.by, nil // the session has been deleted meanwhile
	}
	for e, err := range l.reader.Events(ctx, r.Seq-1, false) {
		if settled, ok := e.Body.(events.InputSettled); ok {
			return settled.By, nil
		}
		turn, _ := e.Turn()
		return turn.Admission.By, err
	}
	return events.Principal{}, events.ErrUnavailable.With("the log was read from a server that is behind")
}

// pendingSender looks among the commands that have yet to end.
func (l *directLink) pendingSender(ctx context.Context, r events.Receipt) (_ events.Principal, found bool, _ error) {
	v, err := l.reader.View(ctx)
	if err != nil {
		return events.Principal{}, false, err
	}
	admissions := slices.Concat(v.State.Queue, v.State.Held)
	if v.State.Turn != nil {
		admissions = append(admissions, v.State.Turn.Admission)
	}
	if i := slices.IndexFunc(admissions, func(a events.Admission) bool { return a.ID == r.Admission }); i >= 0 {
		return admissions[i].By, true, nil
	}
	if _, ended := v.State.Receipt(r.Admission); ended {
		return events.Principal{}, false, nil
	}
	for letter, err := range l.store.Inbox(ctx, l.at, v.At.Inbox) {
		if c := letter.Command; err != nil || c.InputID == r.InputID && c.Hash == r.Hash {
			return c.By, err == nil, err
		}
	}
	return events.Principal{}, false, nil
}
