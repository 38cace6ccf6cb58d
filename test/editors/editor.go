// Package editors tests the ACP edge as editors use it. Its [Editor] is a strict
// fake: each line from the edge must pass [Wire], or the test fails.
//
// The tests with the interop tag run acpx 0.19.1 and @agentclientprotocol/sdk
// from the npm prefix in BELAY_TEST_EDITORS, against real codex-acp; see
// package realagents.
package editors

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/test/rig/harness"
)

// Object is a JSON object.
type Object = map[string]any

// Frame is a message from the edge. N counts them from 0.
type Frame struct {
	gjson.Result
	N int
}

// Str is the text at a gjson path.
func (f Frame) Str(path string) string { return f.Get(path).String() }

// Kind is the kind of a session/update, or else the method.
func (f Frame) Kind() string {
	if kind := f.Str("params.update.sessionUpdate"); kind != "" {
		return kind
	}
	return f.Str("method")
}

// ErrGone says that the edge's output has ended.
var ErrGone = errors.New("the edge has exited")

// Editor is one connection to the edge. It is safe for concurrent use.
type Editor struct {
	out  io.WriteCloser
	wire *Wire

	mu      sync.Mutex
	lastID  int
	frames  []Frame
	gone    bool
	changed chan struct{}
}

// Connect speaks to an edge over its two pipes.
func Connect(t testing.TB, in io.ReadCloser, out io.WriteCloser) *Editor {
	e, done := &Editor{out: out, wire: NewWire(), changed: make(chan struct{})}, make(chan struct{})
	go func() {
		defer close(done)
		for r := bufio.NewReader(in); ; {
			line, err := r.ReadBytes('\n')
			if err == nil {
				if err := e.wire.FromEdge(line); err != nil {
					t.Errorf("the edge sent %.2000s%v", line, err)
				}
			}
			e.mu.Lock()
			if e.gone = err != nil; !e.gone {
				e.frames = append(e.frames, Frame{gjson.ParseBytes(line), len(e.frames)})
			}
			close(e.changed)
			e.changed = make(chan struct{})
			e.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	t.Cleanup(func() { out.Close(); in.Close(); <-done })
	return e
}

// Spawn starts the edge as an editor does.
func Spawn(t testing.TB, cmd *exec.Cmd) (*Editor, *harness.Process) {
	t.Helper()
	stdin, out, err := os.Pipe()
	harness.Must(t, err)
	defer stdin.Close()
	in, stdout, err := os.Pipe()
	harness.Must(t, err)
	defer stdout.Close()
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return Connect(t, in, out), harness.Start(t, cmd)
}

// Quit closes the edge's input.
func (e *Editor) Quit() { e.out.Close() }

// Write sends a line as it is. If the edge has gone, [Editor.Await] says so.
func (e *Editor) Write(line string) {
	e.wire.FromEditor([]byte(line))
	_, _ = io.WriteString(e.out, line+"\n")
}

func (e *Editor) send(m Object) {
	m["jsonrpc"] = "2.0"
	line, err := json.Marshal(m)
	if err != nil {
		panic(err)
	}
	e.Write(string(line))
}

// Request sends a request, and returns the JSON of its id.
func (e *Editor) Request(method string, params Object) string {
	e.mu.Lock()
	e.lastID++
	id := e.lastID
	e.mu.Unlock()
	e.send(Object{"id": id, "method": method, "params": params})
	return strconv.Itoa(id)
}

// Notify sends a notification.
func (e *Editor) Notify(method string, params Object) {
	e.send(Object{"method": method, "params": params})
}

// Reply answers a request of the edge's.
func (e *Editor) Reply(to Frame, result Object) {
	e.send(Object{"id": json.RawMessage(to.Get("id").Raw), "result": result})
}

// Pick answers a permission request.
func (e *Editor) Pick(card Frame, option string) {
	e.Reply(card, Object{"outcome": Object{"outcome": "selected", "optionId": option}})
}

// Frames returns all that the edge has sent.
func (e *Editor) Frames() []Frame {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.frames
}

// Await returns the first frame that matches, from the one numbered from.
func (e *Editor) Await(ctx context.Context, from int, match func(Frame) bool) (Frame, error) {
	for {
		e.mu.Lock()
		frames, gone, changed := e.frames, e.gone, e.changed
		e.mu.Unlock()
		for ; from < len(frames); from++ {
			if match(frames[from]) {
				return frames[from], nil
			}
		}
		if gone {
			return Frame{}, ErrGone
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return Frame{}, ctx.Err()
		}
	}
}

// Answers matches the response to a request.
func Answers(id string) func(Frame) bool {
	return func(f Frame) bool { return f.Get("id").Raw == id && !f.Get("method").Exists() }
}

// Text joins the chunks of one kind, without Belay's own remarks.
func Text(frames []Frame, kind string) string {
	var text strings.Builder
	for _, f := range frames {
		if f.Kind() == kind && !f.Get("params.update._meta.belay.remark").Bool() {
			text.WriteString(f.Str("params.update.content.text"))
		}
	}
	return text.String()
}

// Prompt is the parameters of a text prompt. inputID may be empty.
func Prompt(session, inputID, text string) Object {
	return Object{"sessionId": session, "prompt": []Object{{"type": "text", "text": text}}, "_meta": Object{"belay": Object{"inputId": inputID}}}
}
