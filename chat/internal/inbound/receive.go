package inbound

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/typed"
)

// maxText bounds a message, which is stored with its job.
const maxText = 128 << 10

// errLater says that a message cannot be interpreted yet.
var errLater = errors.New("not yet")

// reading is one attempt to decide what a message means. Its result is the job.
type reading struct {
	*Engine
	job *job
	msg chat.Message
	// leased says that the job is stored and leased, so the reading may take its time and run handlers.
	leased bool
	conv   store.Conversation
	// session is the conversation's, opened as the operator, and state is its state. Both may be nil.
	session *client.Session
	state   *events.State
}

// Receive implements [chat.Host].
func (e *Engine) Receive(ctx context.Context, m chat.Message) error {
	e.received.WithLabelValues(kindOf(m)).Inc()
	m.Text = strings.TrimSpace(strings.ToValidUTF8(m.Text, "\uFFFD"))
	m.Text = events.Cut(m.Text, maxText+4) // still past the limit, so that it is refused
	m.Quotes = boundQuotes(m.Quotes, maxQuoted)
	empty := m.Text == "" && len(m.Quotes) == 0 && len(m.Attachments) == 0 && !m.Mentioned && m.Unreadable == ""
	if m.ID == "" || !m.Deleted && (m.From.ID == "" || empty) {
		return nil
	}
	defer e.hearing.receive(m.Place)()
	if m.Deleted || !m.Edited.IsZero() {
		original, err := e.records.original(ctx, m)
		if err != nil {
			return err
		}
		if missed := m.FromHistory && original.At.IsZero(); !missed {
			return e.receiveChange(ctx, m, original)
		}
	}
	key := messageKey(m.Place.Chat, m.ID)
	if m.Reply != nil {
		e.keepReply(key, m.Reply)
	}
	return e.accept(ctx, key, func() (*job, error) { return e.readNow(ctx, key, m) })
}

func kindOf(m chat.Message) string {
	switch {
	case m.Deleted:
		return "deletion"
	case !m.Edited.IsZero():
		return "edit"
	}
	return "message"
}

// readNow interprets a message as it arrives, or makes a job that will do so
// later. It returns nil for a message that is not for the bot.
func (e *Engine) readNow(ctx context.Context, key string, m chat.Message) (j *job, _ error) {
	err := retry.Poll(ctx, func() (bool, error) {
		conv, err := e.store.Conversation(ctx, m.Place)
		if err != nil {
			return true, err
		}
		if j, err = e.gather(ctx, key, m, conv); j != nil || err != nil {
			return true, err
		}
		j = &job{Key: key, At: time.Now(), Place: m.Place, Private: m.Reply != nil}
		err = e.newReading(j, []chat.Message{m}, conv).read(ctx)
		if !errors.Is(err, errLater) {
			if j.By.User == "" {
				j = nil
			}
			return true, err
		}
		j = &job{Key: key, At: j.At, Place: j.Place, After: j.After, Private: j.Private}
		j.putOff(m)
		return e.storable(m), nil // files that can be fetched only now wait here
	})
	return j, err
}

// readLate interprets a send that was put off. It changes the job only if it succeeds.
func (e *Engine) readLate(ctx context.Context, j *job) error {
	return retry.Poll(ctx, func() (bool, error) {
		conv, err := e.store.Conversation(ctx, j.Place)
		if err != nil {
			return false, err
		}
		result := &job{Key: j.Key, At: j.At, Place: j.Place, After: j.After, Private: j.Private}
		r := e.newReading(result, j.messages(), conv)
		r.leased = true
		if err := r.read(ctx); err != nil {
			return false, store.Ignore(err, errLater)
		}
		*j = *result
		return true, nil
	})
}

func (e *Engine) newReading(j *job, parts []chat.Message, conv store.Conversation) *reading {
	r := &reading{Engine: e, job: j, conv: conv}
	r.msg, j.Parts = merge(parts)
	return r
}

func (r *reading) read(ctx context.Context) (err error) {
	if err := r.inOrder(ctx); err != nil {
		return err
	}
	if r.session, r.state, err = r.store.Bound(ctx, r.msg.Place, &r.conv); err != nil {
		return err
	}
	if err := r.noteSpeaker(ctx); err != nil || !r.forBot() {
		return err
	}
	if r.job.By, err = r.identify(ctx, r.msg.From.ID, r.msg.Place); err != nil {
		return err
	}
	r.job.Sender = r.msg.From.ID
	err = r.interpret(ctx)
	if why := store.Refusal(err); why != nil {
		r.job.refuse(why)
	} else if err != nil {
		return err
	}
	if r.job.Private && len(r.job.Notes) == 0 {
		r.job.say(r.acknowledgement()) // the command left no message behind, and its sender is waiting
	}
	return nil
}

func (r *reading) acknowledgement() string {
	switch {
	case r.job.By.Role == "":
		return r.notAUser()
	case r.job.Input != nil:
		return "Sent to the agent: " + words.Literal(describe.Brief(r.job.Input.Text, 200))
	}
	return "Done."
}

func (r *reading) interpret(ctx context.Context) error {
	name, args := r.typedCommand()
	switch {
	case r.pairs(name, args):
		return r.pair(ctx, args)
	case r.job.By.Role == "":
		return r.turnAway(ctx)
	case len(r.msg.Text) > maxText:
		return events.ErrTooLarge.With("the message is past the limit of %d bytes; send it as a file", maxText)
	case name != "" && !r.leased:
		return errLater
	case name != "":
		return r.command(ctx, name, args)
	}
	return r.converse(ctx)
}

// inOrder holds a message back until the one that it follows has had its effect:
// a command that may change the session, or the mention that opens its thread.
func (r *reading) inOrder(ctx context.Context) error {
	if !r.leased && r.conv.Busy != r.job.Key {
		r.job.After = r.conv.Busy
	}
	ahead := []string{r.job.After}
	if p := r.msg.Place; p.Thread != "" && p.Thread != r.msg.ID && r.conv.Session == "" {
		ahead = append(ahead, messageKey(p.Chat, p.Thread))
	}
	for _, key := range ahead {
		if key == "" {
			continue
		}
		earlier, err := r.records.job(ctx, key)
		if err != nil {
			return err
		}
		if !earlier.acted() {
			r.start(key)
			return errLater
		}
		// It may have acted only since the conversation was read.
		if r.conv, err = r.store.Conversation(ctx, r.msg.Place); err != nil {
			return err
		}
	}
	return nil
}

// noteSpeaker records when a second person speaks in a session's thread, and once a day that it is in use.
func (r *reading) noteSpeaker(ctx context.Context) error {
	newcomer := !r.msg.Direct && !r.conv.Several && r.conv.Speaker != r.msg.From.ID
	firstToday := r.msg.Place.Thread != "" && r.conv.Used != store.Today()
	if r.state == nil || !newcomer && !firstToday {
		return nil
	}
	if err := r.store.NoteChat(ctx, r.msg.Place, r.msg.Direct); err != nil {
		return err
	}
	return r.store.Edit(ctx, r.msg.Place, func(c *store.Conversation) bool {
		c.NoteSpeaker(r.msg.From.ID)
		c.Used = store.Today()
		r.conv = *c
		return true
	})
}

// forBot tells what is said to the bot from what people say to each other.
func (r *reading) forBot() bool {
	m := r.msg
	name, _ := r.typedCommand()
	asked, askedForReason := r.askedReason()
	// Someone who can see that the card has closed is talking to the others again.
	askedForReason = askedForReason && slices.ContainsFunc(r.conv.Cards, func(c store.Card) bool {
		return c.Is(asked.Session, asked.Gate) && c.LookedOpenUntil().After(r.begun().Add(-typed.Reaction))
	})
	repliesToCard := m.ReplyTo != "" && slices.ContainsFunc(r.conv.Cards, func(c store.Card) bool {
		return c.Message == m.ReplyTo
	})
	aloneInThread := m.Place.Thread != "" && !r.conv.Several
	switch {
	case m.Direct || m.Mentioned || m.Slash || r.commands.knows(name):
		return true
	case store.Before(m.ID, r.conv.Since):
		return false // it was said before the session came here
	case askedForReason || repliesToCard:
		return true
	}
	return r.state != nil && (name != "" || aloneInThread)
}

// converse takes a message as an answer to a gate if it is one, and else as a prompt.
func (r *reading) converse(ctx context.Context) error {
	switch {
	case r.msg.Unreadable != "":
		return events.ErrUnsupported.With("I cannot read %s, so nothing was sent to the agent. Send text, a file or a picture", r.msg.Unreadable)
	case r.msg.Text == "" && !accompanied(r.msg):
	// A bare mention is a prompt only if it points at something: a reply, or a thread.
	case r.text().Accompanied && r.atGate() && !slices.ContainsFunc(r.msg.Attachments, isVoice):
		r.job.say("⏳ That is queued as a prompt. Only your own words, typed and sent by themselves, answer a request.")
	case !r.text().Accompanied:
		if taken, err := r.answer(ctx); taken || err != nil {
			return err
		}
		if r.atGate() && len(r.job.Notes) == 0 {
			r.job.say("⏳ That is queued. The agent is waiting for an answer to " + words.Code(r.state.Gates[0].ID) + ".")
		}
	}
	return r.prompt(ctx, client.Input{Text: r.msg.Text})
}

func (r *reading) atGate() bool { return r.state != nil && len(r.state.Gates) > 0 }
