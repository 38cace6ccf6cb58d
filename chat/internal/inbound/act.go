package inbound

import (
	"context"
	"errors"

	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
)

// act stores a job's commands. Each has an input id of its own, so any number
// of copies may do this at once.
func (e *Engine) act(ctx context.Context, j *job) error {
	err := e.storeCommands(ctx, j)
	if why := store.Refusal(err); why != nil {
		j.Await = ""
		j.refuse(why)
		return nil
	}
	if err == nil {
		j.clearCommands()
	}
	return err
}

// openSession opens a job's session as its sender.
func (e *Engine) openSession(ctx context.Context, j *job) (*client.Session, error) {
	sender := e.store.Client.As(j.By)
	switch {
	case j.Answer != nil:
		return sender.Review(ctx, j.Session)
	case j.opened != nil:
		return sender.Reopen(ctx, j.opened)
	}
	return sender.Session(ctx, j.Session)
}

func (e *Engine) storeCommands(ctx context.Context, j *job) error {
	s, err := e.openSession(ctx, j)
	if err != nil {
		return err
	}
	if j.Join != nil {
		if err := e.bind(ctx, j, s); err != nil {
			return err
		}
	}
	if j.Input != nil {
		receipt, err := s.Submit(ctx, *j.Input)
		if err != nil {
			return err
		}
		// Any other refusal is an event, which the binding shows.
		if errors.Is(receipt.Err(), events.ErrDeleted) && j.Await == "" {
			return receipt.Err()
		}
	}
	if j.Answer != nil {
		j.Await = e.store.Qualify(j.Key)
		_, err = s.Post(ctx, events.Command{Kind: events.KindAnswer, InputID: j.Await, Answer: j.Answer})
	}
	return err
}

// bind stores the command before it points the conversation at the session, so
// that every prompt from the place is behind that command in the inbox.
func (e *Engine) bind(ctx context.Context, j *job, s *client.Session) error {
	conv, err := e.store.Conversation(ctx, j.Place)
	if err != nil {
		return err
	}
	if j.Join.Replace && conv.Session != s.ID() {
		if err := e.detach(ctx, j, conv, "replaced by the session "+s.ID()); err != nil {
			return err
		}
	}
	id := e.store.Qualify(j.Key) + ":bind"
	address := store.Address(j.Place)
	binding := &events.Binding{Kind: e.store.Platform, Address: address, Place: e.store.Qualify(address)}
	if _, err := s.Post(ctx, events.Command{Kind: events.KindBind, InputID: id, Binding: binding}); err != nil {
		return err
	}
	if err := e.store.NoteChat(ctx, j.Place, j.Join.Direct); err != nil {
		return err
	}
	j.Await = id
	return e.store.Edit(ctx, j.Place, func(c *store.Conversation) bool {
		// If two sessions began here at once, both reply here, and the first gets what follows.
		taken := c.Session != "" && c.Session != s.ID() && !j.Join.Replace
		if c.Bind == id || taken {
			return false
		}
		c.NoteSpeaker(j.By.Account)
		c.Session = s.ID()
		c.Bind = id
		c.Used = store.Today()
		c.Since = j.Join.Message
		return true
	})
}

// detach ends the binding of a place's session, in the name of the job's sender.
func (e *Engine) detach(ctx context.Context, j *job, conv store.Conversation, reason string) error {
	_, state, err := e.store.Bound(ctx, j.Place, &conv)
	if state == nil {
		return err
	}
	s, err := e.store.Client.As(j.By).Session(ctx, conv.Session)
	if err != nil {
		return err
	}
	binding, bound := e.store.BindingAt(state, j.Place)
	if !bound {
		// A binding has no id until an owner has made it.
		if err := awaitControl(ctx, s, conv.Bind); err != nil && store.Refusal(err) == nil {
			return err
		}
		return e.detach(ctx, j, conv, reason)
	}
	if !j.By.Role.AtLeast(events.Driver) && binding.By.Identity() != j.By.Identity() {
		return events.ErrForbidden.With("taking the session out of this thread needs the driver role")
	}
	unbind := events.Command{
		Kind:    events.KindUnbind,
		InputID: e.store.Qualify(j.Key) + ":unbind",
		Target:  binding.ID,
		Reason:  reason,
	}
	if _, err := s.Post(ctx, unbind); err != nil {
		return err
	}
	return e.store.Vacate(ctx, j.Place, conv.Bind)
}

// awaitControl waits until an owner has taken a control, and returns its refusal,
// if any. It polls, because to wait for a receipt counts as watching the session.
func awaitControl(ctx context.Context, s *client.Session, inputID string) error {
	return retry.Poll(ctx, func() (bool, error) {
		r, err := s.Receipt(ctx, inputID)
		if err == nil && r.Outcome == events.Refused {
			err = r.Err()
		}
		return r.Status != events.Accepted, err
	})
}

// await reports a control's refusal. That of a bind is how people learn that
// their session could not be created, for nothing is delivered from it.
func (e *Engine) await(ctx context.Context, j *job) error {
	// As the sender, whose receipt it is even if another user had taken the id.
	s, err := e.store.Client.As(j.By).Review(ctx, j.Session)
	if err == nil {
		err = awaitControl(ctx, s, j.Await)
	}
	if why := store.Refusal(err); why != nil {
		if err := e.store.Vacate(ctx, j.Place, j.Await); err != nil {
			return err
		}
		j.refuse(why)
	} else if err != nil {
		return err
	}
	j.Await = ""
	return nil
}
