package acp

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// Claude Code keeps these in its record as if the person had said them.
const (
	claudeSummary     = "This session is being continued from a previous conversation"
	claudeInterrupted = "[Request interrupted by user"
)

var (
	claudeCommand = lazy.Regexp(`(?s)^<bash-input>(.*)</bash-input>$`)
	claudeOutput  = lazy.Regexp(`(?s)^<bash-stdout>(.*)</bash-stdout><bash-stderr>(.*)</bash-stderr>$`)
)

// replay makes turns of the updates in which an agent retells a session. They
// have no times, verdicts or ends, so a turn begins at each message of the user's.
type replay struct {
	session string

	mu    sync.Mutex
	agent *agent
	room  int
	// turns are states because the fold is what joins a turn's pieces.
	turns []*events.State
	calls map[string]*replayedCall
	// said holds the pieces of the user's message with the id saidID, until it is over.
	said   []string
	saidID string
}

type replayedCall struct {
	toolCall
	turn *events.State
}

func (r *replay) begin(a *agent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.agent = a
}

func (r *replay) update(params []byte) {
	var p struct {
		SessionID string `json:"sessionId"`
		Update    update `json:"update"`
	}
	decodeLeniently(params, &p)
	u := p.Update

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.agent == nil || p.SessionID != r.session || r.room < 0 {
		return
	}
	r.agent.replayLength.Add(1)
	r.room -= len(params)
	switch u.SessionUpdate {
	case "user_message_chunk":
		if u.MessageID != r.saidID {
			r.endMessage()
		}
		r.saidID = u.MessageID
		r.said = append(r.said, u.Content.words())
	case "agent_message_chunk":
		r.chunk(events.PartText, u)
	case "agent_thought_chunk":
		r.chunk(events.PartThought, u)
	case "tool_call", "tool_call_update":
		var p struct{ Update toolUpdate }
		decodeLeniently(params, &p)
		r.tool(p.Update)
	}
}

func addTo(turn *events.State, body events.Body) { turn.Apply(events.Event{Body: body}) }

func (r *replay) startTurn(id, text string) *events.State {
	admission := events.Admission{InputID: id, Prompt: events.Prompt{Text: text}}
	turn := &events.State{Turn: &events.Turn{Admission: admission, Outcome: events.Completed}}
	r.turns = append(r.turns, turn)
	return turn
}

// current is the turn that the agent's words belong to.
func (r *replay) current() *events.State {
	r.endMessage()
	if len(r.turns) == 0 {
		return r.startTurn("", "")
	}
	return r.turns[len(r.turns)-1]
}

func (r *replay) endMessage() {
	if len(r.said) == 0 {
		return
	}
	text := strings.Join(r.said, "\n")
	r.said = nil
	if !r.agent.quirks.claudeMessages || !r.claudeEntry(text) {
		r.startTurn(r.saidID, text)
	}
}

// claudeEntry reports whether a message was Claude Code's own note of something, and not a prompt.
func (r *replay) claudeEntry(text string) bool {
	if strings.HasPrefix(text, claudeSummary) {
		r.startTurn(r.saidID, "").Turn.Summary = text
		return true
	}
	if m := claudeCommand().FindStringSubmatch(text); m != nil {
		tool := events.Tool{ID: r.saidID, Name: "Bash", Kind: "execute", Command: m[1], Status: events.ToolCompleted}
		addTo(r.startTurn(r.saidID, "!"+m[1]), events.ToolUpdated{Tool: tool})
		return true
	}
	if len(r.turns) == 0 {
		return false
	}
	last := r.turns[len(r.turns)-1].Turn
	if strings.HasPrefix(text, claudeInterrupted) {
		last.Outcome = events.Cancelled
		return true
	}
	m := claudeOutput().FindStringSubmatch(text)
	if m == nil || len(last.Parts) != 1 || last.Parts[0].Tool == nil {
		return false
	}
	last.Parts[0].Tool.Output = m[1] + m[2]
	return true
}

func (r *replay) chunk(kind events.PartKind, u update) {
	if text := u.Content.words(); text != "" {
		addTo(r.current(), events.Chunk{Kind: kind, ID: u.MessageID, Text: text})
	}
}

func (r *replay) tool(u toolUpdate) {
	if u.ToolCallID == "" {
		return
	}
	turn := r.current()
	c := r.calls[u.ToolCallID]
	// Some gateways number each reply's calls afresh.
	if c == nil || c.turn != turn && !c.Open() && u.Title != "" {
		c = &replayedCall{turn: turn}
		c.Tool = events.Tool{ID: u.ToolCallID, Status: events.ToolPending}
		r.calls[c.ID] = c
	}
	c.merge(u)
	addTo(c.turn, events.ToolUpdated{Tool: c.Tool})
	if text := u.streamed(); text != "" {
		addTo(c.turn, events.Chunk{Kind: events.PartTool, ID: c.ID, Text: text})
	}
}

// result names whatever the agent did not, by its place and its text.
func (r *replay) result(limit int) ([]events.Turn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.room < 0 {
		return nil, events.ErrTooLarge.With("the session's history is past the limit of %d bytes (limits.turn_output)",
			limit)
	}
	r.endMessage()
	var turns []events.Turn
	for i, state := range r.turns {
		turn := state.Turn.Clone()
		name := func(part int, text string) string {
			return fmt.Sprintf("%d.%d.%.12s", i, part, events.Digest([]byte(text)))
		}
		turn.Admission.InputID = cmp.Or(turn.Admission.InputID, name(0, turn.Admission.Prompt.Text))
		for j := range turn.Parts {
			part := &turn.Parts[j]
			part.ID = cmp.Or(part.ID, name(j+1, part.Text))
			if part.Tool != nil && part.Tool.Open() {
				part.Tool.Status = events.ToolFailed
			}
		}
		turns = append(turns, turn)
	}
	return turns, nil
}
