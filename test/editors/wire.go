package editors

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/test/rig/acpschema"
)

// Wire checks all that the edge writes on one connection, whoever the client is.
type Wire struct {
	mu           sync.Mutex
	capabilities gjson.Result
	pending      map[string]string // method by request id
	sessions     map[string]bool
	calls        map[string]bool
}

// NewWire returns the checker for a new connection.
func NewWire() *Wire {
	return &Wire{pending: map[string]string{}, sessions: map[string]bool{}, calls: map[string]bool{}}
}

// FromEditor notes a line that the editor is about to send.
func (w *Wire) FromEditor(line []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := gjson.ParseBytes(line)
	method := m.Get("method").String()
	if method != "" && m.Get("id").Exists() {
		w.pending[m.Get("id").Raw] = method
	}
	switch method {
	case "initialize":
		w.capabilities = m.Get("params.clientCapabilities")
	case "session/load", "session/resume":
		w.sessions[m.Get("params.sessionId").String()] = true
	}
}

// FromEdge returns what is wrong with a line that the edge has sent.
func (w *Wire) FromEdge(line []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := gjson.ParseBytes(line)
	if !utf8.Valid(line) || !json.Valid(line) || m.Get("jsonrpc").String() != "2.0" {
		return errors.New("it is not a JSON-RPC message in UTF-8")
	}
	if method := m.Get("method").String(); method != "" {
		return w.message(method, m.Get("params"))
	}
	id, result, failure := m.Get("id").Raw, m.Get("result"), m.Get("error")
	method, asked := w.pending[id]
	delete(w.pending, id)
	switch {
	case result.Exists() == failure.Exists():
		return errors.New("a response has a result or an error, and never both")
	case !asked && (id != "null" || result.Exists()):
		return errors.New("it answers no request, or one that was answered before")
	case failure.Exists():
		return acpschema.Error([]byte(failure.Raw))
	}
	w.sessions[result.Get("sessionId").String()] = true
	return acpschema.Result(method, []byte(result.Raw))
}

func (w *Wire) message(method string, params gjson.Result) error {
	session, kind := params.Get("sessionId").String(), params.Get("update.sessionUpdate").String()
	switch call := session + params.Get("update.toolCallId").String(); {
	case method == "$/cancel_request":
	case session == "" || !w.sessions[session]:
		return errors.New("the editor does not know that session yet")
	case kind == "notice" && !w.capabilities.Get("session.notices").IsObject(),
		method == "elicitation/create" && !w.capabilities.Get("elicitation.form").IsObject():
		return errors.New("the editor did not advertise it")
	case method != "session/update" && method != "session/request_permission" && method != "elicitation/create":
		return errors.New("the edge has no business with that method")
	case kind == "tool_call":
		w.calls[call] = true
	case kind == "tool_call_update" && !w.calls[call]:
		return errors.New("the tool call was never announced")
	}
	for _, path := range params.Get(`[update.locations.#.path,update.content.#.path,toolCall.locations.#.path,toolCall.content.#.path].@flatten`).Array() {
		if !filepath.IsAbs(path.String()) {
			return fmt.Errorf("the path %s is not absolute", path)
		}
	}
	return acpschema.Params(method, []byte(params.Raw))
}
