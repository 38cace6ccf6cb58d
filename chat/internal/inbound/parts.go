package inbound

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/surface/typed"
)

// A client may cut one send into several messages: a long paste, an album, a forward
// and its comment. Such a send is gathered in the job of its first message, and read
// once it is whole. An ordinary message has no sequel, and is not held back at all.
//
// While a job is gathering nobody leases it, and each part is added by compare-and-set.
// Closing it is one too, so a part is either in the prompt or becomes a message of its own.
const (
	// partWait is how long the edge must have listened, with no further part, for a send to be whole.
	partWait = 2 * time.Second
	// partGap is the most between two parts by the platform's times. It matters after
	// an outage, when messages that were written far apart arrive together.
	partGap = 10 * time.Second
	// longestGathering ends the wait even if no copy of the edge is listening.
	longestGathering = 10 * time.Minute
	maxParts         = 100
)

// storable reports whether any copy of the edge could read the message later.
func (e *Engine) storable(m chat.Message) bool {
	_, fetches := e.platform.(chat.Fetcher)
	return !slices.ContainsFunc(files(m), func(a chat.Attachment) bool { return !fetches || a.Ref == "" })
}

// gather returns the job for a message that is a part of a send, or nil if it is whole.
func (e *Engine) gather(ctx context.Context, key string, m chat.Message, conv store.Conversation) (*job, error) {
	if m.Slash || m.Unreadable != "" || !e.storable(m) {
		return nil, nil
	}
	j := &job{Key: key, At: time.Now(), Place: m.Place}
	if head := conv.Gathering[m.From.ID]; head != "" && head != key {
		joined, err := e.addPart(ctx, head, m)
		if joined || err != nil {
			j.Head = head
			return j, err
		}
	}
	if m.Sequel == "" {
		return nil, nil
	}
	by, err := e.identify(ctx, m.From.ID, m.Place)
	if err != nil || by.Role == "" {
		return nil, err
	}
	j.Gathering = true
	j.Held = []chat.Message{m}
	j.Sender = m.From.ID
	j.After = conv.Busy
	return j, nil
}

// addPart reports whether the message is, or now has become, a part of a job's send.
func (e *Engine) addPart(ctx context.Context, head string, m chat.Message) (joined bool, err error) {
	err = e.editJob(ctx, head, func(j *job) bool {
		joined = j.has(m.ID)
		if joined || !j.Gathering || !e.follows(j.Held, m) {
			return false
		}
		joined = true
		if textSize(j.Held) > maxText {
			m.Text = "" // the send is refused already, and need only be seen out
		}
		j.Held = append(j.Held, m)
		slices.SortFunc(j.Held, func(a, b chat.Message) int { return store.Compare(a.ID, b.ID) })
		boundHeldQuotes(j.Held)
		return true
	})
	return joined, err
}

// follows reports whether a message is the next part of a send, or one that is missing from its middle.
func (e *Engine) follows(parts []chat.Message, m chat.Message) bool {
	last := parts[len(parts)-1]
	switch {
	case len(parts) >= maxParts || store.Before(m.ID, parts[0].ID):
		return false
	case store.Before(m.ID, last.ID):
		return true
	case m.Sent.Sub(last.Sent) > partGap:
		return false
	}
	switch last.Sequel {
	case chat.MoreText, chat.MoreOfLine:
		return true
	case chat.MoreItems:
		return accompanied(m)
	case chat.MoreComment:
		return accompanied(m) || !e.standsAlone(m.Text)
	}
	return false
}

// standsAlone reports whether text is a command or a verdict, and so no comment on what came before.
func (e *Engine) standsAlone(text string) bool {
	cards := typed.Cards{Open: []events.Gate{{Kind: events.GatePermission}}}
	meaning := typed.Read(typed.Text{Words: text, Prefixes: prefixes}, e.commands.knows, cards)
	return meaning.Command != "" || meaning.Meant()
}

func textSize(parts []chat.Message) (size int) {
	for _, m := range parts {
		size += len(m.Text)
	}
	return size
}

// awaitParts returns once a job has stopped gathering.
//
// Time alone cannot say that a send is whole: its next part may be waiting at the
// platform while no edge listens. So only a copy that has caught up may close it,
// after partWait in which it has heard nothing more.
func (e *Engine) awaitParts(ctx context.Context, key string) error {
	var parts int
	var lastPartAt time.Time
	return retry.Poll(ctx, func() (bool, error) {
		j, err := e.records.job(ctx, key)
		if err != nil || !j.Gathering {
			return true, err
		}
		if len(j.Held) != parts {
			parts = len(j.Held)
			lastPartAt = time.Now()
		}
		ended := j.Held[parts-1].Sequel == ""
		quiet := time.Since(lastPartAt) >= partWait && e.hearing.quietFor(j.Place) >= partWait
		if !ended && !quiet && time.Since(j.At) < longestGathering {
			return false, nil
		}
		e.reread(ctx, j)
		return false, e.editJob(ctx, key, func(j *job) bool {
			whole := j.Gathering && len(j.Held) == parts
			j.Gathering = j.Gathering && !whole
			return whole
		})
	})
}

// reread looks for parts that went to another copy. If it fails, they come by themselves, later.
func (e *Engine) reread(ctx context.Context, j *job) {
	if platform, ok := e.platform.(chat.Rereader); ok {
		if err := platform.Reread(ctx, e, j.Place, j.Held[0].ID); err != nil && ctx.Err() == nil {
			e.log.Warn("cannot look for the rest of a message", "message", j.Key, "error", err)
		}
	}
}

// merge makes one message of a send's parts, and says where each one's words are in it.
func merge(parts []chat.Message) (chat.Message, []part) {
	whole := parts[0]
	whole.Attachments = nil
	whole.Quotes = nil
	var text strings.Builder
	var spans []part
	for i, m := range parts {
		if text.Len() > 0 && m.Text != "" && parts[i-1].Sequel != chat.MoreOfLine {
			text.WriteByte('\n')
		}
		spans = append(spans, part{ID: m.ID, Sum: textSum(m.Text), Start: text.Len(), End: text.Len() + len(m.Text)})
		text.WriteString(m.Text)
		whole.Attachments = append(whole.Attachments, m.Attachments...)
		for _, q := range m.Quotes {
			// Each part of a reply says what it replies to.
			if q.Kind != chat.RepliedTo || i == 0 || m.ReplyTo != whole.ReplyTo {
				whole.Quotes = append(whole.Quotes, q)
			}
		}
		whole.Mentioned = whole.Mentioned || m.Mentioned
		if m.Edited.After(whole.Edited) {
			whole.Edited = m.Edited
		}
	}
	whole.Text = text.String()
	return whole, spans
}

// hearing is what this copy knows of its own listening.
type hearing struct {
	mu sync.Mutex
	// caughtUp has the time at which each open connection finished catching up.
	caughtUp map[context.Context]time.Time
	// receiving counts the messages of each place that are being stored.
	receiving map[chat.Place]int
}

func newHearing() *hearing {
	return &hearing{caughtUp: map[context.Context]time.Time{}, receiving: map[chat.Place]int{}}
}

// connected notes a connection that has caught up, until its context ends.
func (h *hearing) connected(ctx context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.caughtUp, func(old context.Context, _ time.Time) bool { return old.Err() != nil })
	h.caughtUp[ctx] = time.Now()
}

func (h *hearing) receive(in chat.Place) (done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.receiving[in]++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.receiving[in]--
		if h.receiving[in] == 0 {
			delete(h.receiving, in)
		}
	}
}

// quietFor is how long this copy has been listening, or zero while it stores a message of the place.
func (h *hearing) quietFor(in chat.Place) (longest time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for ctx, since := range h.caughtUp {
		if ctx.Err() == nil && h.receiving[in] == 0 {
			longest = max(longest, time.Since(since))
		}
	}
	return longest
}
