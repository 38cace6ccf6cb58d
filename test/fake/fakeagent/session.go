package fakeagent

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/belay/belay/internal/jsonrpc"
)

var offered = map[string][]string{"model": {"small", "large"}, "effort": {"low", "high"}, "mode": {"default", "auto", "plan"}}

type session struct {
	*agent
	id, cwd string
	file    string // empty if the session is not kept
	servers []object
	modeSet chan struct{}

	// working is held by whichever script is running, and guards these.
	working sync.Mutex
	prompts []string
	tokens  int
	calls   int

	mu      sync.Mutex
	options map[string]string
	stop    context.CancelFunc // nil between turns
	steers  chan string        // nil unless a script is listening
	stopOwn context.CancelFunc // for the latest script that had no prompt
}

// record is a line of a session's file.
type record struct {
	Prompts []string `json:"prompts,omitempty"`
	Tokens  int      `json:"tokens,omitempty"`
}

func (s *session) keep(r record) {
	s.prompts, s.tokens = append(s.prompts, r.Prompts...), s.tokens+r.Tokens
	appendLine(s.file, r)
}

func (a *agent) open(r *jsonrpc.Request, p params) error {
	if a.has("no-login") {
		return errLogin
	}
	if !filepath.IsAbs(p.Cwd) {
		return invalid("cwd must be absolute")
	}
	if err := a.checkServers(p.MCPServers); err != nil {
		return err
	}
	s := &session{
		agent: a, id: p.SessionID, cwd: p.Cwd, servers: p.MCPServers, modeSet: make(chan struct{}, 1),
		options: map[string]string{"model": "small", "effort": "low", "mode": "default"},
	}
	if err := a.noteSystemPrompt(p.SystemPrompt); err != nil {
		return err
	}
	if a.has("auto-mode") {
		s.options["mode"] = "auto"
	}
	result := s.settings()
	if r.Method == "session/new" {
		s.id = fmt.Sprintf("fake-%016x", rand.Uint64())
		result["sessionId"] = s.id
	}
	if dir := os.Getenv("FAKEAGENT_STATE"); dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		s.file = filepath.Join(dir, filepath.Base(s.id)+".jsonl")
	}
	if r.Method != "session/new" {
		if err := s.restore(); err != nil {
			return err
		}
	}
	a.sessions[s.id] = s

	if r.Method == "session/load" {
		if rest := s.replay(); a.has("load-only") {
			defer func() { go rest() }()
		} else {
			rest()
		}
	}
	commands := []object{{"name": "compact", "description": "Shorten the context"}}
	if a.has("plain") {
		commands = []object{}
	}
	defer s.update("available_commands_update", object{"availableCommands": commands})
	return reply(r, result)
}

func (s *session) restore() error {
	if s.has("resume-crash") {
		die("crashing, as asked")
	}
	records, err := readLines[record](s.file)
	if err != nil {
		return unknownSession(s.id)
	}
	for _, r := range records {
		s.prompts, s.tokens = append(s.prompts, r.Prompts...), s.tokens+r.Tokens
	}
	return nil
}

func (s *session) option(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.options[id]
}

func (s *session) setOption(id, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options[id] = value
}

func (s *session) settings() object {
	values := func(id, key string) (list []object) {
		for _, v := range offered[id] {
			list = append(list, object{key: v, "name": v})
		}
		return list
	}
	if s.has("legacy") {
		return object{
			"modes":  object{"currentModeId": s.option("mode"), "availableModes": values("mode", "id")},
			"models": object{"currentModelId": s.option("model"), "availableModels": values("model", "modelId")},
		}
	}
	var options []object
	for _, o := range [][2]string{{"mode", "mode"}, {"model", "model"}, {"effort", "thought_level"}} {
		id := o[0]
		options = append(options, object{"id": id, "name": id, "category": o[1], "type": "select", "currentValue": s.option(id), "options": values(id, "value")})
	}
	return object{"configOptions": options}
}

func (s *session) set(r *jsonrpc.Request, id, value string) error {
	if !slices.Contains(offered[id], value) || id == "mode" && s.has("stuck-mode") {
		return invalid("%s cannot be %s", id, value)
	}
	s.setOption(id, value)
	result := object{}
	if !s.has("legacy") {
		result = s.settings()
	}
	err := reply(r, result)
	select {
	case s.modeSet <- struct{}{}:
	default:
	}
	return err
}

func (s *session) cancel() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		s.stop()
	}
	if s.stopOwn != nil {
		s.stopOwn()
	}
}

func (s *session) update(kind string, fields object) { s.updateOf(s.id, kind, fields) }

// updateOf speaks for the session or for one of its sub-agents.
func (s *session) updateOf(id, kind string, fields object) {
	fields["sessionUpdate"] = kind
	// If the client has gone, the input ends and so does the process.
	_ = s.conn.Notify(context.Background(), "session/update", object{"sessionId": id, "update": fields})
}

func text(words string) object { return object{"type": "text", "text": words} }
