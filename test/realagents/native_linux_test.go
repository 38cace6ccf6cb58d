//go:build interop

package realagents_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/realagents"
	"github.com/belay/belay/test/rig/harness"
)

// answerByName answers "[mock:say WORD]" with one word, which no terminal will break up.
func answerByName(r mockmodel.Request) mockmodel.Reply { return mockmodel.Say("ANSWER" + r.Arg) }

func say(word string) string { return "question " + word + " [mock:say " + word + "]" }

// lastAsked is the latest request for a word's answer that has the agent's tools, as one for a title has not.
func lastAsked(t *testing.T, model *mockmodel.Server, word string) mockmodel.Request {
	t.Helper()
	for _, r := range slices.Backward(model.Requests()) {
		if r.Script == "say" && r.Arg == word && len(r.Tools) > 0 {
			return r
		}
	}
	t.Fatalf("the model was never asked for %s", word)
	return mockmodel.Request{}
}

// wantSeen checks that the model had earlier turns as they were said, and not in a transcript.
func (s *stage) wantSeen(word string, earlier ...string) {
	s.Helper()
	r := lastAsked(s.T, s.model, word)
	for _, word := range earlier {
		if !strings.Contains(r.Text(), say(word)) || !said(r, "ANSWER"+word) {
			s.Fatalf("the model did not have the turn %s", word)
		}
	}
}

func (s *stage) variable(name string) string {
	i := slices.IndexFunc(s.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
	return strings.TrimPrefix(s.Env[i], name+"=")
}

// useTerminalBefore leaves what a first run of the agent's own program does: its questions are answered.
func (s *stage) useTerminalBefore() {
	s.Env = append(s.Env, "TERM=xterm-256color")
	s.model.Register("say", answerByName)
	name := ".claude.json"
	text := fmt.Sprintf(`{"hasCompletedOnboarding":true,"theme":"dark","customApiKeyResponses":{"approved":["dummy"]},`+
		`"projects":{%q:{"hasTrustDialogAccepted":true}}}`, s.Workspace)
	if s.agent == "codex" {
		name = ".codex/config.toml"
		text = fmt.Sprintf("\n[projects.%q]\ntrust_level = \"trusted\"\n", s.Workspace)
	}
	file, err := os.OpenFile(filepath.Join(s.variable("HOME"), name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	harness.Must(s, err)
	_, err = file.WriteString(text)
	harness.Must(s, err)
	harness.Must(s, file.Close())
}

// ownProgram is the agent's command-line program, which its adapter comes with.
func (s *stage) ownProgram(args ...string) *exec.Cmd {
	bin, _, _ := strings.Cut(s.variable("PATH"), ":")
	cmd := exec.Command(filepath.Join(bin, "claude-agent-acp"), append([]string{"--cli"}, args...)...)
	if s.agent == "codex" {
		cmd = exec.Command(filepath.Join(bin, "codex-acp"), append([]string{"cli"}, args...)...)
	}
	cmd.Env = s.Env
	cmd.Dir = s.Workspace
	return cmd
}

// terminal is a program on a pseudo-terminal.
type terminal struct {
	*harness.Process
	t        *testing.T
	keyboard *os.File
	screen   harness.Buffer
}

func (s *stage) onTerminal(cmd *exec.Cmd) *terminal {
	keyboard, tty, err := pty.Open()
	harness.Must(s, err)
	harness.Must(s, pty.Setsize(tty, &pty.Winsize{Rows: 50, Cols: 120}))
	cmd.Stdin = tty
	cmd.Stdout = tty
	cmd.Stderr = tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p := &terminal{Process: harness.Start(s.T, cmd), t: s.T, keyboard: keyboard}
	harness.Must(s, tty.Close())
	go p.display()
	s.Cleanup(func() {
		harness.Must(s, keyboard.Close())
		if s.Failed() {
			s.Logf("the screen: %q", p.screen.String())
		}
	})
	return p
}

// display answers a question about the cursor, as a terminal does.
func (p *terminal) display() {
	buffer := make([]byte, 64<<10)
	for {
		n, err := p.keyboard.Read(buffer)
		_, _ = p.screen.Write(buffer[:n])
		if bytes.Contains(buffer[:n], []byte("\x1b[6n")) {
			_, _ = p.keyboard.WriteString("\x1b[1;1R")
		}
		if err != nil {
			return
		}
	}
}

func (p *terminal) see(text string) {
	p.t.Helper()
	harness.Eventually(p.t, "the terminal to show "+text, func() bool { return strings.Contains(p.screen.String(), text) })
}

// leave presses Ctrl-D until the program has ended. Neither agent takes that for a stop.
func (p *terminal) leave() int {
	p.t.Helper()
	var pressed time.Time
	harness.Eventually(p.t, "the program to end", func() bool {
		if time.Since(pressed) > 300*time.Millisecond {
			pressed = time.Now()
			_, _ = p.keyboard.WriteString("\x04") // it fails once the program has gone
		}
		return p.Exited()
	})
	return p.Wait()
}

// wantTurns compares each turn's reply, with a "!" before those that are ungated.
func (s *stage) wantTurns(session *client.Session, want ...string) {
	s.Helper()
	history, err := session.History(harness.Context(s), "", 100)
	harness.Must(s, err)
	var got []string
	for _, turn := range history.Turns {
		reply := turn.Reply()
		if turn.Ungated {
			reply = "!" + reply
		}
		got = append(got, reply)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the replies are %q; want %q\n%+v", got, want, history.Turns)
	}
}

func (s *stage) ownSessions() []events.AgentSession {
	s.Helper()
	var list events.AgentSessions
	harness.Must(s, json.Unmarshal([]byte(s.belay("import", "--agent", s.agent, "--json").Want(0).Stdout), &list))
	return list.Sessions
}

func TestASessionOfTheAgentsOwnIsImportedAndDeleted(t *testing.T) {
	onStage(t, "", func(s *stage) {
		s.useTerminalBefore()
		args := []string{say("one")}
		if s.agent == "codex" {
			args = []string{"--no-daemon", say("one")}
		}
		program := s.onTerminal(s.ownProgram(args...))
		program.see("ANSWERone")
		program.leave()

		list := s.ownSessions()
		if len(list) != 1 || list[0].Workspace != s.Workspace {
			s.Fatalf("the list is %+v", list)
		}
		id := list[0].ID
		s.belay("run", "-s", id, say("two")).Want(1, "import --agent "+s.agent+" "+id)
		s.belay("import", "--agent", s.agent, id, "--session", "s").Want(0, "Brought 1 turn ")
		s.belay("run", "-s", "s", say("two")).Want(0, "ANSWERtwo")
		s.wantSeen("two", "one")
		s.wantTurns(s.Session("s"), "!ANSWERone", "ANSWERtwo")

		// It is back in the mode that asks, whatever the terminal had.
		asking := s.Spawn("run", "-s", "s", "[mock:shell]")
		harness.Gates(s, s.Session("s"), 1)
		s.belay("approve", "s").Want(0)
		asking.Result().Want(0)

		if deleted := s.belay("delete", "s", "confirm").Want(0); strings.Contains(deleted.Stdout, "did not delete") {
			s.Error(deleted.Stdout)
		}
		if list := s.ownSessions(); len(list) != 0 {
			s.Errorf("the agent still has %+v", list)
		}
	})
}

func TestCodexListsItsSessionsWithOnlyAKey(t *testing.T) {
	onStageWith(t, []string{"codex"}, "", func(s *stage) {
		path := filepath.Join(s.variable("HOME"), ".codex", "config.toml")
		config, err := os.ReadFile(path)
		harness.Must(s, err)
		asOpenAI := strings.Replace(string(config), `env_key = "OPENAI_MOCK_KEY"`, "requires_openai_auth = true", 1)
		harness.Must(s, os.WriteFile(path, []byte(asOpenAI), 0o600))
		s.belay("import", "--agent", "codex").Want(1, "codex login")
		s.Env = append(s.Env, "OPENAI_API_KEY=sk-only-a-key")
		s.Reboot()
		s.belay("import", "--agent", "codex").Want(0, "No session")
	})
}

func TestASessionGoesToTheAgentsTerminalAndBack(t *testing.T) {
	onStage(t, "", func(s *stage) {
		s.useTerminalBefore()
		s.belay("run", "-s", "s", "--yes", "[mock:shell]").Want(0)
		s.belay("run", "-s", "s", say("one")).Want(0)
		program := s.onTerminal(s.Command("native", "s", "--", say("two")))
		program.see("ANSWERtwo")
		s.wantSeen("two", "one")
		queued := s.Spawn("run", "-s", "s", say("three"))
		queued.WaitFor("has the session in " + s.agent + "'s own program")
		if status := program.leave(); status != 0 {
			s.Fatalf("the exit status is %d", status)
		}
		program.see("with 1 turn from outside")
		queued.Result().Want(0, "ANSWERthree")
		s.wantSeen("three", "one", "two")
		s.wantTurns(s.Session("s"), "Running it.\n\nCommand finished.", "ANSWERone", "!ANSWERtwo", "ANSWERthree")
	})
}

func TestInstructionsAreASystemPrompt(t *testing.T) {
	onStage(t, "", func(s *stage) {
		s.model.Register("say", answerByName)
		for _, word := range []string{"one", "two"} {
			instructions := "Answer in the manner of " + word + "."
			_, err := s.Session("s").Instruct(harness.Context(s), instructions)
			harness.Must(s, err)
			s.belay("run", "-s", "s", say(word)).Want(0)
			var roles []string
			for _, m := range lastAsked(s.T, s.model, word).Messages {
				if strings.Contains(m.Text, instructions) {
					roles = append(roles, m.Role)
				}
			}
			if len(roles) != 1 || roles[0] != "system" && roles[0] != "developer" {
				s.Fatalf("the instructions for %s came as %q", word, roles)
			}
		}
		if text := lastAsked(s.T, s.model, "two").Text(); !strings.Contains(text, "ANSWERone") || strings.Contains(text, "manner of one") {
			s.Error("the model lacks the first turn, or still has its instructions")
		}

		// With the same instructions, the agent's own session goes on.
		s.Reboot()
		s.belay("run", "-s", "s", say("three")).Want(0)
		s.wantSeen("three", "two")
		if text := lastAsked(s.T, s.model, "three").Text(); strings.Count(text, "manner of two") != 1 {
			s.Error("after a restart, the model does not have the instructions just once")
		}
	})
}

func TestAConversationMovesFromClaudeCodeToCodex(t *testing.T) {
	if !realagents.Isolate(t) {
		return
	}
	model := mockmodel.New(mockmodel.Options{})
	model.Register("say", answerByName)
	server := httptest.NewServer(model)
	t.Cleanup(server.Close)
	both := realagents.Setup(t, "claude", server.URL)
	codex := realagents.Setup(t, "codex", server.URL)
	codex.Env["PATH"] += ":" + both.Env["PATH"]
	maps.Copy(both.Env, codex.Env)
	b := harness.New(t, "")
	b.Env = append(both.Environ(), "BELAY_DATA="+b.Data)
	b.Start()

	b.Run("run", "-s", "s", "--agent", "claude", "--yes", "[mock:shell echo tool-output]").Want(0)
	b.Run("run", "-s", "s", say("one")).Want(0)
	b.Run("agent", "s", "codex").Want(0)
	b.Run("run", "-s", "s", say("two")).Want(0, "ANSWERtwo")
	b.Run("agent", "s", "claude").Want(0)
	b.Run("run", "-s", "s", say("three")).Want(0, "ANSWERthree")
	for _, want := range []struct {
		word  string
		api   mockmodel.API
		texts []string
	}{
		{"one", mockmodel.Anthropic, nil},
		{"two", mockmodel.Responses, []string{say("one"), "ANSWERone", "output: tool-output"}},
		{"three", mockmodel.Anthropic, []string{say("one"), say("two"), "ANSWERtwo"}},
	} {
		r := lastAsked(t, model, want.word)
		lacks := slices.ContainsFunc(want.texts, func(text string) bool { return !strings.Contains(r.Text(), text) })
		if r.API != want.api || lacks {
			t.Errorf("%s was asked over %s, with or without %q", want.word, r.API, want.texts)
		}
	}
	b.Run("verify").Want(0)
}
