package acp

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

// update has the fields of every kind of session update, but for a tool call's.
type update struct {
	SessionUpdate string `json:"sessionUpdate"`

	Content   block  `json:"content"`
	MessageID string `json:"messageId"`

	Title, Description string
	CurrentModeID      string
	ConfigOptions      []configOption
	AvailableCommands  []struct {
		Name, Description string
		Input             struct{ Hint string }
	}

	Used, Size int64
	Cost       *struct {
		Amount   float64
		Currency string
	}

	Meta struct {
		Codex     struct{ ThreadStatus struct{ Type string } }
		RateLimit *rateLimit `json:"_claude/rateLimit"`
		// Usage is what Qwen Code's last request to the model used.
		Usage *tokens
	} `json:"_meta"`
}

// block is a piece of content.
type block struct {
	Type string `json:"type"`
	Text string `json:"text"`

	Data, MimeType, URI string
	Resource            struct{ URI, Text string }
}

// words is the block as text.
func (b block) words() string {
	switch b.Type {
	case "text", "":
		return b.Text
	case "resource_link":
		return b.URI
	case "resource":
		return cmp.Or(b.Resource.Text, b.Resource.URI)
	}
	return "[" + b.Type + " not shown]"
}

func (b block) isEmpty() bool { return b.words() == "" }

// notification is the parameters of session/update.
type notification struct {
	SessionID string `json:"sessionId"`
	Update    update `json:"update"`
}

func (a *agent) update(params json.RawMessage) {
	var p notification
	decodeLeniently(params, &p)
	a.apply(p, params)
}

// apply translates one notification. It ignores kinds that it does not know.
// A piece of text needs no params.
func (a *agent) apply(p notification, params json.RawMessage) {
	u := p.Update
	a.order.Lock()
	defer a.order.Unlock()
	if a.updateSubagent(p.SessionID, u, params) {
		return
	}
	if a.sessionID != "" && p.SessionID != a.sessionID || a.updateSettings(u) {
		return
	}
	if a.replaying {
		a.replayLength.Add(1)
		return
	}
	switch u.SessionUpdate {
	case "agent_message_chunk":
		if u.Meta.Usage != nil {
			a.reportUsage(u.Meta.Usage.usage())
		}
		if u.Content.isEmpty() {
			return
		}
		a.needTurn()
		if isError := a.noteText(u); !isError {
			a.chunk(events.PartText, u)
		}
	case "agent_thought_chunk":
		if !u.Content.isEmpty() {
			a.needTurn()
			a.chunk(events.PartThought, u)
		}
	case "tool_call", "tool_call_update":
		var p struct{ Update toolUpdate }
		decodeLeniently(params, &p)
		if p.Update.ToolCallID != "" {
			a.updateTool(p.Update, u.SessionUpdate == "tool_call")
		}
	case "plan", "plan_update", "plan_removed":
		a.updatePlan(u.SessionUpdate, params)
	case "compaction_update", "compaction_summary_chunk":
		a.updateCompaction(u.SessionUpdate, params)
	case "usage_update":
		a.noteRateLimit(u.Meta.RateLimit)
		a.countCost(u)
	case "session_info_update":
		a.noteStatus(u.Meta.Codex.ThreadStatus.Type)
		// An agent that was primed may name the session after the transcript.
		if u.Title != "" && u.Title != a.title && (!a.primed || !quotesTranscript(u.Title)) {
			a.title = u.Title
			a.emit(events.TitleSuggested{Title: u.Title})
		}
	case "notice":
		a.notice("agent", "%s", strings.TrimSpace(u.Title+"\n"+u.Description))
	}
}

// updateSettings reports whether u was about the agent and not the conversation.
func (a *agent) updateSettings(u update) bool {
	mode, announced := strings.CutPrefix(u.Content.Text, "[MODE_UPDATE] ")
	switch {
	case announced && a.quirks.modeInText && !strings.ContainsAny(mode, " \n"):
		a.settings.mode = mode
	case u.SessionUpdate == "current_mode_update":
		a.settings.mode = u.CurrentModeID
	case u.SessionUpdate == "config_option_update":
		a.settings.read(sessionResult{ConfigOptions: u.ConfigOptions})
	case u.SessionUpdate == "available_commands_update":
		if a.commands == nil {
			defer close(a.listed)
		}
		a.commands = []events.AgentCommand{}
		for _, c := range u.AvailableCommands {
			if !slices.Contains(a.quirks.unsafeCommands, c.Name) {
				a.commands = append(a.commands, events.AgentCommand{
					Name:        c.Name,
					Description: c.Description,
					Hint:        c.Input.Hint,
				})
			}
		}
	default:
		return false
	}
	a.settingsChanged()
	return true
}

func (a *agent) chunk(kind events.PartKind, u update) {
	a.attached()
	if u.Content.Type == "image" {
		a.image(u.Content)
	} else if text := u.Content.words(); text != "" {
		a.emit(events.Chunk{Kind: kind, ID: cmp.Or(u.MessageID, a.message), Text: text})
	}
}

func (a *agent) image(b block) {
	data, err := base64.StdEncoding.DecodeString(b.Data)
	var blob events.Blob
	if err == nil {
		blob, err = a.launch.Host.Save(a.life, data)
	}
	if err != nil {
		a.notice("image_lost", "An image from %s could not be kept: %v", a.config.Name, err)
		return
	}
	a.emit(events.ImageShown{Image: events.Attachment{MediaType: b.MimeType, Blob: blob}})
}

// attached reports a new session of the agent's once it has shown that it holds
// the prompt. Reported earlier, a crash could leave a handle to a session that
// resumes well and never had the transcript. It runs under the order lock.
func (a *agent) attached() {
	if a.attach != nil && a.working() {
		a.attach.Handle = a.handle.String()
		a.emit(*a.attach)
		a.attach = nil
		a.known = true
	}
}

// working reports whether a turn is running that the agent knows of.
func (a *agent) working() bool {
	t := a.turn.Load()
	return t != nil && t.working
}
