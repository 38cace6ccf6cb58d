package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/jsonrpc"
	"github.com/belay/belay/internal/version"
)

const (
	protocolVersion = 1
	// replayQuiet is the silence that ends a replay which outlasts its response.
	replayQuiet = 150 * time.Millisecond
	pingWait    = 3 * time.Second
)

var errResumeFatal = errors.New("the agent did not survive resuming its session")

type initializeResult struct {
	ProtocolVersion   int
	AgentInfo         struct{ Name, Title, Version string }
	AgentCapabilities struct {
		LoadSession         bool
		SessionCapabilities struct{ Resume, List, Delete, SystemPrompt *struct{} }
		PromptCapabilities  struct{ Image, Audio, EmbeddedContext bool }
		MCPCapabilities     struct{ HTTP, SSE bool }
	}
	Meta struct {
		Steering, SessionRead struct{ Supported bool }
	} `json:"_meta"`
}

// handle is what a later process needs to take up the agent's session. Handles
// are in the log, so fields are only ever added.
type handle struct {
	ID string `json:"id"`
	// Made is the Unix minute, for an agent with minuteFiles.
	Made int64 `json:"made,omitempty"`
	// Instructed is a digest of the instructions in the session's system prompt.
	Instructed string `json:"instructed,omitempty"`
	// Counted is the agent's running totals, as far as they have been reported.
	Counted events.Usage `json:"counted,omitzero"`
}

// String is the bare id where that is all there is to say.
func (h handle) String() string {
	if h == (handle{ID: h.ID}) && parseHandle(h.ID) == h {
		return h.ID
	}
	data, _ := json.Marshal(h) // It holds only what was read from JSON.
	return string(data)
}

func parseHandle(text string) (h handle) {
	if json.Unmarshal([]byte(text), &h) != nil || h.ID == "" {
		return handle{ID: text}
	}
	return h
}

func thisMinute() int64 { return time.Now().Unix() / 60 }

// open leaves the agent with a session, in the mode that asks.
func (a *agent) open(ctx context.Context) error {
	if err := a.initialize(ctx); err != nil {
		return err
	}
	servers := a.mcpServers()
	err := a.resumeOrCreate(ctx, servers)
	if needsLogin(err) && a.logInWithKey(ctx) {
		err = a.resumeOrCreate(ctx, servers)
	}
	if err != nil {
		return err
	}
	a.checkTrust(ctx)
	return a.keepMode(ctx)
}

func (a *agent) resumeOrCreate(ctx context.Context, servers []object) error {
	resumed, err := a.resume(ctx, servers)
	a.fresh = !resumed
	if err != nil || resumed {
		return err
	}
	return a.create(ctx, servers)
}

func (a *agent) capabilities() object {
	can := object{
		"fs":          object{"readTextFile": false, "writeTextFile": false},
		"terminal":    false,
		"elicitation": object{"form": object{}},
		"session":     object{"notices": object{}, "compaction": object{}},
		"plan":        object{},
	}
	// Without this, a retold session has each sub-agent as a tool call, which is what a replay reads.
	if a.config.receive == nil {
		can["subagents"] = object{}
	}
	return can
}

func (a *agent) initialize(ctx context.Context) error {
	err := call(ctx, a, "initialize", object{
		"protocolVersion":    protocolVersion,
		"clientInfo":         object{"name": "belay", "version": version.String()},
		"clientCapabilities": a.capabilities(),
	}, func(r initializeResult) {
		a.about = r
		a.quirks = quirksOf(r.AgentInfo.Name)
	})
	if err == nil && a.about.ProtocolVersion != protocolVersion {
		return fmt.Errorf("it speaks version %d of ACP, and Belay speaks version %d",
			a.about.ProtocolVersion, protocolVersion)
	}
	return err
}

func (a *agent) create(ctx context.Context, servers []object) error {
	err := call(ctx, a, "session/new", a.sessionParams(servers), func(r sessionResult) {
		h := handle{ID: r.SessionID, Instructed: a.instructionsDigest()}
		if a.quirks.minuteFiles {
			h.Made = thisMinute()
		}
		a.adopt(h, r)
	})
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	switch {
	case refused && len(servers) > 0 && !needsLogin(err):
		if err = a.create(ctx, []object{}); err == nil {
			a.notice("mcp_skipped", "%s would not start with the session's MCP servers, and runs without them: %s",
				a.config.Name, detail(refusal))
		}
	case err == nil && a.sessionID == "":
		return errors.New("it gave the new session no id")
	}
	return err
}

// adopt runs under the order lock.
func (a *agent) adopt(h handle, r sessionResult) {
	a.handle = h
	a.sessionID = h.ID
	a.meter = meter{counted: h.Counted, perTurn: a.quirks.tokensPerTurn}
	a.settings = settings{}
	a.settings.read(r)
}

// resume reports whether the agent took up the session in the launch's handle.
func (a *agent) resume(ctx context.Context, servers []object) (bool, error) {
	h := parseHandle(a.launch.Handle)
	can := a.about.AgentCapabilities
	method := "session/resume"
	switch {
	case h.ID == "", h.Made == thisMinute():
		// Priming with under a minute of conversation beats waiting out the minute.
		return false, nil
	case h.Instructed != a.instructionsDigest():
		// Claude Code and Codex keep the system prompt that a session began with, whatever a resume says.
		return false, nil
	case can.SessionCapabilities.Resume != nil:
	case can.LoadSession:
		method = "session/load"
	default:
		return false, nil
	}

	a.setReplaying(true)
	defer a.setReplaying(false)
	params := a.sessionParams(servers)
	params["sessionId"] = h.ID
	err := call(ctx, a, method, params, func(r sessionResult) {
		a.adopt(h, r)
		a.known = true
	})
	if err == nil && method == "session/load" {
		err = a.outlastReplay(ctx)
	}
	_, refused := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err == nil:
		a.emit(events.AgentAttached{Handle: a.launch.Handle})
		return true, nil
	case ctx.Err() != nil:
		return false, err
	case refused:
		// Agents have no common code for a session that they do not know. If the
		// cause is another, such as a login, a new session will meet it too.
		return false, nil
	}
	return false, errResumeFatal
}

func (a *agent) setReplaying(on bool) {
	a.order.Lock()
	defer a.order.Unlock()
	a.replaying = on
}

// outlastReplay waits until a pause has passed with no replay. Gemini sends most
// of it after the response, and nothing marks its end. The request after each
// pause shows that the agent was running, and not just short of processor time.
func (a *agent) outlastReplay(ctx context.Context) error {
	for {
		before := a.replayLength.Load()
		select {
		case <-time.After(replayQuiet):
		case <-ctx.Done():
			return ctx.Err()
		}
		ping, cancel := context.WithTimeout(ctx, pingWait)
		_ = a.conn.Call(ping, "_belay/ping", object{}, nil) // Any answer will do.
		cancel()
		if a.life.Err() != nil || a.replayLength.Load() == before {
			return context.Cause(a.life)
		}
	}
}

// mcpServers lists the launch's servers that the agent can use.
func (a *agent) mcpServers() []object {
	can := a.about.AgentCapabilities.MCPCapabilities
	servers := []object{}
	for _, s := range a.launch.MCP {
		switch {
		case s.Transport == "stdio" && len(s.Command) > 0:
			servers = append(servers, object{
				"name":    s.Name,
				"command": s.Command[0],
				"args":    s.Command[1:],
				"env":     pairs(s.Env),
			})
		case s.Transport == "http" && can.HTTP, s.Transport == "sse" && can.SSE:
			servers = append(servers, object{
				"type":    s.Transport,
				"name":    s.Name,
				"url":     s.URL,
				"headers": pairs(s.Headers),
			})
		default:
			text := fmt.Sprintf("The MCP server %q was skipped: %s cannot reach it over %s.",
				s.Name, a.config.Name, s.Transport)
			a.emit(events.Notice{Code: "mcp_skipped", Text: text})
		}
	}
	return servers
}

func pairs(m map[string]string) []object {
	list := []object{}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		list = append(list, object{"name": name, "value": m[name]})
	}
	return list
}
