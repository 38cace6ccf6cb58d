package push

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

// These keep a message within one record, however much of it JSON escapes.
const (
	maxTitle = 120
	maxBody  = 300
)

// topic is what a notice is about.
type topic string

const (
	atGate   topic = "gate"
	turnLost topic = "lost"
	// A turn went badly if it failed, or was not allowed all that it asked for.
	endedBadly topic = "trouble"
	endedWell  topic = "success"
)

// notice is something to tell people. It waits in its delivery's memo until they have all been told.
type notice struct {
	Topic    topic           `json:"topic"`
	Turn     uint64          `json:"turn"`
	Gate     string          `json:"gate,omitempty"`
	GateKind events.GateKind `json:"gate_kind,omitempty"`
	Body     string          `json:"body"`
	// Prompter is known only for an ending. Otherwise the turn is still in the session's state.
	Prompter events.Principal `json:"prompter,omitzero"`
	At       time.Time        `json:"at"`

	Due   time.Time `json:"due"`
	Tries int       `json:"tries,omitempty"`
	// Told has the ids of the subscriptions that need no further try.
	Told []string `json:"told,omitempty"`
}

// noticeOf returns nil for an event that is no news to anyone.
func noticeOf(e events.Event) *notice {
	var n *notice
	switch b := e.Body.(type) {
	case events.GateOpened:
		n = &notice{Topic: atGate, Turn: b.Gate.Generation, Gate: b.Gate.ID, GateKind: b.Gate.Kind, Body: asked(b.Gate)}
	case events.TurnLost:
		n = &notice{Topic: turnLost, Turn: b.Generation, Body: "A turn was cut off. Continue it or discard it."}
	case events.TurnEnded:
		n = noticeOfEnding(b)
	}
	if n == nil || time.Since(e.Time) > keepFor {
		return nil
	}
	n.Body = oneLine(n.Body, maxBody)
	n.At = e.Time
	n.Due = time.Now().Add(readingTime - min(max(time.Since(e.Time), 0), readingTime))
	return n
}

func noticeOfEnding(b events.TurnEnded) *notice {
	r := b.Receipt
	n := &notice{Topic: endedBadly, Turn: r.Generation, Prompter: b.Turn.Admission.By}
	switch {
	case r.Code == events.ErrStopped.Code, b.By != nil:
		return nil // a person ended it, and knows
	case r.Outcome == events.Failed, r.Outcome == events.Refused:
		n.Body = describe.Capital(describe.Outcome(r.Outcome, r.Reason))
	case r.Expired > 0:
		n.Body = describe.Unmet(r.Denied, r.Expired) + ". Open it to carry on."
	case r.Denied > 0:
		n.Body = "Ended with " + describe.Denied(r.Denied) + "."
	case r.Outcome != events.Completed:
		n.Body = describe.Capital(describe.Outcome(r.Outcome, r.Reason))
	case b.Turn.Admission.ReplyTo != nil:
		return nil // a callback or a comment has the answer
	default:
		n.Topic = endedWell
		n.Body = "Finished. " + describe.PlainLastWords(b.Turn)
	}
	return n
}

func asked(g events.Gate) string {
	switch {
	case g.Plan() != "":
		return "A plan waits for your approval."
	case g.Tool != nil:
		return "Allow this? " + cmp.Or(g.Tool.Command, describe.Tool(*g.Tool))
	case len(g.Questions) > 0:
		return "The agent asks: " + g.Questions[0].Text
	}
	return cmp.Or(g.Message, "The agent has a question.")
}

func oneLine(text string, limit int) string {
	text = strings.Join(strings.Fields(events.Cut(text, 4*limit)), " ")
	return events.Cut(plain.Line(text), limit)
}

// stands reports whether the notice is still worth sending.
func (n *notice) stands(state *events.State) bool {
	switch n.Topic {
	case atGate:
		_, open := state.Gate(n.Gate)
		return open
	case turnLost:
		return state.Lost && state.Generation == n.Turn
	case endedWell:
		// The last turn of a queue speaks for the rest, and a thread has had the reply.
		inThread := slices.ContainsFunc(state.Bindings, func(b events.Binding) bool { return b.Place != "" })
		return state.Generation == n.Turn && !state.Busy() && !inThread
	}
	return state.Deleted == nil
}

func (n *notice) message(s events.Summary) message {
	m := message{
		Title:  oneLine(cmp.Or(s.Title, s.Name, "Belay"), maxTitle),
		Body:   n.Body,
		URL:    "/#/s/" + s.ID,
		Tag:    s.ID,
		Urgent: n.Topic != endedWell,
	}
	if n.Gate != "" {
		m.URL += "?gate=" + url.QueryEscape(n.Gate)
	}
	return m
}
