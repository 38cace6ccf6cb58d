package acp

import (
	"fmt"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

// apply shows one update. Cards, settings and prompts are brought into line with
// the state, so an event and a resync need the same handling.
func (w *window) apply(u client.Update, now *events.State) {
	before := w.state
	w.state = now
	w.withdrawCards(func(gate string) bool { _, open := now.Gate(gate); return !open || now.Lost })
	if u.Resync {
		w.showMissed(u, before)
	} else {
		w.showEvent(u.Event)
	}
	if _, text := u.Event.Body.(events.Chunk); text {
		return
	}
	if now.Deleted != nil && before.Deleted == nil {
		w.closeTools()
		w.remark("This session has ended: " + now.Deleted.Cause.Message + ".")
	}
	if was := before.Settings.Workspace; was != "" && now.Deleted == nil && now.Settings.Workspace != was && !w.commanding() {
		w.remark("The session now works in " + w.editor.cfg.Paths.toEditor(now.Settings.Workspace) + ".")
	}
	w.explainLost()
	w.showSettings(now)
	w.offerCards()
	if u.Resync {
		w.jumped()
	}
	w.settle()
}

func (w *window) showEvent(e events.Event) {
	switch b := e.Body.(type) {
	case events.TurnStarted:
		w.showTurn(*w.state.Turn, true)
	case events.TurnCopied:
		w.showTurn(whole(w, b.Turn), false)
	case events.TurnEnded:
		w.endTurn(b.Turn)
	case events.Chunk:
		w.showPart(events.Part{Kind: b.Kind, ID: b.ID, Text: b.Text})
	case events.ToolUpdated:
		w.showPart(events.Part{Kind: events.PartTool, ID: b.Tool.ID, Tool: &b.Tool})
	case events.ImageShown:
		w.showPart(events.Part{Kind: events.PartImage, Image: &b.Image})
	case events.Notice:
		w.showPart(events.Part{Kind: events.PartNotice, Text: b.Text})
	case events.TurnSteered:
		if t := w.state.Turn; t != nil {
			w.showPart(t.Parts[len(t.Parts)-1])
		}
	case events.PlanUpdated:
		w.showPlan(b.Steps)
	case events.GateDecided:
		w.gateCall(b.Gate)
		w.showPart(events.Part{Kind: events.PartVerdict, Resolution: &b.Resolution})
	case events.GateSettled:
		w.showPart(events.Part{Kind: events.PartVerdict, Resolution: &b.Resolution})
	case events.GateWithdrawn:
		w.showWithdrawn(b.Gate, b.Reason)
	case events.VerdictReported:
		if b.Delivery == events.Superseded && w.state.Stopping == nil {
			w.remark(describe.Capital(describe.Superseded(b.Gate)) + ".")
		}
	case events.InputWaiting:
		w.remark("Waiting: " + b.Reason)
	case events.RunnerChanged:
		if text := describe.RunnerChanged(b, w.state, "/discard"); text != "" {
			w.remark(text)
		}
	case events.AgentAttached:
		if b.Primed {
			w.notify("The agent began a new session of its own, and was given the conversation so far.")
		}
	case events.SessionRewound:
		switch {
		case w.commanding():
		case b.Redo || b.Files != nil:
			w.remark(fmt.Sprintf("%s %s.", b.By, describe.Rewound(b)))
		default:
			w.remark(fmt.Sprintf("%s took earlier turns out of the agent's context.", b.By))
		}
	case events.SessionConfigured:
		if b.Deferred && !w.commanding() {
			w.remark("The change of model, option or plan mode applies from the next turn.")
		}
	}
	if r, ok := e.Ending(); ok {
		w.ended(r)
	}
}

func (w *window) showMissed(u client.Update, before *events.State) {
	if len(u.Missed) > 0 && u.Missed[0].Started {
		w.closeTools()
		if first := u.Missed[0].Turn.Generation; first > before.Generation+1 {
			w.say(fmt.Sprintf("Turns %d to %d passed while the link was down. Open the session again to read them.",
				before.Generation+1, first-1))
		}
	}
	for _, m := range u.Missed {
		if m.Started {
			w.showTurn(m.Turn, true)
		} else {
			w.continueTurn(m.Turn)
		}
	}
	for _, gate := range before.Gates {
		if _, open := w.state.Gate(gate.ID); !open {
			w.showWithdrawn(gate.ID, "the agent no longer waits for it")
		}
	}
}

// explainLost says, once, why the session has stopped and what can be done.
func (w *window) explainLost() {
	if !blocked(w.state) || w.explained == w.state.Turn.Generation {
		return
	}
	w.explained = w.state.Turn.Generation
	w.closeTools()
	text := describe.Lost(w.explained, nil, "`/discard`", "`/continue`")
	if left := describe.Leftovers(w.state.Turn.Leftovers); left != "" {
		text += "\n" + markup.Block("", plain.Text(left))
	}
	w.say(text)
}

// blocked reports whether a lost turn waits for a person. A session with a
// policy for lost turns settles one in the commit that loses it.
func blocked(s *events.State) bool { return s.Lost && s.Spec.OnLost == "" }

// whole returns v unabridged. If its blob cannot be read, the preview marks its own cut.
func whole[T events.Large[T]](w *window, v T) T {
	if full, err := client.Whole(w.editor.ctx, w.session, v); err == nil {
		return full
	}
	return v
}
