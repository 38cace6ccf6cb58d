//go:build interop

package realagents_test

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/acp"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
)

// session is one conversation, since a real agent takes seconds to start.
type session struct {
	*testing.T
	preset    acp.Preset
	model     *mockmodel.Server
	host      *agenttest.Host
	workspace string
	agent     agents.Agent
}

// withEach runs a test with each agent that can be the default.
func withEach(t *testing.T, test func(*session)) {
	for _, preset := range acp.Presets() {
		if !preset.OnRequest {
			with(t, preset.Name, test)
		}
	}
}

// with runs a test with an agent, which is set up and not yet started.
func with(t *testing.T, name string, test func(*session)) {
	t.Run(name, func(t *testing.T) {
		if !realagents.Isolate(t) {
			return
		}
		preset, _ := acp.LookupPreset(name)
		s := &session{T: t, preset: preset, workspace: t.TempDir()}
		s.model = mockmodel.New(mockmodel.Options{Workspace: s.workspace})
		server := httptest.NewServer(s.model)
		t.Cleanup(server.Close)
		env := realagents.Setup(t, name, server.URL).Env
		os.Clearenv() // This process runs no other test.
		for name, value := range env {
			t.Setenv(name, value)
		}
		s.host = agenttest.NewHost(t)
		test(s)
	})
}

func TestDriver(t *testing.T) {
	withEach(t, func(s *session) {
		s.start("")
		// Priming comes before compression, whose summary would stand in for the turns.
		for _, step := range []func(){s.text, s.denied, s.allowed, s.edit, s.question, s.stop, s.resume, s.options, s.prime, s.compress, s.login} {
			step()
		}
	})
}

func (s *session) start(handle string) {
	if s.agent != nil {
		harness.Must(s, s.agent.Close())
	}
	s.agent = s.host.Start(acp.New(s.preset.Config()), agents.Launch{Workspace: s.workspace, Handle: handle})
}

func (s *session) say(text string) *agenttest.Running { return s.host.Prompt(s.agent, text) }

func (s *session) file(name string) (string, bool) {
	data, err := os.ReadFile(filepath.Join(s.workspace, name))
	return string(data), err == nil
}

func (s *session) text() {
	turn := s.say("Say hello [mock:default]").Complete()
	if turn.Reply() != "Hello from the mock." || turn.Usage.Tokens() != mockmodel.InputTokens+mockmodel.OutputTokens {
		s.Errorf("text: the reply is %q, with usage %+v", turn.Reply(), turn.Usage)
	}
	s.Logf("text: usage %+v, thought %t", turn.Usage, slices.ContainsFunc(turn.Parts, func(p events.Part) bool { return p.Kind == events.PartThought }))
}

func (s *session) shell() (*agenttest.Running, *agenttest.Gate) {
	const command = `touch made.txt && echo "shell"-'ok'`
	r := s.say("Run it [mock:shell " + command + "]")
	gate := s.host.NextGate()
	if _, made := s.file("made.txt"); made || gate.Tool.Command != command || gate.Tool.Kind != "execute" {
		s.Errorf("shell: the gate is for %+v, and the file exists: %t", gate.Tool, made)
	}
	return r, gate
}

func (s *session) denied() {
	const reason = "not before the audit [mock:default]"
	r, gate := s.shell()
	gate.Deny(reason)
	turn := r.Complete()
	if _, made := s.file("made.txt"); made || !strings.Contains(s.model.Heard(), reason) || gate.Delivery() != events.Delivered {
		s.Errorf("denied: the file exists (%t) or the reason was lost; the reply is %q", made, turn.Reply())
	}
	r, gate = s.shell()
	gate.Deny("")
	turn, err := r.Wait()
	if _, made := s.file("made.txt"); made || err != nil && !errors.Is(err, events.ErrDenied) {
		s.Fatalf("denied with no reason: %v, and the file exists: %t", err, made)
	}
	s.Logf("denied with no reason: %s, %q", turn.Outcome, turn.Reply())
}

func (s *session) allowed() {
	r, gate := s.shell()
	gate.Allow()
	turn := r.Complete()
	shown := slices.ContainsFunc(turn.Parts, func(p events.Part) bool {
		return p.Tool != nil && p.Tool.Status == events.ToolCompleted && strings.Contains(p.Text+p.Tool.Output, "shell-ok")
	})
	if _, made := s.file("made.txt"); !made || !strings.HasSuffix(turn.Reply(), "Command finished.") {
		s.Errorf("allowed: the reply is %q, and the file exists: %t", turn.Reply(), made)
	}
	s.Logf("allowed: tool %q, output shown %t, usage %+v", gate.Tool.Key(), shown, turn.Usage)
}

func (s *session) edit() {
	path := filepath.Join(s.workspace, "hello.txt")
	harness.Must(s, os.WriteFile(path, []byte("hello\n"), 0o600))
	r := s.say("Edit it [mock:edit]")
	gate := s.host.NextGate()
	if text, _ := s.file("hello.txt"); text != "hello\n" || gate.Tool.Kind != "edit" || !slices.Equal(gate.Tool.Paths, []string{path}) || len(gate.Tool.Diffs) != 1 {
		s.Errorf("edit: the gate is for %+v, and the file holds %q", gate.Tool, text)
	}
	gate.Allow()
	r.Complete()
	if text, _ := s.file("hello.txt"); text != "goodbye\n" {
		s.Errorf("edit: the file holds %q", text)
	}
	s.Logf("edit: tool %q", gate.Tool.Key())
}

// question is for Claude Code, the one agent whose model can ask in its usual mode.
func (s *session) question() {
	if s.preset.Name != "claude" {
		return
	}
	option := func(label string) any { return map[string]any{"label": label, "description": "The colour " + label} }
	s.model.Register("question", mockmodel.Steps(mockmodel.Reply{Calls: []mockmodel.Call{{Name: "AskUserQuestion", Args: map[string]any{
		"questions": []any{map[string]any{"question": "Which colour?", "header": "Colour", "multiSelect": false, "options": []any{option("red"), option("blue")}}},
	}}}}, mockmodel.Say("Noted.")))
	r := s.say("Ask me [mock:question]")
	gate := s.host.NextGate()
	if len(gate.Questions) != 1 || len(gate.Questions[0].Choices) != 2 || !gate.Questions[0].WriteIn {
		s.Fatalf("question: the gate is %+v", gate.Request)
	}
	gate.Settle(events.Answer{Verdict: events.Respond, Responses: []events.Response{{Text: "chartreuse"}}})
	if r.Complete(); !strings.Contains(s.model.Heard(), "chartreuse") {
		s.Error("question: the answer never reached the model")
	}
}

func (s *session) stop() {
	// The lock is free once the command is dead, whatever process id it has in a sandbox.
	r := s.say("Sleep [mock:shell flock lock sh -c 'touch started.txt; sleep 300']")
	s.host.NextGate().Allow()
	harness.Eventually(s, "the command to start", func() bool { _, started := s.file("started.txt"); return started })
	r.Stop()
	if _, err := r.Wait(); err == nil {
		s.Error("stop: Run returned nil, so the agent would not be closed")
	}
	harness.Must(s, s.agent.Close())
	lock, err := os.Open(filepath.Join(s.workspace, "lock"))
	harness.Must(s, err)
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		s.Errorf("stop: the command is still running: %v", err)
	}
}

func (s *session) recall(when, handle string, primed bool) events.Turn {
	before := len(agenttest.Emitted[events.AgentAttached](s.host))
	s.start(handle)
	turn := s.say("What came before? [mock:recall]").Complete()
	if reply := turn.Reply(); !strings.HasPrefix(reply, "Model saw: default,shell,edit,") || strings.Contains(reply, "\n") || len(turn.Parts) > 3 {
		s.Errorf("%s: the reply is %q, in %d parts", when, reply, len(turn.Parts))
	}
	if attached := agenttest.Emitted[events.AgentAttached](s.host)[before]; attached.Primed != primed {
		s.Errorf("%s: %+v", when, attached)
	}
	s.Logf("%s: usage %+v", when, turn.Usage)
	return turn
}

func (s *session) resume() {
	for _, when := range []string{"resume", "second resume"} {
		// Gemini CLI can load a session once, and not in the minute that it was made.
		primed := s.preset.Name == "gemini" && when != "resume"
		if s.preset.Name == "gemini" && !primed {
			<-time.After(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)))
		}
		spent := 0.0
		for _, added := range agenttest.Emitted[events.UsageAdded](s.host) {
			spent += added.Usage.Cost
		}
		if cost := s.recall(when, s.host.Handle(), primed).Usage.Cost; cost > spent/2 {
			s.Errorf("%s: one request cost %g, after %g for all before it", when, cost, spent)
		}
	}
	harness.Must(s, os.Remove(filepath.Join(s.workspace, "made.txt")))
	s.allowed()
}

func (s *session) options() {
	described := agenttest.Emitted[events.AgentDescribed](s.host)
	options := described[len(described)-1].Options
	i := slices.IndexFunc(options, func(o events.Option) bool { return o.ID == "model" })
	if i < 0 {
		s.Fatalf("options: no model among %+v", options)
	}
	lastModel := func() string {
		requests := slices.DeleteFunc(s.model.Requests(), func(r mockmodel.Request) bool { return len(r.Tools) == 0 })
		return requests[len(requests)-1].Model
	}
	before, choices := lastModel(), options[i].Choices
	choice := choices[len(choices)-1].ID
	s.host.Begin(s.agent, agents.Turn{Prompt: events.Prompt{Text: "[mock:default]"}, Options: map[string]string{"model": choice}}).Complete()
	if lastModel() == before {
		s.Errorf("options: after choosing %s the model is still %s", choice, before)
	}
	s.Logf("options: %s became %s", before, lastModel())
}

func (s *session) compress() {
	before := len(s.model.Requests())
	turn, err := s.host.Begin(s.agent, agents.Turn{Kind: events.KindCompress}).Wait()
	if err != nil && !errors.Is(err, events.ErrUnsupported) || err == nil && len(s.model.Requests()) == before {
		s.Errorf("compress: %v, after %d requests", err, len(s.model.Requests())-before)
	}
	s.Logf("compress: %s %s %q", turn.Outcome, turn.Reason, turn.Reply())
}

func (s *session) prime() { s.recall("prime", "", true) }

func (s *session) login() {
	_, err := s.say("[mock:e401]").Wait()
	if !errors.Is(err, events.ErrAgentLogin) {
		s.Errorf("login: %v", err)
	}
	s.Logf("login: %v", err)
	s.Logf("titles: %v, notices: %.400v", agenttest.Emitted[events.TitleSuggested](s.host), slices.Compact(agenttest.Emitted[events.Notice](s.host)))
}
