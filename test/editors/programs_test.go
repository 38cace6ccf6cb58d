package editors

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func spawn(t *testing.T, cmd *exec.Cmd) (*user, *harness.Process) {
	t.Helper()
	e, p := Spawn(t, cmd)
	return (&user{Editor: e, t: t, cwd: cmd.Dir}).initialize(nil), p
}

func TestTwoEditorsAndTheCommandLine(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	one, _ := spawn(t, b.Command("acp"))
	s := one.create(b.Client())
	edge := b.Command("acp")
	edge.Path = harness.Program(t, "./cmd/edge")
	two, _ := spawn(t, edge)
	two.open("load", s.ID())

	id := one.send("[ask] make")
	card := one.see(0, cardKind, "make")
	two.Pick(two.see(0, cardKind, "make"), "allow_once")
	one.see(card.N, "$/cancel_request", `"requestId":`+card.Get("id").Raw)
	one.see(card.N, "tool_call_update", card.Str("params.toolCall.toolCallId"), "Allowed by admin (acp)")
	one.Pick(card, "deny") // too late
	one.ends(id, "end_turn")

	b.Run("run", "--session", s.ID(), "from the terminal").Want(0, "echo: from the terminal")
	id = two.send("[ask] clean")
	card = two.see(0, cardKind, "clean")
	b.Run("deny", s.ID()).Want(0)
	two.see(card.N, "tool_call_update", "Denied by admin (cli)", "failed")
	two.ends(id, "end_turn")
	one.see(0, agentText, "denied")

	const replies = "allowed" + "echo: from the terminal" + "denied"
	equal(t, Text(one.Frames(), agentText), replies)
	equal(t, Text(two.Frames(), agentText), replies)
	equal(t, Text(one.Frames(), userText), "admin (cli): from the terminal"+"admin (acp): [ask] clean")
	equal(t, Text(two.Frames(), userText), "admin (acp): [ask] make"+"admin (cli): from the terminal")
	rest := b.Run("replay", s.ID()).Want(0).Stdout
	for _, text := range []string{"[ask] make", "allowed", "from the terminal", "echo: from the terminal", "[ask] clean", "denied"} {
		has(t, rest, text)
		_, rest, _ = strings.Cut(rest, text)
	}
}

func TestBelayStartsLateAndCrashes(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	b.Run("acp", "--map", "here").Want(2, "LOCAL=REMOTE")
	b.Run("acp", "--mode", "yolo").Want(2, "accept_edits")
	u, p := spawn(t, b.Command("acp"))
	u.refused(u.Request("session/new", Object{"cwd": u.cwd, "mcpServers": []Object{}}), -32603, "`belay up`")

	b.Start()
	s := u.create(b.Client())
	id := u.send("[hang]")
	u.see(0, agentText, "hanging")
	b.Reboot()
	u.refused(id, -32603, "lost_turn")
	u.say("/discard")

	// Closing the editor cancels nothing, not even a prompt that it has only just sent.
	u.Request("session/prompt", Prompt(u.id, "last", "[ask] ls"))
	u.Quit()
	equal(t, p.Wait(), 0)
	answer(t, s, events.Allow)
	equal(t, wait(t, s, "last").Reply, "allowed")
}

func TestOverHTTP(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	l := newLink(t, b.Info().URL)
	cmd := b.Command("acp", "--url", l.url)
	cmd.Env = []string{"HOME=" + t.TempDir(), "BELAY_TOKEN=" + b.Info().Token}
	u, _ := spawn(t, cmd)
	s := u.create(b.Client(), Object{"type": "http", "name": "web", "url": "http://127.0.0.1:1/mcp", "headers": []Object{}})
	has(t, u.say("[mcp]"), "127.0.0.1:1/mcp")

	from := u.now()
	id := u.send("[ask] ls")
	card := u.see(from, cardKind)
	l.cut()
	answer(t, s, events.Allow)
	turnsEnd(t, s, 2)
	l.mend()
	u.ends(id, "end_turn")
	u.see(card.N, "$/cancel_request")
	equal(t, Text(u.Frames()[from:], agentText), "allowed")

	id = u.send("[hang]")
	u.see(from, agentText, "hanging")
	u.cancel()
	u.ends(id, "cancelled")
	turnsEnd(t, s, 3)
	from = u.now()
	u.open("load", s.ID())
	equal(t, Text(u.Frames()[from:], userText), "[mcp][ask] ls[hang]")
}
