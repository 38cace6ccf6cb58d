package fakeagent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/jsonrpc"
)

// SystemPrompt is the kind of [Entry] for a session that was opened with one.
const SystemPrompt = "system_prompt"

type systemPrompt struct {
	Mode    string
	Content []struct{ Type, Text string }
}

func (a *agent) offerStore(capabilities object) {
	if !a.has("plain") {
		capabilities["delete"] = object{}
	}
	if a.has("own-sessions") {
		capabilities["list"] = object{}
	}
	if a.has("system-prompt") {
		capabilities["systemPrompt"] = object{}
	}
}

func (a *agent) noteSystemPrompt(p *systemPrompt) error {
	switch {
	case p == nil:
		return nil
	case !a.has("system-prompt") || p.Mode != "append" || len(p.Content) != 1 || p.Content[0].Type != "text":
		return invalid("cannot use that system prompt")
	}
	appendLine(os.Getenv("FAKEAGENT_JOURNAL"), Entry{Kind: SystemPrompt, PID: os.Getpid(), Text: p.Content[0].Text})
	return nil
}

// list takes every session for one of the folder that is asked about. Its first page
// is empty and has a cursor, as Codex's may be.
func (a *agent) list(r *jsonrpc.Request, p params) error {
	files, err := filepath.Glob(filepath.Join(os.Getenv("FAKEAGENT_STATE"), "*.jsonl"))
	if err != nil {
		return err
	}
	page, _ := strconv.Atoi(p.Cursor) // there is none for the first
	result := object{"sessions": []object{}, "nextCursor": nil}
	if page < len(files) {
		result["nextCursor"] = strconv.Itoa(page + 1)
	}
	if page == 0 || page > len(files) {
		return reply(r, result)
	}
	file := files[page-1]
	records, err := readLines[record](file)
	if err != nil {
		return err
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	result["sessions"] = []object{{
		"sessionId": strings.TrimSuffix(filepath.Base(file), ".jsonl"),
		"cwd":       p.Cwd,
		"title":     records[0].Prompts[0],
		"updatedAt": info.ModTime().Format(time.RFC3339),
	}}
	return reply(r, result)
}

func (a *agent) delete(r *jsonrpc.Request, p params) error {
	err := os.Remove(filepath.Join(os.Getenv("FAKEAGENT_STATE"), filepath.Base(p.SessionID)+".jsonl"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return reply(r, object{})
}

// retell gives its messages no ids, which the protocol allows.
func (s *session) retell(prompts []string) {
	for _, prompt := range prompts {
		s.update("user_message_chunk", object{"content": text(prompt)})
		s.update("agent_message_chunk", object{"content": text(Echo(prompt))})
	}
}
