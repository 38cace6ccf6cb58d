package web

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

const maxMoments = 5000

type timeline struct {
	Moments []moment `json:"moments"`
	// Last is the last event read. With More, ask again after it.
	Last uint64 `json:"last"`
	More bool   `json:"more,omitempty"`
}

// moment is an event worth a mark on the timeline.
type moment struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	// Lane is epoch, turn, tool or gate; Tone is good, bad or empty.
	Lane string `json:"lane"`
	Tone string `json:"tone,omitempty"`
	Text string `json:"text"`
	// Gate and Call are the ids of what it is about, and Subject is that in words. A verdict
	// has only its gate's id: the request may be on an earlier page, so the reader joins them.
	Gate    string `json:"gate,omitempty"`
	Call    string `json:"call,omitempty"`
	Subject string `json:"subject,omitempty"`
	Denied  bool   `json:"denied,omitempty"`
}

func (c *call) timeline() error {
	after, err := c.number("after", 0)
	if err != nil {
		return err
	}
	page := timeline{Moments: []moment{}, Last: uint64(after)}
	for e, err := range c.session.Events(c.ctx, uint64(after)) {
		if err != nil {
			return err
		}
		if len(page.Moments) == maxMoments {
			page.More = true
			break
		}
		page.Last = e.Seq
		if m := momentOf(e); m.Lane != "" {
			m.Seq = e.Seq
			m.Time = e.Time
			m.Text = plain.Line(describe.Brief(m.Text, 200))
			m.Subject = plain.Line(m.Subject)
			page.Moments = append(page.Moments, m)
		}
	}
	return c.ok(page)
}

func toneOf(good bool) string { return map[bool]string{true: "good", false: "bad"}[good] }

// momentOf has no lane for an event that is not worth a mark.
func momentOf(e events.Event) moment {
	switch b := e.Body.(type) {
	case events.SessionClaimed:
		if b.From != "" {
			text := fmt.Sprintf("Epoch %d: taken over from an owner that was lost", e.Epoch)
			return moment{Lane: "epoch", Tone: "bad", Text: text}
		}
		return moment{Lane: "epoch", Text: fmt.Sprintf("Epoch %d: claimed", e.Epoch)}
	case events.InputQueued:
		return moment{Lane: "turn", Text: describe.Admission(b.Admission)}
	case events.TurnCopied:
		if b.Turn.Ungated {
			return moment{Lane: "turn", Text: "Ungated: " + describe.Admission(b.Turn.Admission)}
		}
	case events.TurnLost:
		return moment{Lane: "turn", Tone: "bad", Text: describe.TurnLost(b.Generation)}
	case events.TurnEnded:
		tone := toneOf(b.Receipt.Outcome == events.Completed)
		return moment{Lane: "turn", Tone: tone, Text: describe.TurnEnding(b.Receipt)}
	case events.SessionRewound:
		return moment{Lane: "turn", Text: b.By.String() + " " + describe.Rewound(b)}
	case events.GitCommitted:
		return moment{Lane: "turn", Text: b.By.String() + " " + describe.Committed(b)}
	case events.ToolUpdated:
		if t := b.Tool; !t.Open() {
			tone := toneOf(t.Status == events.ToolCompleted)
			return moment{Lane: "tool", Tone: tone, Text: string(t.Status), Call: t.ID, Subject: describe.Tool(t)}
		}
	case events.GateOpened:
		return moment{Lane: "gate", Text: "asked as " + b.Gate.ID}.about(b.Gate)
	case events.GateSettled:
		return verdictMoment(b.Resolution, b.Grant)
	case events.GateDecided:
		return verdictMoment(b.Resolution, nil).about(b.Gate)
	case events.GateWithdrawn:
		return moment{Lane: "gate", Text: describe.Withdrawn(b.Reason), Gate: b.Gate}
	}
	return moment{}
}

func verdictMoment(r events.Resolution, grant *events.Grant) moment {
	return moment{
		Lane:   "gate",
		Tone:   toneOf(r.Verdict == events.Allow || r.Verdict == events.Respond),
		Text:   describe.Verdict(r, grant),
		Gate:   r.Gate,
		Denied: r.Verdict == events.Deny,
	}
}

func (m moment) about(g events.Gate) moment {
	m.Gate = g.ID
	m.Subject = describe.Request(g)
	if g.Tool != nil {
		m.Call = g.Tool.ID
	}
	return m
}

type pastView struct {
	Seq   uint64     `json:"seq"`
	Epoch uint64     `json:"epoch"`
	Time  time.Time  `json:"time"`
	Head  headView   `json:"head"`
	Gates []gateView `json:"gates"`
	// Turn is the one that was running, or else the last to have ended.
	Turn *turnView `json:"turn,omitempty"`
}

func (c *call) past() error {
	seq, err := c.number("seq", 0)
	if err != nil {
		return err
	}
	state, turn, err := c.session.StateAt(c.ctx, client.Point{Seq: uint64(seq)})
	if err != nil {
		return err
	}
	view := pastView{Seq: state.Seq, Epoch: state.Epoch, Time: state.Updated, Head: drawHead(state)}
	view.Gates, err = drawGates(c.ctx, c.session, state.Gates)
	if err != nil {
		return err
	}
	turn = cmp.Or(state.Turn, turn)
	if turn != nil {
		whole, err := client.Whole(c.ctx, c.session, *turn)
		if err != nil {
			return err
		}
		view.Turn = drawTurn(whole, nil)
	}
	return c.ok(view)
}
