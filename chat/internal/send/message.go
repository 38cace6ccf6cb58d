package send

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

const (
	placeholder = "…"
	// ClockSlack allows for a platform that gives times in whole seconds.
	ClockSlack = 2 * time.Second
)

// Message is some text as the platform has it, in as many messages as it takes.
type Message struct {
	Slots []*Slot `json:"slots,omitempty"`
	// Refusal is why the platform would not have the text as it was, after which it is sent plain.
	Refusal string `json:"refusal,omitempty"`
}

// Begun reports whether any of the text may have been posted.
func (m *Message) Begun() bool { return len(m.Slots) > 0 }

// Posted reports whether the text has its place in the chat, even if edits are still to come.
func (m *Message) Posted() bool {
	return m.Begun() && !slices.ContainsFunc(m.Slots, func(s *Slot) bool { return s.ID == "" })
}

// Refused reports whether the platform would not show some of the text.
func (m *Message) Refused() bool {
	return slices.ContainsFunc(m.Slots, func(s *Slot) bool { return s.Refused > 0 })
}

// Readable reports whether all of the text is there to be read.
func (m *Message) Readable() bool {
	return m.Posted() && !m.Refused()
}

// Slot is one message on the platform, made or about to be.
type Slot struct {
	ID string `json:"id,omitempty"`
	// Sum is the hash of what the message shows. A stored Sum is never out of date:
	// it is emptied, and saved, before an edit. Otherwise a successor could skip an
	// edit because the text had come back to what the stored Sum says.
	Sum string `json:"sum,omitempty"`
	// Send and First are set while the post is in doubt. A repeat must have the
	// same content, so it sends First even if the text has grown since.
	Send  Attempt       `json:"send,omitzero"`
	First *chat.Content `json:"first,omitempty"`
	// Blank is when a placeholder was first sent, until it has been filled.
	Blank time.Time `json:"blank,omitzero"`
	// Filled is when that happened, if it took long enough for someone to write in between.
	Filled time.Time `json:"filled,omitzero"`
	// Refused and Lost count the times that the platform refused the content, or had lost the message.
	Refused int `json:"refused,omitempty"`
	Lost    int `json:"lost,omitempty"`

	// sumAwaitsSave is the number of the save that will first store Sum. Until that
	// one is made, the stored Sum is empty, and a further edit needs no save.
	sumAwaitsSave int
}

// Text is what a [Message] should show.
type Text struct {
	Markdown string
	// Buttons go under the last piece.
	Buttons []chat.Button
	// Pieces, if not zero, is the most messages to fill. The rest is left out.
	Pieces int
	// Draft says that the text will be replaced soon, so its edits are not worth a save.
	Draft bool
	// Urgent says that a phone's notification must have the text. So no placeholder goes
	// first, and where the platform cannot post once, the message may repeat.
	Urgent bool
}

// Split renders Markdown as the platform's messages.
func (s *Sender) Split(markdown string) []string { return markup.Split(markdown, s.Traits.Dialect) }

// Show posts and edits until a message shows the text.
//
// No refusal stops it. Text that the platform will not have is sent again with no
// markup, links or buttons, and a piece that is refused even so is replaced by a
// word of why. If only edits are rate limited, Show posts what it can before it
// returns that limit, so that the caller may go on to other messages.
func (w *Writer) Show(ctx context.Context, m *Message, text Text) error {
	var limit error
	pieces := w.pieces(m, text)
	for i := range max(len(pieces), len(m.Slots)) {
		if i == len(m.Slots) {
			m.Slots = append(m.Slots, &Slot{})
		}
		content := w.render(placeholder) // for a message that the text has shrunk out of
		if i < len(pieces) {
			content.Text = pieces[i]
		}
		if i == len(pieces)-1 && m.Refusal == "" {
			content.Buttons = text.Buttons
		}
		err := w.fill(ctx, m, m.Slots[i], content, text)
		switch {
		case errors.Is(err, chat.ErrRejected):
			m.Refusal = describe.Brief(err.Error(), 200)
			w.dirty = true
			return w.Show(ctx, m, text)
		case OnlyMethodLimited(err) && m.Slots[i].ID != "":
			limit = err
		case err != nil:
			return err
		}
	}
	return limit
}

// OnlyMethodLimited reports whether err is a rate limit that leaves other kinds of call free.
func OnlyMethodLimited(err error) bool {
	limit, ok := errors.AsType[*chat.RateLimitError](err)
	return ok && limit.Method
}

func (w *Writer) pieces(m *Message, text Text) []string {
	pieces := w.sender.Split(text.Markdown)
	if m.Refusal != "" {
		why := "\n\n" + words.Literal("(This is plain text, because "+m.Refusal+".)")
		pieces = markup.Split(text.Markdown+why, plainDialect(w.sender.Traits.Dialect))
	}
	if text.Pieces > 0 {
		pieces = pieces[:min(len(pieces), text.Pieces)]
	}
	return pieces
}

// plainDialect drops styles, and sets each address as code so that it is no link.
func plainDialect(d markup.Dialect) markup.Dialect {
	line := d.Line
	if line == nil {
		return d
	}
	d.Line = func(spans []markup.Span) string {
		var bare []markup.Span
		for _, s := range spans {
			if s.Text != s.URL {
				bare = append(bare, markup.Span{Text: s.Text})
			}
			if s.URL != "" && s.Text != s.URL {
				bare = append(bare, markup.Span{Text: " "})
			}
			if s.URL != "" {
				bare = append(bare, markup.Span{Text: s.URL, Code: true})
			}
		}
		return line(bare)
	}
	return d
}

func (w *Writer) render(markdown string) chat.Content {
	return chat.Content{Text: w.sender.Split(markdown)[0]}
}

// fill returns [chat.ErrRejected] only if the message has not yet been tried plain.
// It gives up on a slot that has been refused twice more, or lost twice.
func (w *Writer) fill(ctx context.Context, m *Message, s *Slot, content chat.Content, text Text) error {
	for s.Refused < 2 && s.Lost < 2 {
		if s.Refused > 0 {
			content = w.render(words.Warning("A message cannot be shown here, because " + cmp.Or(m.Refusal, chat.ErrRejected.Error()) +
				". It is in the session's log, and in the web app"))
		}
		var err error
		switch {
		case s.ID == "":
			err = w.post(ctx, s, content, text.Urgent)
		case s.Sum != sum(content):
			err = w.edit(ctx, s, content)
			w.dirty = w.dirty || !text.Draft
		default:
			return nil
		}
		switch {
		case errors.Is(err, chat.ErrRejected):
			w.sender.log.Warn("the platform refused a message", "chat", w.Place.Chat, "error", err)
			if m.Refusal == "" {
				return err
			}
			s.Refused++
		case errors.Is(err, chat.ErrNoMessage):
			*s = Slot{Lost: s.Lost + 1}
		case err != nil:
			return err
		}
	}
	return nil
}

func sum(c chat.Content) string { return events.Digest(plain.JSON(c))[:16] }

func (w *Writer) post(ctx context.Context, s *Slot, content chat.Content, urgent bool) error {
	if s.Send.Key == "" {
		s.First = &content
		if !w.sender.Traits.PostsOnce && !urgent {
			s.First = new(w.render(placeholder))
			s.Blank = time.Now()
		}
	}
	var id string
	err := w.Once(ctx, KindPost, &s.Send, func(ctx context.Context, once chat.Once) (err error) {
		id, err = w.sender.Platform.Post(ctx, w.Place, once, *s.First)
		return err
	})
	if err != nil {
		return err
	}
	s.ID = id
	s.Sum = sum(*s.First)
	s.First = nil
	s.sumAwaitsSave = 0 // so that the first edit saves, which stores the id
	w.Last = id
	return nil
}

func (w *Writer) edit(ctx context.Context, s *Slot, content chat.Content) error {
	shown := s.Sum
	s.Sum = ""
	if sumIsStored := shown != "" && s.sumAwaitsSave != w.saves+1; sumIsStored {
		if err := w.Save(ctx); err != nil {
			s.Sum = shown // it may still be stored, so the next try must save too
			return err
		}
	}
	var began time.Time
	err := w.sender.Call(ctx, KindEdit, w.Place.Chat, func(ctx context.Context) error {
		began = time.Now()
		return w.sender.Platform.Edit(ctx, w.Place, s.ID, content)
	})
	if err != nil {
		return err
	}
	if !s.Blank.IsZero() && began.Sub(s.Blank) > ClockSlack {
		s.Filled = began
	}
	s.Blank = time.Time{}
	s.Sum = sum(content)
	s.sumAwaitsSave = w.saves + 1
	return nil
}
