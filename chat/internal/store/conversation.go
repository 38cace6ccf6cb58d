package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// Conversation is what is known of a place. One read of it is enough to drop a
// message that is not for the bot.
type Conversation struct {
	// Session is where messages go. It is only a pointer: the session's log says
	// whether it is still bound here, and [Store.Bound] asks it.
	Session string `json:"session,omitempty"`
	// Bind is the input id of the command that bound it, and Since the message that asked.
	Bind  string `json:"bind,omitempty"`
	Since string `json:"since,omitempty"`
	// Left counts the sessions that have left the place.
	Left int `json:"left,omitempty"`

	// Speaker is the one account that has written here, until there are Several.
	Speaker string `json:"speaker,omitempty"`
	Several bool   `json:"several,omitempty"`
	// Used is the day on which a thread was last noted as in use.
	Used int64 `json:"used,omitempty"`
	// Quiet is what was chosen here with the command of that name.
	Quiet *bool `json:"quiet,omitempty"`
	// Busy is the last job that was put off. Later messages wait for it.
	Busy string `json:"busy,omitempty"`
	// Gathering has, by account, the job of the last send that came in parts, or might have.
	Gathering map[string]string `json:"gathering,omitempty"`

	Cards []Card `json:"cards,omitempty"`
	// Reasons has, by account, the gate that someone was asked to give a reason for denying.
	Reasons map[string]AskedReason `json:"reasons,omitempty"`
}

// AskedReason is a press of "Deny with a reason".
type AskedReason struct {
	Session string    `json:"session"`
	Gate    string    `json:"gate"`
	At      time.Time `json:"at"`
	// Message is the one that was taken as the reason.
	Message string `json:"message,omitempty"`
}

// maxGathering bounds how many accounts' sends are remembered in a busy channel.
const maxGathering = 32

// NoteGathering records the job that an account's next message may be a part of.
func (c *Conversation) NoteGathering(account, job string) {
	if c.Gathering == nil {
		c.Gathering = map[string]string{}
	}
	c.Gathering[account] = job
	if len(c.Gathering) > maxGathering {
		oldest := slices.MinFunc(slices.Collect(maps.Values(c.Gathering)), Compare)
		maps.DeleteFunc(c.Gathering, func(_, key string) bool { return key == oldest })
	}
}

// NoteSpeaker records that an account has written here.
func (c *Conversation) NoteSpeaker(account string) {
	if c.Speaker == "" {
		c.Speaker = account
	}
	c.Several = c.Several || c.Speaker != account
}

// Conversation reads a place's record. A place that is new has an empty one.
func (s *Store) Conversation(ctx context.Context, p chat.Place) (Conversation, error) {
	e, err := s.conversations.Get(ctx, Address(p))
	return e.Value, err
}

// Edit is [Update] on a place's record.
func (s *Store) Edit(ctx context.Context, p chat.Place, edit func(*Conversation) bool) error {
	return Update(ctx, s.conversations, Address(p), edit)
}

// Adopt sends a thread's messages to a session that was bound to it by other
// means, such as a webhook. A whole channel is never taken over that way.
func (s *Store) Adopt(ctx context.Context, p chat.Place, session, binding string) error {
	if err := s.NoteChat(ctx, p, false); err != nil || p.Thread == "" {
		return err
	}
	return s.Edit(ctx, p, func(c *Conversation) bool {
		if c.Session != "" {
			return false
		}
		c.Session = session
		c.Bind = s.Qualify("adopted/" + session + "/" + binding)
		return true
	})
}

// Vacate forgets a place's session, if it is still there by the same bind.
func (s *Store) Vacate(ctx context.Context, p chat.Place, bind string) error {
	return s.Edit(ctx, p, func(c *Conversation) bool {
		if c.Session == "" || c.Bind != bind {
			return false
		}
		c.Session = ""
		c.Bind = ""
		c.Since = ""
		c.Left++
		return true
	})
}

// BindingAt finds a session's binding to a place.
func (s *Store) BindingAt(state *events.State, p chat.Place) (events.Binding, bool) {
	i := slices.IndexFunc(state.Bindings, func(b events.Binding) bool {
		return b.Kind == s.Platform && b.Address == Address(p)
	})
	if i < 0 {
		return events.Binding{}, false
	}
	return state.Bindings[i], true
}

// Bound returns a conversation's session and its state, or nil for both if it has none.
// If the session has been detached or deleted, by whatever means, Bound vacates
// the place and reads c again.
func (s *Store) Bound(ctx context.Context, p chat.Place, c *Conversation) (*client.Session, *events.State, error) {
	for c.Session != "" {
		var state *events.State
		session, err := s.Client.Session(ctx, c.Session)
		if err == nil {
			state, err = s.stillBound(ctx, session, p, c.Bind)
		}
		if state != nil || Ignore(err, events.ErrNotFound) != nil {
			return session, state, err
		}
		if err := s.Vacate(ctx, p, c.Bind); err != nil {
			return nil, nil, err
		}
		if *c, err = s.Conversation(ctx, p); err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, nil
}

// stillBound counts a bind that no owner has taken yet. Such a command moves from
// the inbox to the log, so the log is read again after the inbox: otherwise a
// bind that moved between the two reads would be missed in both.
func (s *Store) stillBound(
	ctx context.Context, session *client.Session, p chat.Place, bind string,
) (*events.State, error) {
	state, bound, err := s.readBinding(ctx, session, p)
	if bound || err != nil {
		return state, err
	}
	receipt, err := session.Receipt(ctx, bind)
	if Ignore(err, events.ErrNotFound) != nil {
		return nil, err
	}
	if receipt.Status == events.Accepted {
		return state, nil
	}
	state, bound, err = s.readBinding(ctx, session, p)
	if !bound {
		return nil, err
	}
	return state, nil
}

func (s *Store) readBinding(ctx context.Context, session *client.Session, p chat.Place) (*events.State, bool, error) {
	state, err := session.State(ctx)
	if err != nil {
		return nil, false, err
	}
	_, bound := s.BindingAt(state, p)
	return state, bound, nil
}
