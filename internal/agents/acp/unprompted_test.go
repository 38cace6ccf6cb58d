package acp

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/agenttest"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

func (b *bench) touch(name string) {
	b.t.Helper()
	if err := os.WriteFile(filepath.Join(b.launch.Workspace, name), nil, 0o600); err != nil {
		b.t.Fatal(err)
	}
}

func TestWorkWithNoPromptGetsATurn(t *testing.T) {
	t.Parallel()
	// One that says when it is idle needs no quiet, and one that does not needs no more.
	for quirks, quiet := range map[string]time.Duration{"status": time.Hour, "": 200 * time.Millisecond} {
		config := fake(t, quirks)
		config.quietAfter = quiet
		b := start(t, config)
		b.expect("[later 0] [ask] make", "started")
		r := b.Follow(b.agent)
		gate := b.NextGate()
		equal(t, gate.Tool.Command, "make")
		gate.Deny("not now")
		equal(t, r.Complete().Reply(), "denied\n\n"+fakeagent.Echo(`Permission for "make" was denied, with this reason: not now`))
		equal(t, gate.Delivery(), events.Delivered)
		b.expect("next", "echo: next")
	}
}

func TestAnAgentThatNeverRestsMakesWayForAPrompt(t *testing.T) {
	t.Parallel()
	b := start(t, fake(t, ""))
	b.expect("[later 0] [slow 100000 10]", "started")
	r := b.Follow(b.agent)
	r.Yield()
	first := r.Complete().Reply()

	r = b.Follow(b.agent)
	r.Await("more text", func(turn events.Turn) bool { return turn.Reply() != "" })
	r.Stop()
	second, _ := r.Wait()
	if both := first + second.Reply(); first == "" || !strings.HasPrefix(fakeagent.Chunks(100000), both) {
		t.Errorf("the two turns have %q and %q", first, second.Reply())
	}
}

func TestACallThatIsLeftRunningIsATask(t *testing.T) {
	t.Parallel()
	b := start(t, fake(t, "status"))
	turn := b.say("[job done] after").Complete()
	equal(t, []any{turn.Parts[0].Tool.Status, turn.Parts[0].Tool.Background}, []any{events.ToolCompleted, true})
	equal(t, agenttest.AwaitBody[events.BackgroundChanged](b.Host).Tasks[0].Title, "wait for done")

	if _, err := b.say("[fail] overloaded").Wait(); !errors.Is(err, agents.ErrIntact) {
		t.Errorf("a failure would cost the task: %v", err)
	}
	b.touch("done")
	equal(t, b.Follow(b.agent).Complete().Reply(), "echo: after")
	equal(t, agenttest.AwaitBody[events.Notice](b.Host).Text, "In the background, wait for done has ended.\nfound done")
	equal(t, agenttest.Emitted[events.BackgroundChanged](b.Host)[1], events.BackgroundChanged{})
}

func TestTasksThatDieWithTheAgentAreReported(t *testing.T) {
	t.Parallel()
	config := fake(t, "")
	b := start(t, config)
	b.expect("[job never]", "started")
	if err := must(os.FindProcess(journal(t, config)[0].PID)).Kill(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the report", func() bool { return len(agenttest.Emitted[events.BackgroundChanged](b.Host)) == 2 })
	equal(t, agenttest.Emitted[events.BackgroundChanged](b.Host)[1].Stopped, "the agent's process had ended")
}

func TestTextJustAfterTheEndIsInTheTurn(t *testing.T) {
	t.Parallel()
	config := fake(t, "")
	config.EndWait = time.Second
	start(t, config).expect("[later 50] the rest", "startedecho: the rest")
}

func TestClaudesOwnAccountOfItsWork(t *testing.T) {
	t.Parallel()
	b := start(t, fake(t, ""))
	b.expect("hello", "echo: hello")
	a := b.agent.(*agent)
	tell := func(message string) { a.claudeMessage([]byte(`{"message":` + message + `}`)) }
	tell(`{"subtype":"background_tasks_changed","tasks":[{"task_id":"a","description":"Build"},{"task_id":"b","ambient":true}]}`)
	equal(t, agenttest.AwaitBody[events.BackgroundChanged](b.Host).Tasks, []events.Task{{ID: "a", Title: "Build"}})

	go func() {
		tell(`{"subtype":"session_state_changed","state":"running"}`)
		tell(`{"type":"result","is_error":true,"result":"Overloaded","usage":{"input_tokens":7}}`)
		tell(`{"subtype":"session_state_changed","state":"idle"}`)
	}()
	turn, _ := b.Follow(b.agent).Wait()
	equal(t, []any{turn.Outcome, turn.Reason, turn.Usage.Tokens()}, []any{events.Failed, "fake failed: Overloaded", int64(7)})
}
