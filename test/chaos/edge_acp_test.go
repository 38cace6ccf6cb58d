package chaos

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/editors"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// Each lane is an editor with its own `belay acp` and session. When its process
// is killed it starts another, resumes, and sends its prompt again under the
// same input id. Otherwise it sends a prompt again only after an error.
func init() { Join(Edge{Name: "acp", Gates: true, Start: startACP}) }

type acpLane struct {
	*Run
	program, config, session string
	host                     *testbed.Host

	editor *editors.Editor
	read   int // how many of its frames have been dealt with
	// chunks are those frames' text, by "GENERATION." or the whole of another message id.
	chunks  map[string][]editors.Frame
	process atomic.Pointer[harness.Process]
}

func startACP(r *Run) Sender {
	lanes := make([]*acpLane, 2*r.plan.lanes)
	config, host := r.EdgeProcess("acp", "")
	for i := range lanes {
		lanes[i] = &acpLane{Run: r, program: harness.Program(r.T, "./cmd/belay"), config: config.Path, host: host}
	}
	var next atomic.Int64
	r.Offer("kill an ACP edge", func() {
		if p := lanes[int(next.Add(1))%len(lanes)].process.Load(); p != nil {
			p.Kill()
		}
	})
	return func(ctx context.Context, in Input) error {
		l := lanes[in.Lane]
		err := Retry(ctx, func() error { return l.prompt(ctx, in) })
		if err == nil && in.Repeat {
			err = Retry(ctx, func() error { return l.prompt(ctx, in) })
		}
		return err
	}
}

func (l *acpLane) open(ctx context.Context) error {
	cmd := exec.Command(l.program, "acp", "--config", l.config)
	cmd.Env = l.Cluster.Env
	var editor *editors.Editor
	var process *harness.Process
	l.host.Do(func() { editor, process = editors.Spawn(l.T, cmd) })
	l.process.Store(process)
	method := "session/resume"
	if l.session == "" {
		method = "session/new"
	}
	editor.Request("initialize", editors.Object{"protocolVersion": 1})
	id := editor.Request(method, editors.Object{"sessionId": l.session, "cwd": l.Cluster.Workspace, "mcpServers": []any{}})
	f, err := editor.Await(ctx, 0, editors.Answers(id))
	if err != nil || f.Get("error").Exists() {
		process.Kill()
		return errors.Join(err, errors.New(f.Str("error.message")))
	}
	l.editor, l.read, l.session = editor, 0, f.Str("result._meta.belay.sessionId")
	l.chunks = map[string][]editors.Frame{}
	return nil
}

func (l *acpLane) prompt(ctx context.Context, in Input) error {
	if l.editor == nil {
		if err := l.open(ctx); err != nil {
			return err
		}
	}
	answers := editors.Answers(l.editor.Request("session/prompt", editors.Prompt(l.session, in.Tag, in.Text)))
	for {
		f, err := l.editor.Await(ctx, l.read, func(editors.Frame) bool { return true })
		if err != nil {
			l.editor = nil
			return err
		}
		switch l.read++; {
		case answers(f):
			return l.report(in, f)
		case f.Kind() == "agent_message_chunk":
			key := strings.SplitAfter(f.Str("params.update.messageId"), ".")[0]
			l.chunks[key] = append(l.chunks[key], f)
		case f.Kind() == "session/request_permission":
			tag := strings.Trim(f.Str("params.toolCall.content.0.content.text"), "`\n")
			l.Answering(Input{Tag: tag}, events.Operator, events.Allow)
			l.editor.Pick(f, "allow_once")
		case f.Kind() == "tool_call_update" && strings.Contains(f.Raw, "Allowed by "+events.Operator) && strings.Contains(f.Raw, in.Tag):
			l.Verdict(in, events.Operator, events.Allow)
		}
	}
}

// report returns an error if the response is not the input's ending.
func (l *acpLane) report(in Input, response editors.Frame) error {
	about := response.Get("result._meta.belay")
	if !about.Exists() {
		about = response.Get("error.data")
	}
	outcome := events.Outcome(about.Get("outcome").String())
	if about.Get("queued").Bool() {
		l.Accepted(in)
	}
	if outcome == "" && about.Get("lostInputId").String() != in.Tag {
		return fmt.Errorf("the prompt was refused: %s", response.Str("error.message"))
	}
	// All that this connection was ever shown of the turn must be the reply, once.
	turn, saved := about.Get("generation").String()+".", "reply "+events.AdmissionID(l.session, in.Tag)
	frames := slices.Concat(l.chunks[turn], l.chunks[saved])
	slices.SortFunc(frames, func(a, b editors.Frame) int { return a.N - b.N })
	text := editors.Text(frames, "agent_message_chunk")
	l.Accepted(in)
	l.Shown(in, text, outcome != "")
	if outcome != "" {
		l.Told(in, events.Receipt{
			Session: l.session, Admission: about.Get("admissionId").String(), Status: events.Terminal, Outcome: outcome, Reply: strings.TrimPrefix(text, "\n\n"),
		})
	}
	return nil
}
