package term

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

// A card, prompt or result is clipped to about a screen.
const clipLines, clipBytes = 30, 3000

func (r *Renderer) clip(text string) (string, bool) {
	if r.Past {
		return text, false
	}
	return describe.Clip(text, clipLines, clipBytes)
}

func (r *Renderer) gateEvent(body events.Body) {
	switch b := body.(type) {
	case events.GateOpened:
		r.opened(b.Gate)
	case events.GateSettled:
		r.verdict(b.Resolution, b.Grant)
	case events.GateDecided:
		r.turn.next(events.PartVerdict, "")
		if b.Gate.Tool != nil {
			r.Note(Faint, fmt.Sprintf("· %s — %s", describe.Tool(*b.Gate.Tool), b.Resolution))
		}
	case events.GateWithdrawn:
		r.withdrawn(b.Gate, b.Reason)
	case events.TurnLost:
		// The withdrawals come next in the log, but a reader may stop here.
		for _, g := range r.open {
			r.withdrawn(g.ID, "its turn was lost")
		}
	case events.VerdictReported:
		if b.Delivery == events.Superseded {
			r.Note(Alert, "! "+describe.Superseded(b.Gate))
		}
	}
}

// syncGates brings the cards up to date after a jump.
func (r *Renderer) syncGates(state *events.State) {
	for _, g := range r.open {
		if _, open := state.Gate(g.ID); !open {
			r.Note(Faint, fmt.Sprintf("· %s is no longer open", g.ID))
			r.closed(events.ClosedGate{Gate: g, Reason: "it closed while the link was down"})
		}
	}
	for _, g := range state.Gates {
		if r.shows(state.Turn) && !r.isOpen(g.ID) {
			r.opened(g)
		}
	}
}

func (r *Renderer) opened(g events.Gate) {
	g = whole(r, g)
	r.crowded = len(r.open) > 0
	r.open = append(r.open, g)
	r.asker.dropTyped()
	r.Card(g, false)
}

func (r *Renderer) closed(gate events.ClosedGate) {
	r.asker.closed(gate)
	r.open = slices.DeleteFunc(slices.Clone(r.open), func(g events.Gate) bool { return g.ID == gate.Gate.ID })
}

func (r *Renderer) isOpen(id string) bool {
	return slices.ContainsFunc(r.open, func(g events.Gate) bool { return g.ID == id })
}

func (r *Renderer) withdrawn(id, reason string) {
	if r.isOpen(id) {
		r.Note(Faint, fmt.Sprintf("· %s was %s", id, describe.Withdrawn(reason)))
		r.closed(events.ClosedGate{Gate: events.Gate{ID: id}, Reason: reason})
	}
}

func (r *Renderer) verdict(res events.Resolution, grant *events.Grant) {
	r.turn.next(events.PartVerdict, "")
	text := fmt.Sprintf("· %s %s", res.Gate, describe.Verdict(res, grant))
	// The card just above may be another's.
	if i := slices.IndexFunc(r.open, func(g events.Gate) bool { return g.ID == res.Gate }); i >= 0 && r.crowded {
		text += " — " + describe.Request(r.open[i])
	}
	r.Note(Faint, text)
	r.closed(events.ClosedGate{Gate: events.Gate{ID: res.Gate}, Resolution: &res})
}

// Card shows a gate, and how to answer it. Unless all is set, a long one is
// clipped, with a mark and the way to the rest.
func (r *Renderer) Card(g events.Gate, all bool) {
	g = whole(r, g)
	body := describe.GateBody(g)
	cut := false
	if !all {
		body, cut = r.clip(body)
	}
	r.Note(Alert, "┌ "+describe.GateTitle(g))
	if body != "" {
		r.Note(Plain, gutter("│ ", body))
	}
	switch {
	case r.Past:
		r.Note(Alert, "└")
	case r.asker == nil || r.beyond(g):
		r.offer(g, cut)
	case cut:
		r.Note(Alert, "└ Type `show` for the whole request.")
	default:
		r.Note(Alert, "└")
	}
}

// beyond reports whether a gate is for others to answer.
func (r *Renderer) beyond(g events.Gate) bool { return r.Right != nil && !r.Right(g).Allow }

// offer lists the commands that answer a gate from another process, or says who may.
// With show, it adds the command that prints all of the gate.
func (r *Renderer) offer(g events.Gate, show bool) {
	if r.beyond(g) {
		r.Note(Alert, "└ "+plain.Line(r.Right(g).Waiting))
		if r.Right(g).Deny {
			r.Note(Plain, "  You can still refuse it: "+r.Spell("deny")+" "+word(g.ID))
		}
	} else {
		r.Note(Alert, "└ To answer:")
		r.Note(Plain, gutter("    ", strings.Join(r.waysToAnswer(g), "\n")))
	}
	if show {
		r.Note(Alert, "  To see the whole request:")
		r.Note(Plain, "    "+r.Spell("show")+" "+word(g.ID))
	}
}

func (r *Renderer) waysToAnswer(g events.Gate) []string {
	id := " " + word(g.ID)
	switch {
	case g.Kind == events.GateQuestion:
		return []string{r.Spell("answer") + id + strings.Repeat(" ANSWER", len(g.Questions))}
	case g.Plan() != "":
		return []string{r.Spell("approve") + id, r.Spell("deny") + id + " --reason COMMENTS"}
	}
	return []string{r.Spell("approve") + id, r.Spell("deny") + id}
}

// word quotes a gate's id for a shell, since a driver may choose its ending.
func word(id string) string {
	quoted, _ := syntax.Quote(id, syntax.LangBash) // it fails only on a NUL, which no command line can carry
	return quoted
}
