// Package mockmodel is a scripted model server, so that real agents can run in
// tests. It speaks OpenAI chat completions, OpenAI Responses, Anthropic
// messages and Gemini, streamed or not.
//
// The last "[mock:NAME]" or "[mock:NAME ARG]" in a user's message picks the
// [Script]. These are built in:
//
//	default  thinks, then says "Hello from the mock."; also for no name or an unknown one
//	shell    runs ARG, or "touch made.txt && echo shell-ok", then says "Command finished."
//	edit     changes hello to goodbye in hello.txt, in the folder ARG or Options.Workspace
//	slow     says "tick0 " to "tick39 " over six seconds
//	hang     says "Waiting." and then nothing until the client leaves
//	recall   says "Model saw: " and the names so far, then " +partial" if it saw "tick0"
//	e401     refuses the key
//	title    says "Mock title"; see Options.ScriptToolless
//
// The server keeps no conversation: a script sees only what the agent sent.
// Chat completions and Anthropic messages refuse a history that is not valid.
// [Server.Imitate] adds the rules of one [Vendor].
package mockmodel

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const maxBody = 64 << 20

// Every reply reports this usage.
const (
	InputTokens  = 100
	OutputTokens = 10
)

// Options configure a [Server].
type Options struct {
	// Workspace is the folder that the edit script works in.
	Workspace string
	// ScriptToolless lets markers apply to requests that offer no tools. Without
	// it they get the title script, since that is what coding agents use them for.
	ScriptToolless bool
	// Log, if set, gets a line for each request.
	Log io.Writer
}

// Server is the model, as an [http.Handler]. It is safe for concurrent use.
type Server struct {
	options Options

	mu       sync.Mutex
	scripts  map[string]Script
	requests []Request
	vendors  map[string]Vendor
	refusals []string
}

// New returns a server with the built-in scripts.
func New(options Options) *Server {
	return &Server{options: options, scripts: builtIn(options.Workspace), vendors: map[string]Vendor{}}
}

// Register adds or replaces the script for "[mock:name]".
func (s *Server) Register(name string, script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[name] = script
}

// Requests returns every request for a reply so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Heard returns the text of every message of every request so far.
func (s *Server) Heard() string {
	var texts []string
	for _, r := range s.Requests() {
		texts = append(texts, r.Text())
	}
	return strings.Join(texts, "\n")
}

// format is one API's wire format.
type format interface {
	// parse fills in a request from its Path and Body.
	parse(r *Request) error
	stream(out *stream, reply Reply)
	whole(r Request, reply Reply) object
	failure(status int, message string) object
}

func route(path string) (API, format) {
	switch {
	case strings.HasSuffix(path, "/chat/completions"):
		return Chat, chat{}
	case strings.HasSuffix(path, "/responses"):
		return Responses, responses{}
	case strings.HasSuffix(path, "/v1/messages"):
		return Anthropic, anthropic{}
	case strings.HasSuffix(path, ":generateContent"), strings.HasSuffix(path, ":streamGenerateContent"):
		return Gemini, gemini{}
	}
	return "", nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	path := req.URL.Path
	if strings.HasSuffix(path, "/count_tokens") || strings.HasSuffix(path, ":countTokens") {
		writeJSON(w, http.StatusOK, object{"input_tokens": InputTokens, "totalTokens": InputTokens})
		return
	}
	api, f := route(path)
	if f == nil || req.Method != http.MethodPost {
		writeJSON(w, http.StatusNotFound, chat{}.failure(http.StatusNotFound, "no such endpoint"))
		return
	}
	r := Request{API: api, Path: path, Header: req.Header.Clone()}
	var err error
	if r.Body, err = io.ReadAll(http.MaxBytesReader(w, req.Body, maxBody)); err == nil {
		err = f.parse(&r)
	}
	if err != nil {
		writeJSON(w, http.StatusBadRequest, f.failure(http.StatusBadRequest, err.Error()))
		return
	}
	if refusal := s.judge(&r); refusal != nil {
		writeJSON(w, refusal.Status, f.failure(refusal.Status, refusal.Message))
		return
	}
	script := s.record(&r)
	reply := script(r)
	for name, values := range reply.Header {
		w.Header()[name] = values
	}
	switch {
	case reply.Status != 0:
		writeJSON(w, reply.Status, f.failure(reply.Status, strings.Join(reply.Text, "")))
	case r.Stream:
		w.Header().Set("Content-Type", "text/event-stream")
		f.stream(&stream{ctx: req.Context(), w: w, request: r, reply: reply}, reply)
	default:
		interrupt(req.Context(), reply)
		writeJSON(w, http.StatusOK, f.whole(r, reply))
	}
}

// record numbers and keeps a request, and returns its script.
func (s *Server) record(r *Request) Script {
	r.findMarker()
	if len(r.Tools) == 0 && !s.options.ScriptToolless {
		r.Script = "title"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scripts[r.Script] == nil {
		r.Script = "default"
	}
	r.Number = len(s.requests) + 1
	s.requests = append(s.requests, *r)
	if s.options.Log != nil {
		fmt.Fprintf(s.options.Log, "%s model=%q script=%s results=%d tools=%d\n", r.API, r.Model, r.Script, len(r.Results), len(r.Tools))
	}
	return s.scripts[r.Script]
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(body))
}

// encode panics on a script's value that JSON cannot hold.
func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}
