package webhook

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// ledger makes each delivery one command, whichever edges it comes to and when.
//
// A session deduplicates its own input ids, but a repeat may name another
// conversation. So the first copy freezes its command in a create-only record,
// and every copy then makes sure that this command is stored before it answers.
// An edge that dies in between has acknowledged nothing, and the retry finishes its work.
type ledger struct{ client *client.Client }

// record is a delivery's frozen command. Its text is a blob of the session, so
// a record is small, and deleting the session erases what was said.
type record struct {
	Session string          `json:"session"`
	InputID string          `json:"input_id"`
	Kind    events.Kind     `json:"kind"`
	Text    events.Blob     `json:"text"`
	Literal bool            `json:"literal,omitempty"`
	ReplyTo *events.ReplyTo `json:"reply_to,omitempty"`
	Body    string          `json:"body,omitempty"`
	Created time.Time       `json:"created"`
	// Instructions is as in [events.Command].
	Instructions int `json:"instructions,omitempty"`
	// Mode is too.
	Mode events.Mode `json:"mode,omitempty"`
	// Copy names the request that wrote the record.
	Copy string `json:"copy"`
}

// conflicts reports whether a plan reuses the record's id to say something else.
func (r record) conflicts(plan Plan) bool {
	return r.Body != "" && plan.body != "" && r.Body != plan.body && r.Text != events.BlobOf([]byte(plan.Text))
}

// accepted is a delivery that is stored.
type accepted struct {
	session *client.Session
	receipt events.Receipt
	repeat  bool
}

// accept returns the first delivery's receipt with [events.ErrConflict], if the id was used for another.
func (l *ledger) accept(ctx context.Context, a *action, plan Plan) (got accepted, err error) {
	c := l.client.As(a.principal())
	copyID := client.NewID()
	records, err := client.Bucket[record](l.client, "deliveries", a.source())
	if err != nil {
		return got, err
	}
	plan.ID = cmp.Or(plan.ID, copyID)
	entry, err := records.Get(ctx, plan.ID)
	if err == nil && plan.signed != "" && !entry.Value.conflicts(plan) {
		plan.ID, entry, err = l.firstSigned(ctx, a, plan, records, entry)
	}
	if err == nil && entry.Revision == 0 {
		got.session, entry.Value, err = freeze(ctx, c, a, plan)
		if err == nil {
			entry.Value.Copy = copyID
			entry, err = records.Create(ctx, plan.ID, entry.Value)
		}
	}
	if err != nil {
		return got, err
	}

	frozen := entry.Value
	text := []byte(plan.Text)
	got.repeat = frozen.Copy != copyID
	if got.repeat {
		got.session, err = c.Session(ctx, frozen.Session)
		if err != nil {
			return got, err
		}
		got.receipt, err = got.session.Receipt(ctx, frozen.InputID)
		if errors.Is(err, events.ErrNotFound) {
			text, err = got.session.Blob(ctx, frozen.Text)
		}
	}
	if err == nil && got.receipt.Status == "" {
		got.receipt, err = got.session.Post(ctx, events.Command{
			Kind:         frozen.Kind,
			InputID:      frozen.InputID,
			Prompt:       &events.Prompt{Text: string(text), Literal: frozen.Literal},
			ReplyTo:      frozen.ReplyTo,
			Instructions: frozen.Instructions,
			Mode:         frozen.Mode,
		})
	}
	// A deleted session's refusal is the same for every input, and names none.
	got.receipt.InputID = frozen.InputID
	if err == nil && frozen.conflicts(plan) {
		err = events.ErrConflict.With(
			"the delivery id %q was already used for another payload; give each event its own", plan.ID)
	}
	return got, err
}

// firstSigned returns the id and the record of the first delivery that had the
// plan's signed material. A replay with a new id thus never takes that id.
func (l *ledger) firstSigned(
	ctx context.Context, a *action, plan Plan, records client.KV[record], own client.Entry[record],
) (string, client.Entry[record], error) {
	signatures, err := client.Bucket[string](l.client, "signatures", a.source())
	if err != nil {
		return "", own, err
	}
	first, err := signatures.Create(ctx, plan.signed, plan.ID)
	if err == nil && first.Value != plan.ID {
		own, err = records.Get(ctx, first.Value)
	}
	return first.Value, own, err
}

// freeze readies all that a command needs, and returns its record. Doing it twice does no harm.
func freeze(ctx context.Context, c *client.Client, a *action, plan Plan) (*client.Session, record, error) {
	r := record{
		InputID: plan.ID,
		Kind:    events.KindSubmit,
		Literal: plan.literal,
		Body:    plan.body,
		Created: time.Now().UTC(),
	}
	r.Instructions = plan.instructions
	r.Mode = a.settings.Mode
	if a.settings.DeliverOnly {
		r.Kind = events.KindAnnounce
	}
	plan.target.InputID = plan.ID
	if a.sender != nil || a.settings.Chat.Platform != "" {
		r.ReplyTo = plan.target.ReplyTo()
		if len(r.ReplyTo.Target) > maxTarget {
			return nil, r, events.ErrTooLarge.With(
				"the delivery's ids and callback address take more than %d bytes together", maxTarget)
		}
	}
	s, err := c.Open(ctx, a.spec(plan))
	if err != nil {
		return nil, r, err
	}
	text, err := s.Upload(ctx, client.File{Name: "prompt", MediaType: "text/plain", Data: []byte(plan.Text)})
	r.Session = s.ID()
	r.Text = text.Blob
	if err == nil && plan.title != "" && s.Summary().Title == "" {
		// Under an older owner, every session would be named after the instructions.
		_, err = s.Post(ctx, events.Command{Kind: events.KindConfigure, Change: &events.Change{Title: plan.title}})
	}
	if err == nil && a.settings.Chat.Platform != "" {
		err = bindChat(ctx, s, a.settings.Chat)
	}
	return s, r, err
}

// maxTarget is the largest reply target that a session keeps.
const maxTarget = 8 << 10
