package outbound

import (
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/events"
)

// feed is what a binding has yet to show, or may have to change: the fold of the
// log up to the binding's cursor, with which it is stored. An item leaves it once
// it is closed and shown, so its size does not grow with the turn.
type feed struct {
	Items []*item `json:"items,omitempty"`
	// Queue has the event that queued each prompt from elsewhere, by admission.
	Queue map[string]uint64 `json:"queue,omitempty"`

	Running bool `json:"running,omitempty"`
	// Said says that the running turn has shown some reply.
	Said  bool `json:"said,omitempty"`
	Quiet bool `json:"quiet,omitempty"`
	// Shell says that the running turn's reply is a command's output.
	Shell bool `json:"shell,omitempty"`
	// Gone says that the place cannot be reached, and the binding is being ended.
	Gone bool `json:"gone,omitempty"`
	// Closed is set while the place refuses what is written there.
	Closed *closure `json:"closed,omitempty"`
	// Left says that the binding has been removed.
	Left bool `json:"left,omitempty"`
	// Last is the newest message posted.
	Last string `json:"last,omitempty"`

	// Direct is the place of a personal binding, and Account whose it is.
	Direct  chat.Place `json:"direct,omitzero"`
	Account string     `json:"account,omitempty"`
}

type kind string

const (
	kindLine  kind = "line"  // Text, once
	kindReply kind = "reply" // the agent's message, as it grows
	kindTools kind = "tools" // Rows, one for each call
	kindPlan  kind = "plan"
	kindBatch kind = "batch" // Rows, one for each automatic verdict
	kindError kind = "error" // Text, and a Count of its repeats
	kindCard  kind = "card"
	kindLost  kind = "lost"
	kindImage kind = "image" // or any other file
)

// item is something to show, in as many messages as it takes.
type item struct {
	Kind kind `json:"kind"`
	// ID is the message's or the gate's.
	ID string `json:"id,omitempty"`
	// Text is Markdown. Footer follows it, and Buttons go under it.
	Text    string        `json:"text,omitempty"`
	Footer  string        `json:"footer,omitempty"`
	Buttons []chat.Button `json:"buttons,omitempty"`
	Rows    []row         `json:"rows,omitempty"`
	// Printed says that Text is not Markdown, but a command's output as it was printed.
	Printed bool `json:"printed,omitempty"`
	// Count includes the rows or repeats that are not kept.
	Count int `json:"count,omitempty"`

	// Began and Ended are the log's times for its first and latest event. It is not shown before Due.
	Began time.Time `json:"began,omitzero"`
	Ended time.Time `json:"ended,omitzero"`
	Due   time.Time `json:"due,omitzero"`
	// Closed says that no event will change it. Sealed says that it takes no new rows.
	Closed bool `json:"closed,omitempty"`
	Sealed bool `json:"sealed,omitempty"`

	// From and To are the first and last event of a reply. Long says that Text is only its start.
	From  uint64             `json:"from,omitempty"`
	To    uint64             `json:"to,omitempty"`
	Long  bool               `json:"long,omitempty"`
	Image *events.Attachment `json:"image,omitempty"`

	send.Message
	File send.Upload `json:"file,omitzero"`
	// Card is what the conversation has been told of a card.
	Card store.Card `json:"card,omitzero"`

	// shown says that the platform has the item as it is now.
	shown bool
	// retryAt is set while it waits for a file to go or a limit on edits to end. Later items pass it.
	retryAt time.Time
}

type row struct {
	ID   string `json:"id,omitempty"`
	Text string `json:"text"`
	Open bool   `json:"open,omitempty"`
}

// growing reports whether the item will change again soon, so that its edits can wait their turn.
func (it *item) growing() bool {
	streams := it.Kind == kindReply || it.Kind == kindTools || it.Kind == kindPlan
	repeats := it.Kind == kindError && it.Count > 1
	return !it.Closed && (streams || repeats)
}

// announced reports whether the platform or the conversation may know of the item.
func (it *item) announced() bool { return it.Begun() || it.Card != store.Card{} }

func (it *item) hasOpenRow() bool {
	return slices.ContainsFunc(it.Rows, func(r row) bool { return r.Open })
}

func (it *item) close() {
	it.Closed = true
	it.shown = false
}

// add puts an item last. It ends the reply and the list of tools above it, so that messages stay in the log's order.
func (f *feed) add(it *item) *item {
	f.endReply()
	if tools := f.find(kindTools, ""); tools != nil && it.Kind != kindBatch && it.Kind != kindPlan {
		tools.Sealed = true
		if !tools.hasOpenRow() {
			tools.close()
		}
	}
	f.Items = append(f.Items, it)
	return it
}

func (f *feed) remove(it *item) {
	f.Items = slices.DeleteFunc(f.Items, func(other *item) bool { return other == it })
}

func (f *feed) line(markdown string) *item {
	return f.add(&item{Kind: kindLine, Text: markdown, Closed: true})
}

// find returns the latest item of a kind that is not closed, with that id if one is given.
func (f *feed) find(k kind, id string) *item {
	for _, it := range slices.Backward(f.Items) {
		if it.Kind == k && !it.Closed && (id == "" || it.ID == id) {
			return it
		}
	}
	return nil
}

func (f *feed) endReply() {
	if it := f.find(kindReply, ""); it != nil {
		it.close()
	}
}

// closeAll closes the items of some kinds, and makes them due.
func (f *feed) closeAll(kinds ...kind) {
	for _, it := range f.Items {
		if !it.Closed && slices.Contains(kinds, it.Kind) {
			it.close()
			it.Due = time.Time{}
		}
	}
}

// settle closes a card with the reason. One that was never due is dropped.
func (f *feed) settle(it *item, at time.Time, footer string) {
	switch {
	case it == nil:
	case !it.Due.IsZero() && !it.announced():
		f.remove(it)
	default:
		it.Footer = footer
		it.Buttons = nil
		it.Ended = at
		it.Due = time.Time{}
		it.close()
	}
}

// full reports whether so much waits to be shown that no more should be read. Items
// that others may pass count for less, but the feed must stay small enough to store.
func (f *feed) full() bool {
	size := 0
	for _, it := range f.Items {
		weight := len(it.Text) + 200*len(it.Rows) + 400
		switch {
		case !it.Closed:
		case it.retryAt.IsZero():
			size += weight
		default:
			size += weight / 4
		}
	}
	return size > 24<<10
}
