package acp

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/fakeagent"
)

func failsWith(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q with %q", err, kind, words)
	}
}

func TestPlainTurnEmitsOnlyText(t *testing.T) {
	b := start(t, fake(t, ""))
	b.expect("[garbage]", "before after")
	b.expect("[chunks 5000]", fakeagent.Chunks(5000))
	before := len(b.Bodies())
	b.expect("hi", "echo: hi")
	equal(t, b.Bodies()[before:], []events.Body{events.Chunk{Kind: events.PartText, Text: "echo: hi"}})
}

func TestFailures(t *testing.T) {
	for prompt, words := range map[string]string{
		"[exit]": "exit status 3): fakeagent: exiting", "[line 9000]": "limit of 8192 bytes", "[broken]": "cannot be used",
		"[stop max_tokens]": "limit of tokens", "[stop cancelled]": "cancelled the turn itself", "[stop bogus]": "bogus",
	} {
		config := fake(t, "")
		config.MaxLine = 8192
		_, err := start(t, config).say(prompt).Wait()
		failsWith(t, err, events.ErrAgentFailed, words)
	}
	failsWith(t, startError(t, fake(t, "no-login")), events.ErrAgentLogin, "Run fake login.")
	failsWith(t, startError(t, fake(t, "auto-mode,stuck-mode")), events.ErrAgentFailed, `mode "default"`)
	_, err := start(t, fake(t, "late-login")).say("hi").Wait()
	failsWith(t, err, events.ErrAgentLogin, "Run fake login.")
	_, err = start(t, fake(t, "stuck-mode")).say("[mode auto]").Wait()
	failsWith(t, err, events.ErrAgentFailed, `mode "default"`)
	b := start(t, fake(t, "plain"))
	_, err = b.Begin(b.agent, agents.Turn{Kind: events.KindCompress}).Wait()
	failsWith(t, err, events.ErrUnsupported, "compress")
}

func TestStopOfDeafAgent(t *testing.T) {
	t.Parallel()
	r := start(t, fake(t, "")).say("[deaf]")
	r.Await("text", func(turn events.Turn) bool { return turn.Reply() != "" })
	r.Stop()
	if _, err := r.Wait(); err == nil {
		t.Error("the turn completed")
	}
}

func TestGates(t *testing.T) {
	b := start(t, fake(t, "cancel-on-reject"))
	r := b.say("[ask2]")
	first, second := b.NextGate(), b.NextGate()
	equal(t, first.Tool.Command, "first")
	second.Allow()
	first.Deny("")
	turn, err := r.Wait()
	failsWith(t, err, events.ErrDenied, "")
	equal(t, turn.Reply(), "first denied, second allowed")
	equal(t, turn.Parts[0].Tool.Status, events.ToolFailed)

	r = b.say("[ask] rm x")
	b.NextGate().Deny("use trash")
	equal(t, r.Complete().Reply(), "denied\n\necho: Permission for \"rm x\" was denied, with this reason: use trash")
	b.expect("[withdraw]", "withdrawn")

	b = start(t, fake(t, ""))
	r = b.say("[ask2]")
	b.NextGate().Deny("never to be heard")
	b.NextGate()
	r.Stop()
	_, _ = r.Wait()
	for _, e := range journal(t, b.config) {
		equal(t, e.Text, "[ask2]")
	}

	b = start(t, fake(t, "always-only"))
	b.AllowAll()
	b.expect("[ask] x", "denied")
}

func TestQuestions(t *testing.T) {
	b := start(t, fake(t, ""))
	for want, responses := range map[string][]events.Response{
		`{"colour":"red","count":3,"name":"Kim","sure":true,"toppings":["cheese","ham"]}`: {
			{Choices: []string{"red"}}, {Choices: []string{"cheese", "ham"}}, {Text: " 3"}, {Choices: []string{"true"}}, {Text: "Kim"},
		},
		`{"colour_custom":"teal"}`: {{Text: "teal"}, {}, {}, {}, {}},
		"skipped":                  {{}, {}, {Text: "12"}, {}, {}},
	} {
		r := b.say("[question]")
		gate := b.NextGate()
		equal(t, len(gate.Questions), 5)
		gate.Settle(events.Answer{Verdict: events.Respond, Responses: responses})
		equal(t, r.Complete().Reply(), want)
	}
}

func TestOptionsAndMode(t *testing.T) {
	for _, quirks := range []string{"auto-mode", "auto-mode,legacy"} {
		b := start(t, fake(t, quirks))
		with := func(options map[string]string) *agenttest.Running {
			return b.Begin(b.agent, agents.Turn{Prompt: events.Prompt{Text: "[options]"}, Options: options})
		}
		equal(t, with(map[string]string{"model": "large", "mode": "auto"}).Complete().Reply(), "model=large effort=low mode=default")
		described := agenttest.Emitted[events.AgentDescribed](b.Host)
		equal(t, described[len(described)-1].Options[0].Current, "large")
		_, err := with(map[string]string{"model": "huge"}).Wait()
		failsWith(t, err, events.ErrUnsupported, "huge")
		b.expect("[mode auto]", "model=large effort=low mode=default")
		equal(t, len(agenttest.Emitted[events.AgentDescribed](b.Host)), len(described))
	}
}

func TestUsageIsInIncrements(t *testing.T) {
	for _, quirks := range []string{"", "turn-usage"} {
		b := start(t, fake(t, quirks))
		for i, prompt := range []string{"[usage 1000]", "[usage 1000]", "[usage 1000]"} {
			if i == 2 {
				b.restart()
			}
			usage := b.say(prompt).Complete().Usage
			equal(t, [2]float64{float64(usage.Tokens()), usage.Cost}, [2]float64{1000, 1})
		}
	}
}

func TestPrimesWhenResumeCannotWork(t *testing.T) {
	b := start(t, fake(t, "resume-crash"))
	b.expect("one", "echo: one")
	b.restart()
	b.expect("/compact", "compacted")
	b.expect("[recall]", "recall:\n/compact\none\n/compact")
	attached := agenttest.Emitted[events.AgentAttached](b.Host)
	equal(t, attached[len(attached)-1].Primed, true)
}

func TestGeminiIsNotLoadedInItsFirstMinute(t *testing.T) {
	config := fake(t, "load-only")
	config.Program.Env["FAKEAGENT_NAME"] = "gemini-cli"
	b := start(t, config)
	// Once more if the minute turned meanwhile.
	for made := int64(-1); made != thisMinute(); {
		b.SetHistory()
		made = thisMinute()
		b.agent = b.Start(New(config), b.launch)
		b.expect("one", "echo: one")
		b.restart()
		b.expect("[recall]", "recall:\none")
		entries := journal(t, config)
		if !entries[len(entries)-1].Primed && made == thisMinute() {
			t.Fatal("the session was loaded")
		}
		b.launch.Handle = ""
	}
}

func TestLongLine(t *testing.T) {
	t.Parallel()
	equal(t, len(start(t, fake(t, "")).say("[line 20971520]").Complete().Reply()), 20<<20)
}

var servers = []events.MCPServer{
	{Name: "local", Transport: "stdio", Command: []string{"tool"}, Env: map[string]string{"K": "secret-one"}},
	{Name: "web", Transport: "http", URL: "http://127.0.0.1/mcp", Headers: map[string]string{"Authorization": "Bearer secret-two"}},
	{Name: "old", Transport: "sse", URL: "http://127.0.0.1/secret-three"},
}

func TestMCP(t *testing.T) {
	for quirks, given := range map[string]int{"": 2, "plain": 1, "mcp-refused": 0} {
		b := startWith(t, fake(t, quirks), agents.Launch{MCP: servers})
		equal(t, strings.Count(b.say("[mcp]").Complete().Reply(), "secret-"), given)
		equal(t, agenttest.AwaitBody[events.Notice](b.Host).Code, "mcp_skipped")
		for _, notice := range agenttest.Emitted[events.Notice](b.Host) {
			equal(t, strings.Contains(notice.Text, "secret-"), false)
		}
	}
}

func (b *bench) attach() string {
	files := []events.Attachment{b.Attach("a.png", "image/png", []byte(png)), b.Attach("b.txt", "text/plain", []byte("words"))}
	return b.Begin(b.agent, agents.Turn{Prompt: events.Prompt{Text: "[blocks]", Attachments: files}}).Complete().Reply()
}

func TestRichTurn(t *testing.T) {
	b := start(t, fake(t, ""))
	turn := b.say("[rich]").Complete()
	var kinds []events.PartKind
	for _, p := range turn.Parts {
		kinds = append(kinds, p.Kind)
	}
	equal(t, kinds, []events.PartKind{events.PartThought, events.PartTool, events.PartImage, events.PartText})
	equal(t, len(turn.Plan), 2)
	equal(t, turn.Parts[1].Tool.Diffs[0].New, "goodbye\n")
}

func TestToolInput(t *testing.T) {
	for _, c := range []struct{ kind, input, command, paths string }{
		{"execute", `{"command":["/bin/bash","-lc","a; b"],"cwd":"/w"}`, "a; b", ""},
		{"execute", `{"command":["git","a b'"]}`, `git 'a b'\'''`, ""},
		{"move", `{"source":"a","destination":"b"}`, "", "b a"},
		{"edit", `{"patch":"*** Begin Patch\n*** Update File: a\n*** Move to: b\n","files":[{"filePath":"c"}]}`, "", "c a b"},
	} {
		var call toolCall
		call.merge(toolUpdate{Kind: c.kind, RawInput: []byte(c.input)})
		equal(t, [2]string{call.Command, strings.Join(call.Paths, " ")}, [2]string{c.command, c.paths})
	}
}

func TestPresets(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	t.Setenv("ANTHROPIC_API_KEY", "own")
	t.Setenv("BELAY_TOKEN", "other")
	claude, _ := LookupPreset("claude")
	env := claude.Config().Program.Env
	equal(t, env["ANTHROPIC_API_KEY"]+env["BELAY_TOKEN"]+claude.Advice(), "own")
	for _, name := range []string{"claude", "claude-agent-acp"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
		equal(t, strings.HasSuffix(claude.Advice(), "npm install -g @agentclientprotocol/claude-agent-acp"), name == "claude")
	}
}
