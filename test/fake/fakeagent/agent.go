package fakeagent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/jsonrpc"
)

type object = map[string]any

// agent is the process. Its fields belong to the connection's reader.
type agent struct {
	conn     *jsonrpc.Conn
	out      *output
	quirks   []string
	ready    bool
	forms    bool // the client can show forms
	sessions map[string]*session
}

// output keeps lines whole when a script writes past the connection.
type output struct{ mu sync.Mutex }

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return os.Stdout.Write(p)
}

// Main serves standard input and output until the input ends, and then exits.
func Main() {
	if os.Getenv(roleVariable) != "" {
		descend()
	}
	a := &agent{out: new(output), quirks: strings.Split(os.Getenv("FAKEAGENT_QUIRKS"), ","), sessions: map[string]*session{}}
	a.conn = jsonrpc.New(os.Stdin, a.out, jsonrpc.Options{
		Handle:  a.handle,
		Junk:    func(line []byte) { die("the client sent a line that is not JSON-RPC: %.200q", line) },
		MaxLine: 1 << 30,
	})
	_ = a.conn.Serve() // However the client went, there is no more to do.
	os.Exit(0)
}

func die(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "fakeagent: "+format+"\n", args...)
	os.Exit(3)
}

func invalid(format string, args ...any) error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, format, args...)
}

var errLogin = jsonrpc.Errorf(-32000, "Authentication required")

func (a *agent) has(quirk string) bool { return slices.Contains(a.quirks, quirk) }

func reply(r *jsonrpc.Request, result object) error { return r.Reply(context.Background(), result) }

// params has the fields of every request.
type params struct {
	ProtocolVersion    int
	ClientCapabilities struct{ Elicitation struct{ Form *struct{} } }

	SessionID, Cwd  string
	MCPServers      []object
	Prompt          []object
	ConfigID, Value string
	ModeID, ModelID string
	Cursor          string
	SystemPrompt    *systemPrompt
}

func (a *agent) handle(r *jsonrpc.Request) error {
	var p params
	if err := r.Decode(&p); err != nil {
		return err
	}
	s := a.sessions[p.SessionID]
	switch m := r.Method; {
	case (m == "initialize") == a.ready:
		return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "initialize must come first, and once")
	case m == "initialize":
		return a.initialize(r, p)
	case m == "session/new", m == "session/load", m == "session/resume" && !a.has("load-only"):
		return a.open(r, p)
	case m == "_session/steering" && a.has("steers") && s != nil:
		return s.steer(r)
	case m == "session/list" && a.has("own-sessions"):
		return a.list(r, p)
	case m == "session/delete" && !a.has("plain"):
		return a.delete(r, p)
	case !strings.HasPrefix(m, "session/"):
	case s == nil:
		return unknownSession(p.SessionID)
	case m == "session/prompt":
		return s.prompt(r, p.Prompt)
	case m == "session/cancel" && r.ID == nil:
		s.cancel()
		return nil
	case m == "session/set_config_option" && !a.has("legacy"):
		return s.set(r, p.ConfigID, p.Value)
	case m == "session/set_mode" && a.has("legacy"):
		return s.set(r, "mode", p.ModeID)
	case m == "session/set_model" && a.has("legacy"):
		return s.set(r, "model", p.ModelID)
	}
	return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "unknown method %s", r.Method)
}

func unknownSession(id string) error {
	return &jsonrpc.Error{Code: -32002, Message: "Resource not found", Data: json.RawMessage(toJSON(object{"sessionId": id}))}
}

func (a *agent) initialize(r *jsonrpc.Request, p params) error {
	if p.ProtocolVersion == 0 {
		return invalid("protocolVersion is missing")
	}
	a.ready, a.forms = true, p.ClientCapabilities.Elicitation.Form != nil
	sessions, full := object{"resume": object{}}, !a.has("plain")
	if a.has("load-only") {
		sessions = object{}
	}
	a.offerStore(sessions)
	return reply(r, object{
		"protocolVersion": 1,
		"_meta":           object{"steering": object{"supported": a.has("steers")}},
		"agentInfo":       object{"name": cmp.Or(os.Getenv("FAKEAGENT_NAME"), "fakeagent"), "version": "1.0.0"},
		"agentCapabilities": object{
			"loadSession":         true,
			"sessionCapabilities": sessions,
			"promptCapabilities":  object{"image": full, "embeddedContext": full},
			"mcpCapabilities":     object{"http": full, "sse": false},
		},
	})
}

func (a *agent) checkServers(servers []object) error {
	if servers == nil {
		return invalid("mcpServers is missing")
	}
	for _, s := range servers {
		stdio := s["type"] == nil && s["command"] != nil && s["args"] != nil && s["env"] != nil
		http := s["type"] == "http" && !a.has("plain") && s["url"] != nil && s["headers"] != nil
		if s["name"] == nil || !stdio && !http || a.has("mcp-refused") {
			return invalid("cannot use the MCP server %s", toJSON(s))
		}
	}
	return nil
}

// replay sends the first piece of a session's history, and returns a function
// that sends the rest slowly.
func (s *session) replay() (rest func()) {
	prompts := slices.Clone(s.prompts)
	if s.has("own-sessions") {
		return func() { s.retell(prompts) }
	}
	s.update("user_message_chunk", object{"content": text("replayed")})
	return func() {
		for _, prompt := range prompts {
			s.update("user_message_chunk", object{"content": text(prompt)})
			if s.has("load-only") {
				time.Sleep(5 * time.Millisecond)
			}
			s.update("agent_message_chunk", object{"content": text("replayed")})
		}
	}
}
