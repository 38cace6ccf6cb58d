package editors

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// pixel is a PNG.
const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="

func TestOutput(t *testing.T) {
	_, u, _ := begin(t, setup{})
	equal(t, u.say("[rich]"), "rich")
	u.see(0, "agent_thought_chunk", "thinking", "messageId")
	u.see(0, "plan", "Edit the file", "in_progress")
	u.see(0, "tool_call", "Edit hello.txt")
	u.see(0, "tool_call_update", "completed", `"oldText":"hello\n"`, `"newText":"goodbye\n"`)
	u.see(0, agentText, pixel)
	u.see(0, "session_info_update", "After the turn")
	u.see(0, "available_commands_update", `"name":"compact"`, `"name":"discard"`)

	u.say("[usage 100]")
	end := u.ends(u.send("[usage 50]"), "end_turn")
	equal(t, end.Str("result.[usage.totalTokens,_meta.belay.sessionUsage.totalTokens]"), "[50,150]")
	u.see(0, "usage_update", `"used":50`, `"size":200000`, "USD")
	equal(t, u.say("[line 200000]"), strings.Repeat("x", 200_000))
	equal(t, u.count(userText), 0)
}

func TestAttachments(t *testing.T) {
	r, u, s := begin(t, setup{})
	u.ok("session/prompt", Object{"sessionId": u.id, "prompt": []Object{
		{"type": "text", "text": "/help with"},
		{"type": "resource", "resource": Object{"uri": "file:///src/a.go", "text": "package a"}},
		{"type": "image", "mimeType": "image/jpeg", "data": pixel},
		{"type": "audio", "mimeType": "audio/wav", "data": "AAEC"},
		{"type": "text", "text": "\n[blocks]"},
	}})
	has(t, Text(u.Frames(), agentText), "/help with [a.go](file:///src/a.go)", "package a", "image/png", pixel)
	// The agent takes no audio, so it gets a copy.
	copies, _ := filepath.Glob(filepath.Join(r.Workspace, ".belay", "attachments", s.ID(), "[^.]*"))
	equal(t, len(copies), 1)
	audio, _ := os.ReadFile(copies[0])
	equal(t, string(audio), "\x00\x01\x02")
	has(t, Text(u.Frames(), agentText), copies[0])
	other := start(t, r, setup{})
	other.open("load", s.ID())
	other.see(0, userText, pixel)
}

func TestCommands(t *testing.T) {
	r, u, s := begin(t, setup{})
	has(t, u.say("/help"), "/discard")
	has(t, u.say("/undo"), "cannot undo")
	has(t, u.say("/fork"), "editor")
	equal(t, u.say("/etc/hosts is wrong"), "echo: /etc/hosts is wrong")
	equal(t, u.say("/retry"), "echo: /etc/hosts is wrong")
	equal(t, u.say("/queue later"), "echo: later")
	u.say("/title Named")
	u.see(0, "session_info_update", "Named")
	u.say("/reset")
	equal(t, heard(t, r), []string{"/etc/hosts is wrong", "/etc/hosts is wrong", "later"})
	u.open("load", s.ID())
	u.see(0, agentText, "taken out of the agent's context")
}

func TestAnInputIDRunsOnce(t *testing.T) {
	r, u, s := begin(t, setup{})
	again := start(t, r, setup{})
	for _, editor := range []*user{u, u, again, again} {
		editor.open("resume", s.ID())
		editor.ends(editor.Request("session/prompt", Prompt(s.ID(), "key", "once")), "end_turn")
		equal(t, Text(editor.Frames(), agentText), "echo: once")
	}
	u.refused(u.Request("session/prompt", Prompt(s.ID(), "key", "other")), -32602, "admission_conflict")
	u.say("once") // with no id, a repeat is meant
	equal(t, heard(t, r), []string{"once", "once"})
}

func TestCancelTouchesOnlyOurOwn(t *testing.T) {
	r, u, s := begin(t, setup{})
	theirs := submit(t, s, "[ask] theirs")
	u.see(0, userText, "admin (api): [ask] theirs")
	u.cancel()

	// Each cancel is sent at once, and so meets its prompt before or during the send.
	for range 10 {
		id := u.send("hasty")
		u.cancel()
		u.ends(id, "cancelled")
	}
	queued(t, s, 0)
	first, second := u.send("queued 1"), u.send("queued 2")
	queued(t, s, 2)
	u.cancel()
	u.ends(first, "cancelled")
	u.ends(second, "cancelled")

	running := u.send("[hang]")
	queued(t, s, 1)
	next := submit(t, s, "after")
	answer(t, s, events.Allow)
	u.see(0, agentText, "hanging")
	u.cancel()
	u.ends(running, "cancelled")
	equal(t, wait(t, s, theirs).Reply+", "+wait(t, s, next).Reply, "allowed, echo: after")
	equal(t, heard(t, r), []string{"[ask] theirs", "[hang]", "after"})
}

func TestPromptsKeepTheirOrder(t *testing.T) {
	r, u, _ := begin(t, setup{})
	texts := strings.Fields("a b c d e f g h")
	var ids []string
	for _, text := range texts {
		ids = append(ids, u.send(text))
	}
	for _, id := range ids {
		u.ends(id, "end_turn")
	}
	equal(t, heard(t, r), texts)
}

func TestAStopFromElsewhereIsExplained(t *testing.T) {
	_, u, s := begin(t, setup{})
	id := u.send("[hang]")
	u.see(0, agentText, "hanging")
	_, err := s.Control(harness.Context(t), events.Command{Kind: events.KindCancel})
	harness.Must(t, err)
	equal(t, u.see(0, agentText, "stopped by admin (api)").N < u.ends(id, "cancelled").N, true)
}

func TestLostTurn(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	owner := r.Owner(actors.Config{})
	u := start(t, r, setup{})
	s := u.create(r.Client)
	crash := func() {
		owner.Kill()
		owner = r.Owner(actors.Config{})
	}
	lost, behind := u.Request("session/prompt", Prompt(u.id, "key", "[ask] x")), u.send("behind")
	card := u.see(0, cardKind)
	queued(t, s, 1)
	crash()
	u.refused(lost, -32603, "lost_turn", "outcome is unknown", "/discard", "/continue")
	u.refused(behind, -32603, "is stored")
	u.see(card.N, "$/cancel_request")
	u.see(card.N, "tool_call_update", "failed")
	u.refused(u.send("new"), -32603, "was not stored")
	u.refused(u.Request("session/prompt", Prompt(u.id, "key", "[ask] x")), -32603, "outcome is unknown")

	other := start(t, r, setup{})
	other.open("load", s.ID())
	other.see(0, agentText, "Turn 1 was lost", "/discard", "/continue")
	has(t, other.say("/discard"), "Discarded")
	u.see(0, agentText, "echo: behind")

	lost, behind = u.send("[hang]\nfor ever\n[hang]"), u.send("given up")
	u.see(0, agentText, "hanging")
	queued(t, s, 1)
	crash()
	u.refused(lost, -32603, "lost_turn")
	u.refused(behind, -32603, "is stored")
	u.cancel()
	queued(t, s, 0)
	from := u.now()
	continued := u.send("/continue")
	u.see(from, agentText, "hanging")
	u.cancel()
	u.ends(continued, "cancelled")
	prompts := heard(t, r)
	equal(t, prompts[:3], []string{"[ask] x", "behind", "[hang]\nfor ever\n[hang]"})
	equal(t, len(prompts), 4)
	has(t, prompts[3], "cut off")
}
