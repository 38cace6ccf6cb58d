package antigravity

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/fakeagy"
)

const (
	answerRPC = "HandleCascadeUserInteraction"
	cancelRPC = "CancelCascadeSteps"
	sendRPC   = "SendUserCascadeMessage"
	readRPC   = "GetCascadeTrajectorySteps"
)

func TestMain(m *testing.M) {
	if os.Getenv("FAKEAGY_STATE") != "" {
		fakeagy.Main()
		return
	}
	os.Exit(m.Run())
}

func quick(t *testing.T, c Config) *driver {
	t.Helper()
	d, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	d.(*driver).poll = 5 * time.Millisecond
	return d.(*driver)
}

// rig is an agent attached to a fake in this process.
type rig struct {
	*testing.T
	*agenttest.Host
	agy    *fakeagy.Server
	driver *driver
	agent  agents.Agent
}

func attach(t *testing.T, options fakeagy.Options) *rig {
	options.Token, options.Workspace = "secret", t.TempDir()
	r := &rig{T: t, Host: agenttest.NewHost(t), agy: fakeagy.Start(options)}
	t.Cleanup(r.agy.Close)
	r.driver = quick(t, Config{Address: r.agy.Address, Token: "secret"})
	r.agent = r.Start(r.driver, agents.Launch{})
	return r
}

// bothWays runs a test on the stream, and on polling alone.
func bothWays(t *testing.T, test func(*rig)) {
	t.Run("stream", func(t *testing.T) { test(attach(t, fakeagy.Options{})) })
	t.Run("poll", func(t *testing.T) {
		test(attach(t, fakeagy.Options{NoStream: true, NotRegistered: "Input NOT Registered"}))
	})
}

func (r *rig) prompt(text string) *agenttest.Running { return r.Prompt(r.agent, text) }

func (r *rig) want(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) calls(methods ...string) []string {
	return slices.DeleteFunc(r.agy.Calls(), func(m string) bool { return !slices.Contains(methods, m) })
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestConformance(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	agenttest.Run(t, agenttest.Subject{
		Driver: quick(t, Config{Program: agents.Program{
			// The wrapper stays as agy's parent, so the port is a descendant's.
			Command: []string{self}, Wrapper: []string{"sh", "-c", `"$@"; exit`, "sh"}, Env: map[string]string{"FAKEAGY_STATE": t.TempDir()},
		}}),
		Stream:  agenttest.Probe{Prompt: "say one 二 three", Want: "one 二 three"},
		Effect:  agenttest.Probe{Prompt: "run touch made", Want: "made"},
		Hang:    "hang",
		Fail:    agenttest.Probe{Prompt: "fail out of quota", Want: "out of quota"},
		Spawn:   agenttest.Probe{Prompt: "run echo $$ > pid; exec sleep 300", Want: "pid"},
		Recall:  agenttest.Probe{Prompt: "recall", Want: "one 二 three"},
		Resumes: true,
	})
}

func TestReportsThoughtsToolsAndUsage(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.AllowAll()
		turn := r.prompt("run echo out; exit 3").Complete()
		tool := turn.Parts[0].Tool
		r.want("tool", []any{tool.Name, tool.Kind, tool.Command, tool.Output, tool.Status}, "[run_command execute echo out; exit 3 out\n failed]")
		r.want("thought", turn.Parts[2].Text, "Thinking it over.")
		r.want("reply", turn.Reply(), "Done.")
		r.want("usage", turn.Usage, events.Usage{InputTokens: 200, OutputTokens: 20, CachedTokens: 10})
		r.want("title", agenttest.Emitted[events.TitleSuggested](r.Host), "[{A fake conversation}]")

		turn = r.prompt("view /w/a%20b.txt").Complete()
		tool = turn.Parts[0].Tool
		r.want("the next turn", []any{tool.Kind, tool.Paths, tool.Status, turn.Reply(), turn.Usage.InputTokens}, "[read [/w/a b.txt] completed Seen. 200]")
	})
}

func TestARewriteFollowsTheDraft(t *testing.T) {
	bothWays(t, func(r *rig) {
		running := r.prompt("rewrite")
		running.Await("the draft", func(turn events.Turn) bool { return turn.Reply() != "" })
		r.agy.Proceed()
		r.want("reply", running.Complete().Reply(), "A long first draft\n\nShort.")
	})
}

func TestATurnWithNoReplyEndsOnceIdleLasts(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	r.driver.quiet = 30 * time.Millisecond
	r.want("reply", r.prompt("silent").Complete().Reply(), "")
}

func TestChoosesModels(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	with := func(model string) *agenttest.Running {
		return r.Begin(r.agent, agents.Turn{Prompt: events.Prompt{Text: "say hi"}, Options: map[string]string{"model": model}})
	}
	for _, model := range []string{"", "fast one", ""} {
		with(model).Complete()
	}
	_, err := with("nonesuch").Wait()
	wantError(t, err, "it has fast, wise")
	_, models := r.agy.Heard()
	r.want("models", models, "[MODEL_PLACEHOLDER_M20 MODEL_PLACEHOLDER_M18 MODEL_PLACEHOLDER_M18]")
}

func TestAttachmentsAreFilesUntilClose(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	prompt := events.Prompt{Text: "say hi", Attachments: []events.Attachment{r.Attach("../a.png", "image/png", []byte("pixels"))}}
	r.Begin(r.agent, agents.Turn{Prompt: prompt}).Complete()
	heard, _ := r.agy.Heard()
	path := strings.TrimSuffix(strings.TrimPrefix(heard[0], `Attached file "../a.png": `), "\nsay hi")
	data, _ := os.ReadFile(path)
	r.want("the file", string(data), "pixels")
	r.want("Close", r.agent.Close(), nil)
	_, err := os.Stat(path)
	r.want("removed", os.IsNotExist(err), true)
}

func TestASendIsNeverRepeated(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	r.agy.Inject(sendRPC, fakeagy.Fault{DropReply: true}, fakeagy.Fault{DropRequest: true})
	r.want("reply", r.prompt("say once").Complete().Reply(), "once")
	r.driver.patience = 30 * time.Millisecond
	_, err := r.prompt("say never").Wait()
	wantError(t, err, "cannot reach agy")
	r.want("sends", len(r.calls(sendRPC)), 2)
}

func TestFailedStartsSayWhy(t *testing.T) {
	agy := fakeagy.Start(fakeagy.Options{Token: "right"})
	defer agy.Close()
	launch := agents.Launch{Workspace: t.TempDir(), Host: agenttest.NewHost(t)}
	for _, token := range []string{"", "wrong"} {
		if _, err := quick(t, Config{Address: agy.Address, Token: token}).Start(t.Context(), launch); !errors.Is(err, events.ErrAgentLogin) {
			t.Errorf("with the token %q: %v", token, err)
		}
	}
	program := agents.Program{Wrapper: []string{"sh", "-c", `echo "no terminal $1"; exit 3`}, Command: []string{"agy"}}
	_, err := quick(t, Config{Program: program}).Start(t.Context(), launch)
	wantError(t, err, "exit status 3; it said: no terminal --csrf_token=[token]")
	_, err = New(Config{Address: "agy.invalid:443"})
	wantError(t, err, "loopback")
}

func TestAnAgyThatGoesAwayFailsTheTurn(t *testing.T) {
	r := attach(t, fakeagy.Options{})
	r.prompt("say hi").Complete()
	r.driver.patience = 50 * time.Millisecond
	r.agy.Inject(readRPC, fakeagy.Fault{})
	r.agy.Inject(readRPC, slices.Repeat([]fakeagy.Fault{{DropRequest: true}}, 10_000)...)
	_, err := r.prompt("hang").Wait()
	wantError(t, err, "cannot reach agy")
}

func TestStaysWithItsConversationAfterClear(t *testing.T) {
	bothWays(t, func(r *rig) {
		running := r.prompt("run true")
		gate := r.NextGate()
		r.agy.Clear("run echo theirs")
		gate.Allow()
		r.want("reply", running.Complete().Reply(), "Done.")
		r.want("cards, commands, open gates", []any{len(r.Gates()), r.agy.Ran(), r.agy.Waiting()}, "[1 [true] 1]")
	})
}

func TestShowsPrompt(t *testing.T) {
	const menu = "\n> 1. Yes\n  2. Always\n  4. No\n"
	for screen, want := range map[string]bool{
		"Run?\n  make test" + menu:                          true,
		"│ make │\n│ test │" + menu:                         true,
		"Run?\n  rm -r x" + menu:                            false,
		"make tests" + menu:                                 false,
		"make test\n":                                       false,
		"make test" + menu + "esc to cancel":                false,
		"make test" + menu + "? for shortcuts":              false,
		"make test" + menu + strings.Repeat("output\n", 20): false,
	} {
		if showsPrompt(screen, "make test") != want {
			t.Errorf("want %t for %q", want, screen)
		}
	}
}
