package fakeagent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/jsonrpc"
)

// Echo is the reply to a prompt that names no script. For one of more than
// 1 KiB, it gives the length and SHA-256.
func Echo(prompt string) string {
	if len(prompt) > 1<<10 {
		return fmt.Sprintf("echo: %d bytes, sha256 %x", len(prompt), sha256.Sum256([]byte(prompt)))
	}
	return "echo: " + prompt
}

// Chunks is the whole reply to [chunks n] and [slow n ms].
func Chunks(n int) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(chunk(i))
	}
	return all.String()
}

func chunk(i int) string { return strconv.Itoa(i+1) + " " }

type turn struct {
	*session
	ctx    context.Context // ends with session/cancel
	blocks []object
	text   string   // the last text block
	args   []string // the words in the tag, after the script's name
	rest   string   // what follows the tag
	used   int      // tokens
	result object
	after  func() // runs once the response is sent
}

func (s *session) prompt(r *jsonrpc.Request, blocks []object) error {
	if s.has("late-login") {
		return errLogin
	}
	if len(blocks) == 0 {
		return invalid("the prompt is empty")
	}
	t := &turn{session: s, blocks: blocks, result: object{"stopReason": "end_turn"}, after: func() {}}
	var earlier string
	for _, b := range blocks {
		switch kind := b["type"]; {
		case kind == "text":
			earlier += t.text
			t.text, _ = b["text"].(string)
		case kind == "resource_link", (kind == "image" || kind == "resource") && !s.has("plain"):
		default:
			return invalid("content of type %v was not offered", kind)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "a prompt is already running")
	}
	t.ctx, s.stop = context.WithCancel(context.Background())
	go t.run(r, earlier)
	return nil
}

func (t *turn) run(r *jsonrpc.Request, earlier string) {
	t.working.Lock()
	t.journal(Entry{Kind: Prompt, Primed: strings.Contains(earlier, "<history>")})
	var prompts []string
	for _, said := range strings.Split(earlier, "<user>\n")[1:] {
		said, _, _ = strings.Cut(said, "\n</user>")
		prompts = append(prompts, brief(said))
	}
	t.keep(record{Prompts: append(prompts, brief(t.text))})

	t.status("active")
	err := t.script()(t)
	t.status("idle")
	t.working.Unlock()
	if t.ctx.Err() != nil {
		t.result["stopReason"], err = "cancelled", nil
	}
	t.mu.Lock()
	t.stop()
	t.stop = nil
	t.mu.Unlock()
	if err != nil {
		_ = r.Fail(context.Background(), err) // There is nobody else to tell.
	} else if reply(r, t.result) == nil {
		t.after()
	}
}

func brief(prompt string) string {
	return strings.Clone(strings.ReplaceAll(strings.ToValidUTF8(prompt[:min(len(prompt), 200)], ""), "\n", " "))
}

func (t *turn) journal(e Entry) {
	e.PID, e.Cwd, e.Session, e.Text = os.Getpid(), t.cwd, t.id, t.text
	appendLine(os.Getenv("FAKEAGENT_JOURNAL"), e)
}

func (t *turn) script() func(*turn) error {
	line := strings.TrimRight(t.text, "\r\n")
	line = line[strings.LastIndexByte(line, '\n')+1:]
	if tag, rest, closed := strings.Cut(line, "]"); closed && strings.HasPrefix(tag, "[") {
		if words := strings.Fields(tag[1:]); len(words) > 0 && scripts[words[0]] != nil {
			t.args, t.rest = words[1:], strings.TrimSpace(rest)
			return scripts[words[0]]
		}
	}
	if strings.HasPrefix(t.text+" ", "/compact ") && len(t.blocks) == 1 && !t.has("plain") {
		return func(t *turn) error { return t.say("compacted") }
	}
	return func(t *turn) error { return t.say(Echo(t.text)) }
}

// say returns nil, so that a script can end with it.
func (t *turn) say(words string) error {
	t.update("agent_message_chunk", object{"content": text(words)})
	return nil
}

func (t *turn) arg(i int) string {
	if i >= len(t.args) {
		die("%q needs at least %d arguments", t.text, i+1)
	}
	return t.args[i]
}

func (t *turn) number(i int) int {
	n, err := strconv.Atoi(t.arg(i))
	if err != nil || n < 0 {
		die("argument %d of %q is not a count", i+1, t.text)
	}
	return n
}

func (t *turn) waitForCancel() error {
	<-t.ctx.Done()
	return nil
}
