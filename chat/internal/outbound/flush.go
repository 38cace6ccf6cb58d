package outbound

import (
	"cmp"
	"context"
	"errors"
	"mime"
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/printed"
)

// filePatience is how long text waits for the file above it, so that they usually keep their order.
const filePatience = time.Second

// flush shows the feed's items in order, and stops at the first that fails. It
// returns when an item that it passed over will be due.
func (d *delivery) flush(ctx context.Context) (due time.Time, err error) {
	d.stopTyping(ctx)
	nextDraft := d.draftedAt.Add(d.sender.Traits.Pace)
	for _, it := range slices.Clone(d.Items) {
		notBefore := it.Due
		// Only an edit may wait for its turn. A post that has failed keeps its place in the order.
		if it.growing() && it.Posted() {
			notBefore = nextDraft
		}
		if !it.shown && !time.Now().Before(notBefore) {
			if err := d.presentOrDefer(ctx, it); err != nil {
				return time.Time{}, err
			}
			notBefore = it.retryAt
		}
		switch {
		case !it.shown:
			due = earliest(due, notBefore)
		case it.Closed:
			d.remove(it)
			d.writer.MarkDirty()
		}
	}
	return due, nil
}

// presentOrDefer shows an item, or sets its retryAt if it must wait for something that need not hold up the rest.
func (d *delivery) presentOrDefer(ctx context.Context, it *item) error {
	it.retryAt = time.Time{}
	err := d.present(ctx, it)
	if limit, ok := errors.AsType[*chat.RateLimitError](err); ok && limit.Method && it.Posted() {
		it.retryAt = time.Now().Add(limit.RetryAfter)
		return nil
	}
	it.shown = err == nil && it.retryAt.IsZero()
	if it.shown && it.growing() {
		d.draftedAt = time.Now()
	}
	return err
}

func (d *delivery) upload(ctx context.Context, it *item, load func() (chat.File, error)) (err error) {
	patience := filePatience
	if slices.ContainsFunc(d.Items, func(other *item) bool { return other.Kind == kindCard && !other.Begun() }) {
		patience = 0
	}
	it.retryAt, err = d.writer.Upload(ctx, &it.File, patience, load)
	return err
}

func (d *delivery) present(ctx context.Context, it *item) error {
	if d.Binding.Personal {
		if err := d.findDirect(ctx); err != nil {
			return err
		}
		if skip, err := d.needless(ctx, it); skip || err != nil {
			it.Closed = skip
			return err
		}
	}
	switch it.Kind {
	case kindReply:
		return d.presentReply(ctx, it)
	case kindCard:
		return d.presentCard(ctx, it)
	case kindImage:
		return d.upload(ctx, it, func() (chat.File, error) {
			data, err := d.Session.Blob(ctx, it.Image.Blob)
			return chat.File{Name: imageName(*it.Image), MediaType: it.Image.MediaType, Data: data}, err
		})
	}
	return d.writer.Show(ctx, &it.Message, d.text(it))
}

func imageName(a events.Attachment) string {
	extensions, _ := mime.ExtensionsByType(a.MediaType)
	if len(extensions) == 0 {
		return cmp.Or(a.Name, "image")
	}
	return cmp.Or(a.Name, "image"+extensions[len(extensions)-1])
}

// presentReply posts no more messages once a reply is known to be too long, and
// sends the whole as a file when it ends.
func (d *delivery) presentReply(ctx context.Context, it *item) error {
	text := d.text(it)
	if d.sender.Traits.FileBytes > 0 {
		it.Long = it.Long || len(d.sender.Split(text.Markdown)) > d.options.LongReply
		if it.Long {
			text.Pieces = max(len(it.Slots), 1)
		}
	}
	if err := d.writer.Show(ctx, &it.Message, text); err != nil {
		return err
	}
	if !it.Closed || !it.Long && !it.Refused() {
		return nil
	}
	return d.upload(ctx, it, func() (chat.File, error) {
		f, err := d.wholeReply(ctx, it)
		if it.Printed {
			f = chat.File{Name: "output.txt", MediaType: "text/plain", Data: []byte(printed.Text(string(f.Data)))}
		}
		return f, err
	})
}

// wholeReply reads a reply from the log, since the feed keeps only its start.
func (d *delivery) wholeReply(ctx context.Context, it *item) (chat.File, error) {
	f := chat.File{Name: "reply.md", MediaType: "text/markdown"}
	for e, err := range d.Session.Events(ctx, it.From-1) {
		if err != nil || e.Seq > it.To {
			return f, err
		}
		if c, ok := e.Body.(events.Chunk); ok && c.Kind == events.PartText && c.ID == it.ID {
			f.Data = append(f.Data, c.Text...)
		}
	}
	if len(f.Data) == 0 {
		return f, events.ErrDeleted
	}
	return f, nil
}

// presentCard records a card before posting it, so that an answer which is read
// before the card's id is stored knows to wait.
func (d *delivery) presentCard(ctx context.Context, it *item) error {
	card := it.Card
	card.Session = d.Session.ID()
	card.Gate = it.ID
	card.Opened = it.Began
	card.Closed = it.Ended
	if err := d.recordCard(ctx, it, card); err != nil {
		return err
	}
	if err := d.writer.Show(ctx, &it.Message, d.text(it)); err != nil {
		return err
	}
	if last := it.Slots[len(it.Slots)-1]; card.Message == "" || !it.Closed {
		card.Message = cmp.Or(last.ID, "0")
		if !last.Filled.IsZero() {
			card.NotBefore = last.Filled.Truncate(time.Second)
		}
	}
	if card.Shown.IsZero() {
		card.Shown = time.Now()
	}
	if it.Closed && card.Retired.IsZero() {
		card.Retired = time.Now()
	}
	if !it.Readable() {
		card.NotBefore = it.Began.AddDate(100, 0, 0) // nobody can read it, so nothing typed answers it
	}
	return d.recordCard(ctx, it, card)
}

func (d *delivery) recordCard(ctx context.Context, it *item, card store.Card) error {
	if card == it.Card {
		return nil
	}
	if err := d.store.PutCard(ctx, d.writer.Place, card); err != nil {
		return err
	}
	it.Card = card
	d.writer.MarkDirty()
	return nil
}
