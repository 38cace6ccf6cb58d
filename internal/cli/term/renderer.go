package term

import (
	"fmt"
	"strings"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
	"github.com/belay/belay/internal/surface/describe"
)

// Renderer writes a session's updates as they come. It is for one goroutine.
type Renderer struct {
	// Reply takes what the agent says, and Notes everything else. They may be one stream.
	Reply, Notes Output
	// Only, if set, is the admission whose turn alone is shown, without its
	// prompt or its ending. Otherwise the output is a transcript of every turn.
	Only string
	// Verbose adds thoughts, and tools' output and diffs.
	Verbose bool
	// Past says that the events are history, so nothing is clipped and nothing is offered.
	Past bool
	// Load reads the whole of an abridged value. It may be nil.
	Load func(events.Blob) ([]byte, error)
	// Read reads a finished turn that may be large. It may be nil.
	Read func(events.Turn) *events.TurnReader
	// Spell says how to type a command for this session: "belay approve demo".
	Spell func(name string) string
	// Right, if set, says what the reader may do at a gate.
	Right func(events.Gate) access.Right

	asker   *Asker
	turn    shownTurn
	open    []events.Gate // shown, whole, and not yet closed
	crowded bool          // there have been several cards at once since there was none
	midLine *Output       // the stream whose last line is unfinished
	heldCR  bool          // the last piece ended in a carriage return
}

// Begin shows the running turn so far, and its open gates.
func (r *Renderer) Begin(state *events.State) {
	if state.Turn != nil && r.shows(state.Turn) {
		r.missed(*state.Turn, true)
	}
	r.Update(client.Update{Resync: true}, state)
}

// Update shows one step. state is the session after it.
func (r *Renderer) Update(u client.Update, state *events.State) {
	if !u.Resync {
		r.event(u.Event, state)
		return
	}
	for _, m := range u.Missed {
		if r.shows(&m.Turn) {
			r.missed(m.Turn, m.Started)
		}
	}
	r.syncGates(state)
	if state.Lost && r.Only == "" {
		r.lost(state.Turn.Generation, state.Turn.Leftovers)
	}
}

func (r *Renderer) shows(turn *events.Turn) bool {
	return r.Only == "" || turn != nil && turn.Admission.ID == r.Only
}

func (r *Renderer) event(e events.Event, state *events.State) {
	if notice, ok := e.Body.(events.Notice); ok && !r.shows(state.Turn) && strings.HasPrefix(notice.Code, "mcp_") {
		r.Note(Alert, "! "+notice.Text) // it is about the session's settings, whoever's turn is running
	}
	if changed, ok := e.Body.(events.RunnerChanged); ok && r.shows(state.Turn) {
		r.runnerChanged(changed, state)
	}
	if r.shows(state.Turn) {
		r.turnEvent(e.Body, state)
		r.gateEvent(e.Body)
	}
	if r.Only == "" {
		r.sessionEvent(e, state)
	}
}

func (r *Renderer) runnerChanged(changed events.RunnerChanged, state *events.State) {
	switch {
	case changed.Offline && (r.Past || r.Spell == nil):
		r.Note(Faint, "· the runner went offline")
	case r.Past || r.Spell == nil:
		r.Note(Faint, "· the runner was no longer offline")
	case changed.Offline || state.HasWork():
		r.Note(Alert, "! "+describe.RunnerChanged(changed, state, r.Spell("discard")))
	}
}

// sessionEvent shows what only a transcript has.
func (r *Renderer) sessionEvent(e events.Event, state *events.State) {
	switch b := e.Body.(type) {
	case events.SessionConfigured:
		text := fmt.Sprintf("· %s, set by %s", describe.Change(b.Change), b.By)
		if b.Deferred {
			text += "; it applies once this turn ends"
		}
		r.Note(Faint, text)
	case events.SessionRewound:
		r.Note(Faint, fmt.Sprintf("· %s %s", b.By, describe.Rewound(b)))
	case events.GitCommitted:
		r.Note(Faint, fmt.Sprintf("· %s %s", b.By, describe.Committed(b)))
	case events.SessionForked:
		r.Note(Faint, fmt.Sprintf("· %s forked the session as %s", b.By, b.Child))
	case events.SessionDeleted:
		r.Note(Alert, "! "+b.Cause.Message)
	case events.GrantRevoked:
		r.Note(Faint, fmt.Sprintf("· %s revoked the grant %s", b.By, b.Grant))
	case events.InputQueued:
		if state.Turn != nil && !r.Past {
			r.Note(Faint, "· queued by "+describe.Admission(b.Admission))
		}
	case events.InputWaiting:
		r.Note(Faint, "· waiting: "+b.Reason)
	case events.InputSettled:
		if b.Receipt.Outcome != events.Completed && (r.Verbose || b.Receipt.Kind == events.KindSubmit) {
			r.Note(Faint, fmt.Sprintf("· the %s %q %s",
				b.Receipt.Kind, b.Receipt.InputID, describe.Ending(b.Receipt.Outcome, b.Receipt.Reason)))
		}
	case events.TurnLost:
		r.lost(b.Generation, b.Leftovers)
	case events.TurnEnded:
		r.ended(b.Turn)
		if len(state.Background) > 0 {
			r.Note(Faint, "· in the background: "+describe.Tasks(state.Background))
		}
	case events.TurnCopied:
		r.copied(b.Turn)
	}
}

func (r *Renderer) lost(generation uint64, left *events.Leftovers) {
	if r.Past {
		r.Note(Alert, fmt.Sprintf("! turn %d was lost", generation))
		return
	}
	r.Note(Alert, describe.Lost(generation, left, r.Spell("discard"), r.Spell("continue")))
}

// Note writes a line of Belay's own, clear of any reply that is streaming.
func (r *Renderer) Note(style Style, text string) { r.notePainted(r.Notes.Paint(style, text)) }

func (r *Renderer) notePainted(text string) {
	r.endLine(r.Notes)
	r.Notes.write(text + "\n")
	r.turn.spoke = false
}

// endLine finishes an unfinished line, if next would otherwise be written on it.
// The line break goes to next, so that an exact reply stays exact.
func (r *Renderer) endLine(next Output) {
	if r.midLine != nil && r.midLine.shares(next) {
		next.write("\n")
		r.midLine = nil
	}
}

// Close finishes the last line, unless that would alter an exact reply.
func (r *Renderer) Close() {
	if r.midLine != nil && (r.midLine != &r.Reply || !r.exact()) {
		r.endLine(*r.midLine)
	}
}

// whole returns the preview, which is marked as one, if the rest cannot be read.
func whole[T events.Large[T]](r *Renderer, v T) T {
	if r.Load != nil {
		v, _ = events.Expand(v, r.Load)
	}
	return v
}

// Break makes way for a note that someone else writes to the same place.
func (r *Renderer) Break() { r.endLine(r.Notes) }
