package streams

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// Loss is one sign that the store no longer has something that it acknowledged.
type Loss struct {
	Stream  string  `json:"stream"`
	Content Content `json:"content"`
	// Session is set if the loss is known to be that session's.
	Session string `json:"session,omitempty"`
	Problem string `json:"problem"`
}

// Loss describes a problem in the stream.
func (s Stream) Loss(format string, args ...any) Loss {
	return Loss{Stream: s.Name, Content: s.Content, Problem: fmt.Sprintf(format, args...)}
}

// SessionLoss describes a problem in what the stream has of one session.
func (s Stream) SessionLoss(session, format string, args ...any) Loss {
	loss := s.Loss(format, args...)
	loss.Session = session
	return loss
}

// EntryLoss says that a session is missing from the catalogue.
func EntryLoss(session string) Loss {
	return streamNamed(catalogStream).SessionLoss(session, "its entry is missing")
}

func (l Loss) String() string {
	if l.Session != "" {
		return fmt.Sprintf("%s (%s), session %s: %s", l.Content, l.Stream, l.Session, l.Problem)
	}
	return fmt.Sprintf("%s (%s): %s", l.Content, l.Stream, l.Problem)
}

// Damage is all the losses that a check found. As an error it matches [events.ErrCorrupt].
type Damage []Loss

// Remedy says what to do about damage.
const Remedy = "restore a backup, or run `belay repair` to go on with what is left"

// maxLossesNamed keeps an error to a screenful. `belay verify` names them all.
const maxLossesNamed = 8

func (d Damage) Error() string {
	var text strings.Builder
	text.WriteString("the store is damaged; " + Remedy)
	for _, loss := range d[:min(len(d), maxLossesNamed)] {
		text.WriteString("\n  " + loss.String())
	}
	if more := len(d) - maxLossesNamed; more > 0 {
		fmt.Fprintf(&text, "\n  and %d more, which `belay verify` lists", more)
	}
	return text.String()
}

// Unwrap gives the error its code.
func (d Damage) Unwrap() error { return events.ErrCorrupt }

// Err is nil if there is no loss.
func (d Damage) Err() error {
	if len(d) == 0 {
		return nil
	}
	return d
}

// Has reports whether any of the content was lost.
func (d Damage) Has(content Content) bool {
	return slices.ContainsFunc(d, func(l Loss) bool { return l.Content == content })
}

// In reports whether the stream has lost anything.
func (d Damage) In(stream Stream) bool {
	return slices.ContainsFunc(d, func(l Loss) bool { return l.Stream == stream.Name })
}

// With adds the losses that d does not have yet.
func (d Damage) With(more ...Loss) Damage {
	all := slices.Clone(d)
	known := map[Loss]bool{}
	for _, loss := range d {
		known[loss] = true
	}
	for _, loss := range more {
		if !known[loss] {
			known[loss] = true
			all = append(all, loss)
		}
	}
	return all
}

// Extent is how far a stream had come at one moment.
type Extent struct {
	Incarnation string `json:"incarnation"`
	// LastSeq never falls, whatever is removed. LastTime is when that message was
	// stored, which tells it from another that got its sequence after a loss.
	LastSeq  uint64    `json:"last_seq"`
	LastTime time.Time `json:"last_time"`
	Messages uint64    `json:"messages"`
}

// Shortfall returns the loss if the stream, which had the extent was, now ends
// before it or is another stream. atLast is the time of the message that is now
// at was.LastSeq, or zero if there is none.
func (s Stream) Shortfall(was, now Extent, atLast time.Time) (Loss, bool) {
	when := was.LastTime.Local().Format(time.DateTime)
	switch {
	case was.LastSeq == 0:
		return Loss{}, false
	case now.Incarnation != was.Incarnation:
		return s.Loss("the whole stream is missing; at %s its count of messages was %d", when, was.Messages), true
	case now.LastSeq < was.LastSeq:
		return s.Loss("messages %d to %d are missing from its end; the last was stored at %s",
			now.LastSeq+1, was.LastSeq, when), true
	case !was.LastTime.IsZero() && atLast.After(was.LastTime):
		return s.Loss("message %d, stored at %s, was lost and has been written over", was.LastSeq, when), true
	}
	return Loss{}, false
}
