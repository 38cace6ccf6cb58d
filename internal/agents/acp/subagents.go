package acp

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// A sub-agent has a session of its own on the connection. Belay shows it as one
// call of its parent's: its task is the input, what it says is the output, and its
// own calls name that call as their parent. So its words are never part of the reply.

// untitled stands for a title until there is a task to take one from. Codex gives none.
const untitled = "sub-agent"

// subagent belongs to the order lock. It is kept across turns, since it may be used again.
type subagent struct {
	session string
	// parent is nil if it is the agent itself.
	parent *subagent
	title  string
	// message is the id of the last text that it sent, if it has spoken.
	message *string
}

func (s *subagent) callID() string { return "agent:" + s.session }

// own marks a call as the sub-agent's. Ids are unique only within a session.
func (s *subagent) own(u *toolUpdate) {
	if s != nil {
		u.ToolCallID = s.session + ":" + u.ToolCallID
		u.by = s
	}
}

// subagentNews has the fields of subagent_update and session_message.
type subagentNews struct {
	SessionID, Title, Description string
	State                         struct {
		State, StopReason string
		Error             struct{ Message string }
	}

	SenderSessionID, RecipientSessionID string
	Content                             []block
}

// updateSubagent reports whether an update of a session's was about a sub-agent, or from one.
func (a *agent) updateSubagent(session string, u update, params json.RawMessage) bool {
	s := a.subagents[session]
	if a.replaying || s == nil && session != a.sessionID {
		return false
	}
	switch kind := u.SessionUpdate; {
	case kind == "subagent_update", kind == "session_message":
		var p struct{ Update subagentNews }
		decodeLeniently(params, &p)
		if kind == "subagent_update" {
			a.noteSubagent(s, p.Update)
		} else {
			a.noteMessage(p.Update)
		}
	case s == nil:
		return false
	case kind == "tool_call", kind == "tool_call_update":
		var p struct{ Update toolUpdate }
		decodeLeniently(params, &p)
		if p.Update.ToolCallID != "" {
			s.own(&p.Update)
			a.updateTool(p.Update, kind == "tool_call")
		}
	case kind == "agent_message_chunk":
		a.subagentSays(s, u)
	case kind == "notice":
		a.notice("agent", "%s: %s\n%s", s.title, u.Title, u.Description)
	}
	return true
}

func (a *agent) noteSubagent(parent *subagent, news subagentNews) {
	if news.SessionID == "" || news.SessionID == a.sessionID {
		return
	}
	s := a.subagents[news.SessionID]
	if s == nil {
		s = &subagent{session: news.SessionID, parent: parent}
		a.subagents[s.session] = s
	}
	s.title = events.Cut(cmp.Or(news.Title, s.title, news.Description, untitled), 200)

	change := s.call()
	switch state := news.State; {
	case state.State == "running", state.State == "requires_action":
		a.atWork.Store(s.session, nil)
		a.showSubagent(s)
		change.Status = events.ToolRunning
	case state.State == "idle" && (state.StopReason == "" || state.StopReason == "end_turn"):
		a.atWork.Delete(s.session)
		change.Status = events.ToolCompleted
	case state.State == "idle":
		a.atWork.Delete(s.session)
		change.Status = events.ToolFailed
		change.RawOutput = plain.JSON(a.secrets.hide(cmp.Or(state.Error.Message, "It ended early: "+state.StopReason)))
	}
	a.changeSubagent(change)
}

// call describes the call that stands for a sub-agent.
func (s *subagent) call() toolUpdate {
	return toolUpdate{ToolCallID: s.callID(), Name: "Agent", Title: s.title, Kind: "think", by: s.parent}
}

// showSubagent makes sure that there is a turn, and that it has the sub-agent's call. s may be nil.
func (a *agent) showSubagent(s *subagent) {
	if s == nil {
		return
	}
	a.needTurn()
	if a.tools[s.callID()] == nil {
		call := s.call()
		call.Status = events.ToolRunning
		a.updateTool(call, true)
	}
}

// changeSubagent passes over news of one that no turn or task is following.
func (a *agent) changeSubagent(change toolUpdate) {
	if a.tools[change.ToolCallID] != nil || a.background.calls[change.ToolCallID] != nil {
		a.updateTool(change, false)
	}
}

// noteMessage takes a task for a sub-agent, or its answer, from what sessions tell each other.
func (a *agent) noteMessage(news subagentNews) {
	text := wordsOf(news.Content)
	sender := a.subagents[news.SenderSessionID]
	recipient := a.subagents[news.RecipientSessionID]
	switch {
	case text == "":
	case recipient != nil && recipient.parent == sender:
		if recipient.title == untitled {
			recipient.title = events.Cut(strings.Join(strings.Fields(text), " "), 80)
		}
		a.showSubagent(recipient)
		change := recipient.call()
		change.RawInput = plain.JSON(object{"task": text})
		a.changeSubagent(change)
	case sender != nil && sender.parent == recipient:
		change := sender.call()
		change.RawOutput = plain.JSON(text)
		a.changeSubagent(change)
	}
}

func (a *agent) subagentSays(s *subagent, u update) {
	text := u.Content.words()
	if text == "" {
		return
	}
	a.showSubagent(s)
	if s.message != nil && *s.message != u.MessageID {
		text = "\n\n" + text
	}
	s.message = &u.MessageID
	a.emit(events.Chunk{Kind: events.PartTool, ID: s.callID(), Text: text})
}

// cancelSubagents is part of stopping a turn: those in the background would go on without their parent.
func (a *agent) cancelSubagents() {
	for session := range a.atWork.Range {
		_ = a.conn.Notify(a.life, "session/cancel", object{"sessionId": session}) // The agent is closed next in any case.
	}
}
