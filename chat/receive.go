package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// maxText bounds a message, which is stored with its job.
const maxText = 128 << 10

// errLater says that a message cannot be interpreted yet.
var errLater = errors.New("not yet")

// reading is one attempt to decide what a message means. Its result is the job.
type reading struct {
	*engine
	j *job
	m Message
	// late says that the job is stored and leased, so the reading may take its time and run handlers.
	late bool
	room room
	// state is that of the room's session, or nil.
	state *events.State
}

func messageKey(chat, id string) string { return Place{chat, id}.address() }

func (e *engine) Receive(ctx context.Context, m Message) error {
	m.Text = strings.TrimSpace(strings.ToValidUTF8(m.Text, "\uFFFD"))
	if m.ID == "" || m.From.ID == "" || m.Text == "" && len(m.Attachments) == 0 && !m.Mentioned {
		return nil
	}
	m.Text = events.Cut(m.Text, maxText+4) // which is refused
	key := messageKey(m.Place.Chat, m.ID)
	return e.accept(ctx, key, func() (j *job, err error) {
		err = poll(ctx, func() (bool, error) {
			j = &job{Key: key, At: time.Now(), Place: m.Place}
			err := (&reading{engine: e, j: j, m: m}).read(ctx)
			if errors.Is(err, errLater) && len(m.Attachments) == 0 {
				j.Unread, err = &m, nil
			}
			// Files can be fetched only now, so a message with any waits here.
			return err == nil, ignore(err, errLater)
		})
		if j.done() && j.By.User == "" {
			j = nil // it was not for the bot
		}
		return j, err
	})
}

// readLate interprets a message that was put off. It changes the job only if it succeeds.
func (e *engine) readLate(ctx context.Context, j *job) error {
	return poll(ctx, func() (bool, error) {
		read := &job{Key: j.Key, At: j.At, Place: j.Place, After: j.After}
		err := (&reading{engine: e, j: read, m: *j.Unread, late: true}).read(ctx)
		if err == nil {
			*j = *read
		}
		return err == nil, ignore(err, errLater)
	})
}

func (r *reading) read(ctx context.Context) (err error) {
	if r.room, err = r.engine.room(ctx, r.m.Place); err != nil {
		return err
	}
	if err := r.inOrder(ctx); err != nil {
		return err
	}
	if r.state, err = r.resident(ctx, r.m.Place, &r.room); err != nil {
		return err
	}
	if ok, err := r.forBot(ctx); !ok || err != nil {
		return err
	}
	if r.j.By, err = r.identify(ctx, r.m.From.ID, r.m.Place); err != nil {
		return err
	}
	switch name, args := r.typedCommand(); {
	case r.pairs(name, args):
		err = r.pair(ctx, args)
	case r.j.By.Role == "":
		err = r.turnAway(ctx)
	case len(r.m.Text) > maxText:
		err = events.ErrTooLarge.With("the message is past the limit of %d bytes; send it as a file", maxText)
	case name != "" && !r.late:
		err = errLater
	case name != "":
		err = r.command(ctx, name, args)
	default:
		err = r.converse(ctx)
	}
	if why := refusal(err); why != nil {
		r.j.refuse(why)
		return nil
	}
	return err
}

// inOrder holds a message back until the one that it follows has had its effect:
// a command that may change the session, or the mention that opens its thread.
func (r *reading) inOrder(ctx context.Context) error {
	if !r.late && r.room.Busy != r.j.Key {
		r.j.After = r.room.Busy
	}
	ahead := []string{r.j.After}
	if p := r.m.Place; p.Thread != "" && p.Thread != r.m.ID && r.room.Session == "" {
		ahead = append(ahead, messageKey(p.Chat, p.Thread))
	}
	for _, key := range ahead {
		if key == "" {
			continue
		}
		earlier, err := r.job(ctx, key)
		if err != nil {
			return err
		}
		if !earlier.passed() {
			r.start(key)
			return errLater
		}
		if r.room, err = r.engine.room(ctx, r.m.Place); err != nil {
			return err
		}
	}
	return nil
}

// forBot tells what is said to the bot from what people say to each other.
func (r *reading) forBot(ctx context.Context) (bool, error) {
	m, bound := r.m, r.state != nil
	if m.Direct {
		return true, nil
	}
	if bound && !r.room.Several && r.room.Speaker != m.From.ID {
		err := r.editRoom(ctx, m.Place, func(now *room) bool {
			now.Speaker = cmp.Or(now.Speaker, m.From.ID)
			now.Several = now.Several || now.Speaker != m.From.ID
			r.room = *now
			return true
		})
		if err != nil {
			return false, err
		}
	}
	name, _ := r.typedCommand()
	_, asked := r.askedReason()
	switch {
	case m.Mentioned || m.Slash || r.knows(name):
		return true, nil
	case before(m.ID, r.room.Since):
		return false, nil // it was said before the session came here
	case asked || m.ReplyTo != "" && slices.ContainsFunc(r.room.Cards, func(c card) bool { return c.Message == m.ReplyTo }):
		return true, nil
	}
	return bound && (name != "" || m.Place.Thread != "" && !r.room.Several), nil
}

// converse takes a message as an answer to a gate if it is one, and else as a prompt.
func (r *reading) converse(ctx context.Context) error {
	if len(r.m.Attachments) == 0 {
		if r.m.Text == "" {
			r.j.say("Write your prompt after my name, or send `!help`.")
			return nil
		}
		if taken, err := r.answer(ctx); taken || err != nil {
			return err
		}
	}
	return r.prompt(ctx, client.Input{Text: r.m.Text})
}

// joining is how a session comes to the message's place: in a channel, by a new thread.
func (r *reading) joining(title string) *join {
	j := &join{Direct: r.m.Direct}
	if !r.m.Slash {
		j.Message = r.m.ID
	}
	if !r.m.Direct && r.m.Place.Thread == "" && r.state == nil {
		j.Thread = threadCalled(title)
	}
	return j
}

// prompt plans to submit an input to the room's session, or to a new one.
func (r *reading) prompt(ctx context.Context, in client.Input) (err error) {
	var s *client.Session
	if sender := r.client.As(r.j.By); r.state != nil {
		s, err = sender.Session(ctx, r.room.Session)
	} else {
		// The key makes every copy that reads this message open the same session.
		spec := r.options.spec(r.m.Place.Chat)
		r.j.Join, spec.Key = r.joining(in.Text), "chat:"+r.qualified(r.j.Key)
		if r.j.Join.Thread == nil {
			spec.Key = fmt.Sprintf("chat:%s#%d#%s", r.j.By.Place, r.room.Left, r.j.By.User)
		}
		s, err = sender.Open(ctx, spec)
	}
	if err != nil {
		return err
	}
	if in.Attachments, err = r.upload(ctx, s); err != nil {
		return err
	}
	in.ID = r.qualified(r.j.Key)
	r.j.Session, r.j.Input = s.ID(), &in
	return nil
}

// upload stores the message's files. If one cannot be had, the prompt is refused whole.
func (r *reading) upload(ctx context.Context, s *client.Session) (stored []events.Attachment, err error) {
	switch n, most := len(r.m.Attachments), r.client.Limits().Attachments; {
	case n > most:
		return nil, events.ErrTooLarge.With("the message has %d files; the limit is %d", n, most)
	case n > 0 && !r.j.By.Role.AtLeast(events.Driver):
		return nil, events.ErrForbidden.With("sending files needs the driver role")
	}
	for _, a := range r.m.Attachments {
		data, err := download(ctx, a, int64(r.client.Limits().AttachmentBytes))
		if errors.Is(err, ErrRejected) || errors.Is(err, ErrGone) || errors.Is(err, ErrNoMessage) {
			err = events.ErrInvalid.With("the file %s cannot be downloaded, so nothing was sent to the agent: %v", a.Name, err)
		}
		if err != nil {
			return nil, err
		}
		one, err := s.Upload(ctx, client.File{Name: events.Cut(a.Name, 255), MediaType: a.MediaType, Data: data})
		if err != nil {
			return nil, err
		}
		stored = append(stored, one)
	}
	return stored, nil
}

func download(ctx context.Context, a Attachment, limit int64) ([]byte, error) {
	tooLarge := events.ErrTooLarge.With("the file %s is past the limit of %d bytes, so nothing was sent to the agent", a.Name, limit)
	if a.Size > limit {
		return nil, tooLarge
	}
	body, err := a.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}
