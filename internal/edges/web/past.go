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
		if page.More = len(page.Moments) == maxMoments; page.More {
			break
		}
		page.Last = e.Seq
		if lane, tone, text := momentOf(e); lane != "" {
			page.Moments = append(page.Moments, moment{e.Seq, e.Time, lane, tone, plain.Line(describe.Brief(text, 200))})
		}
	}
	return c.ok(page)
}

func toneOf(good bool) string { return map[bool]string{true: "good", false: "bad"}[good] }

func momentOf(e events.Event) (lane, tone, text string) {
	verdict := func(r events.Resolution) string {
		return toneOf(r.Verdict == events.Allow || r.Verdict == events.Respond)
	}
	switch b := e.Body.(type) {
	case events.SessionClaimed:
		if b.From != "" {
			return "epoch", "bad", fmt.Sprintf("Epoch %d: taken over from an owner that was lost", e.Epoch)
		}
		return "epoch", "", fmt.Sprintf("Epoch %d: claimed", e.Epoch)
	case events.InputQueued:
		return "turn", "", describe.Admission(b.Admission)
	case events.TurnCopied:
		if b.Turn.Ungated {
			return "turn", "", "Ungated: " + describe.Admission(b.Turn.Admission)
		}
	case events.TurnLost:
		return "turn", "bad", describe.TurnLost(b.Generation)
	case events.TurnEnded:
		return "turn", toneOf(b.Receipt.Outcome == events.Completed), describe.TurnEnding(b.Receipt)
	case events.SessionRewound:
		return "turn", "", b.By.String() + " " + describe.Rewound(b)
	case events.GitCommitted:
		return "turn", "", b.By.String() + " " + describe.Committed(b)
	case events.ToolUpdated:
		if !b.Tool.Open() {
			return "tool", toneOf(b.Tool.Status == events.ToolCompleted), describe.Tool(b.Tool)
		}
	case events.GateOpened:
		return "gate", "", "Asked: " + describe.GateTitle(b.Gate)
	case events.GateSettled:
		return "gate", verdict(b.Resolution), describe.Verdict(b.Resolution, b.Grant)
	case events.GateDecided:
		return "gate", verdict(b.Resolution), describe.Verdict(b.Resolution, nil)
	case events.GateWithdrawn:
		return "gate", "", b.Gate + " " + describe.Withdrawn(b.Reason)
	}
	return "", "", ""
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
	if view.Gates, err = drawGates(c.ctx, c.session, state.Gates); err != nil {
		return err
	}
	if turn = cmp.Or(state.Turn, turn); turn != nil {
		whole, err := client.Whole(c.ctx, c.session, *turn)
		if err != nil {
			return err
		}
		view.Turn = drawTurn(whole, nil)
	}
	return c.ok(view)
}
