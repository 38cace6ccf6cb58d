package events

import (
	"slices"
	"time"
)

// These bounds are part of the fold: changing one changes [FoldVersion].
const (
	keptClosed     = 8
	outlineItems   = 12
	outlineTextMax = 80
)

// ClosedGate is a gate that people were asked about, and that is no longer open.
// It lets a surface know a late answer for what it is, and say why it is late.
type ClosedGate struct {
	// Gate is an outline: its kind, its tool's name, and its questions' choices.
	Gate Gate      `json:"gate"`
	At   time.Time `json:"at"`
	// By is whoever answered it or stopped its turn, if anyone did.
	By *Principal `json:"by,omitempty"`
	// Resolution is set if it was settled. Otherwise it was withdrawn, for Reason.
	Resolution *Resolution `json:"resolution,omitempty"`
	Reason     string      `json:"reason,omitempty"`
}

func (s *State) noteSettled(at time.Time, gate Gate, r Resolution) {
	// What was said with the verdict may be long, and is in Settled.
	r.Reason = ""
	r.Responses = nil
	s.noteClosed(ClosedGate{Gate: gate, At: at, By: r.By, Resolution: &r})
}

func (s *State) noteWithdrawn(at time.Time, gate Gate, reason string) {
	closed := ClosedGate{Gate: gate, At: at, Reason: Cut(reason, 2*outlineTextMax)}
	if s.Stopping != nil {
		closed.By = s.Stopping.By
	}
	s.noteClosed(closed)
}

// noteClosed never writes to the old list, which clones of the state share.
func (s *State) noteClosed(closed ClosedGate) {
	closed.Gate = outline(closed.Gate)
	s.Closed = append(slices.Clip(s.Closed[max(len(s.Closed)+1-keptClosed, 0):]), closed)
}

func outline(g Gate) Gate {
	out := Gate{ID: g.ID, Generation: g.Generation, Kind: g.Kind}
	if g.Tool != nil {
		out.Tool = &Tool{Name: Cut(g.Tool.Key(), outlineTextMax)}
	}
	for _, q := range g.Questions[:min(len(g.Questions), outlineItems)] {
		brief := Question{Multiple: q.Multiple, WriteIn: q.WriteIn}
		for _, c := range q.Choices[:min(len(q.Choices), outlineItems)] {
			brief.Choices = append(brief.Choices, Choice{Label: Cut(c.Label, outlineTextMax)})
		}
		out.Questions = append(out.Questions, brief)
	}
	return out
}
