package editors

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/acp"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestLoadReplaysAndResumeDoesNot(t *testing.T) {
	r, u, s := begin(t, setup{})
	u.say("[slow 5 30]")
	u.say("[rich]")
	id := u.send("[ask] ls")
	u.Pick(u.see(0, cardKind), "deny")
	u.ends(id, "end_turn")
	u.refused(u.send("[fail] out of cheese"), -32603, "out of cheese", "agent_failed")

	other := start(t, r, setup{})
	loaded := other.open("load", s.ID())
	before := other.Frames()[:loaded.N]
	equal(t, Text(before, userText), "[slow 5 30][rich][ask] ls[fail] out of cheese")
	equal(t, Text(before, agentText), Text(u.Frames(), agentText))
	live := u.see(0, agentText, `"rich"`)
	equal(t, other.see(0, agentText, `"rich"`).Str("params.update.messageId"), live.Str("params.update.messageId"))
	other.see(0, agentText, "1 2 3 4 5 ")
	other.see(0, "tool_call", "goodbye")
	other.see(0, "tool_call", "Denied by admin (acp)", "failed")
	other.see(0, agentText, "ended as failed", "out of cheese")

	resumed := start(t, r, setup{})
	equal(t, resumed.open("resume", s.ID()).N, 1)
	has(t, resumed.say("[recall]"), "[rich]")
	equal(t, resumed.count(userText), 0)
}

func TestLoadingAgainKeepsThePrompt(t *testing.T) {
	_, u, s := begin(t, setup{})
	id := u.send("[ask] ls")
	old := u.see(0, cardKind)
	loaded := u.open("load", s.ID())
	u.see(old.N, userText, "[ask] ls")
	u.Pick(old, "allow_once")
	u.Pick(u.see(loaded.N, cardKind), "deny")
	u.ends(id, "end_turn")
	equal(t, Text(u.Frames(), agentText), "denied")
}

func TestLoadingFromAnotherFolderMovesNothing(t *testing.T) {
	r, _, s := begin(t, setup{})
	u := start(t, r, setup{})
	u.cwd = filepath.Join(r.Workspace, "sub")
	harness.Must(t, os.Mkdir(u.cwd, 0o700))
	u.open("load", s.ID())
	u.see(0, agentText, "/move "+u.cwd)
	equal(t, state(t, s).Settings.Workspace, r.Workspace)
	u.say("/move " + u.cwd)
	equal(t, state(t, s).Settings.Workspace, u.cwd)
}

func TestPromptsAreStoredWithNoOwner(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	u := start(t, r, setup{})
	s := u.create(r.Client, Object{"name": "files", "command": "/bin/files"})
	u.see(0, agentText, "No owner")
	id := u.Request("session/prompt", Prompt(u.id, "early", "[mcp]"))
	harness.Eventually(t, "the prompt to be stored", func() bool {
		receipt, _ := s.Receipt(t.Context(), "early")
		return receipt.Status == events.Accepted
	})
	r.Owner(actors.Config{})
	u.ends(id, "end_turn")
	has(t, Text(u.Frames(), agentText), "/bin/files")
}

func TestListIsPagedAndByFolder(t *testing.T) {
	r, u, _ := begin(t, setup{})
	u.say("my title")
	elsewhere := t.TempDir()
	equal(t, u.ok("session/list", Object{"cwd": elsewhere}).Get("result.sessions").Raw, "[]")
	for range 55 {
		_, err := r.Client.Open(t.Context(), events.Spec{Workspace: "/srv/other"})
		harness.Must(t, err)
	}
	first := u.ok("session/list", Object{"cwd": "/srv/other/"})
	second := u.ok("session/list", Object{"cwd": "/srv/other/", "cursor": first.Str("result.nextCursor")})
	equal(t, []string{first.Str("result.sessions.#"), second.Str("result.sessions.#"), second.Str("result.nextCursor")}, []string{"50", "5", ""})

	alias := filepath.Join(elsewhere, "alias")
	harness.Must(t, os.Symlink(r.Workspace, alias))
	mine := u.ok("session/list", Object{"cwd": alias})
	equal(t, mine.Str("result.sessions.#.[sessionId,title,cwd]"), fmt.Sprintf(`[[%q,"my title",%q]]`, u.id, alias))
}

func TestForkCloseAndDelete(t *testing.T) {
	r, u, parent := begin(t, setup{})
	u.say("remember this")
	u.cwd = filepath.Join(r.Workspace, "sub")
	harness.Must(t, os.Mkdir(u.cwd, 0o700))
	forked := u.open("fork", parent.ID())
	equal(t, []string{forked.Str("result._meta.belay.forkedFrom"), forked.Str("result._meta.belay.workspace")}, []string{parent.ID(), u.cwd})
	u.id = forked.Str("result.sessionId")
	has(t, u.say("[recall]"), "remember this")
	equal(t, state(t, parent).Generation, 1)

	for _, method := range []string{"session/close", "session/delete"} {
		from := u.now()
		id := u.send("[hang]")
		u.see(from, agentText, "hanging")
		done := u.ok(method, Object{"sessionId": u.id})
		equal(t, u.ends(id, "cancelled").N < done.N, true)
		equal(t, u.ok(method, Object{"sessionId": u.id}).Get("result").Raw, "{}")
		u.refused(u.send("more"), -32002)
		equal(t, strings.Contains(u.ok("session/list", Object{}).Raw, u.id), method == "session/close")
		u.id = parent.ID()
	}
	u.refused(u.Request("session/load", Object{"sessionId": u.id, "cwd": u.cwd}), -32002, "deleted")
}

func TestModesAndOptions(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	cfg := actors.Config{}
	cfg.Guarded = map[string][]string{"fake": {"large"}}
	r.Owner(cfg)
	u := start(t, r, setup{Config: acp.Config{Mode: events.ModeAcceptEdits}})
	s := u.create(r.Client)
	created := u.response("2")
	equal(t, created.Str("result.modes.currentModeId")+created.Str("result.configOptions.#.id"), `accept_edits["mode"]`)
	equal(t, u.say("[options]"), "model=small effort=low mode=default")
	u.see(0, "config_option_update", `"category":"model"`, `"value":"large"`)
	equal(t, u.count("current_mode_update"), 0)

	set := func(option, value string) string {
		return u.Request("session/set_config_option", Object{"sessionId": u.id, "configId": option, "value": value})
	}
	u.refused(set("model", "huge"), -32602, "small, large")
	equal(t, u.response(set("effort", "high")).Str("result.configOptions.#.currentValue"), `["accept_edits","small","high"]`)
	id := set("model", "large")
	declined := u.see(0, cardKind, "guarded")
	u.Pick(declined, "keep")
	u.refused(id, -32603, "confirmation_required")

	// During a turn the mode changes at once, and the model afterwards.
	turn := u.send("[hang]")
	u.see(0, agentText, "hanging")
	id = set("model", "large")
	u.Pick(u.see(declined.N+1, cardKind), "confirm")
	has(t, u.response(id).Raw, `"currentValue":"large"`)
	u.see(0, agentText, "next turn")
	u.ok("session/set_mode", Object{"sessionId": u.id, "modeId": "default"})
	equal(t, state(t, s).Settings.Mode, events.ModeDefault)
	u.cancel()
	u.ends(turn, "cancelled")
	has(t, u.say("[options]"), "model=large effort=high")

	_, err := s.Configure(t.Context(), events.Change{Mode: events.ModeDontAsk})
	harness.Must(t, err)
	u.see(0, "current_mode_update", "dont_ask")

	flagged := start(t, r, setup{Config: acp.Config{Model: "large"}})
	flagged.create(r.Client)
	has(t, flagged.say("[options]"), "model=large")
	wrong := start(t, r, setup{Config: acp.Config{Agent: "nobody"}})
	wrong.refused(wrong.Request("session/new", Object{"cwd": u.cwd}), -32603, "unknown_agent")
}

func TestMCPServersReachTheAgentAndNotTheLog(t *testing.T) {
	r, u, _ := begin(t, setup{})
	s := u.create(r.Client,
		Object{"name": "files", "command": "/bin/files", "args": []string{"-v"}, "env": []Object{{"name": "KEY", "value": "hush-1"}}},
		Object{"type": "http", "name": "web", "url": "http://127.0.0.1:1/mcp", "headers": []Object{{"name": "Authorization", "value": "hush-2"}}})
	u.open("load", s.ID()) // with an empty list, which keeps them
	u.say("hello")
	for e, err := range s.Events(t.Context(), 0) {
		harness.Must(t, err)
		data, _ := e.MarshalJSON()
		equal(t, strings.Contains(string(data), "hush"), false)
	}
	equal(t, slices.ContainsFunc(u.Frames(), func(f Frame) bool { return strings.Contains(f.Raw, "hush") }), false)
	has(t, u.say("[mcp]"), "/bin/files", "hush-1", "hush-2")

	u.id = u.open("fork", s.ID()).Str("result.sessionId")
	has(t, u.say("[mcp]"), "hush-1")
	u.ok("session/resume", Object{"sessionId": u.id, "cwd": u.cwd, "mcpServers": []Object{{"name": "other", "command": "/bin/other"}}})
	reply := u.say("[mcp]")
	equal(t, strings.Contains(reply, "/bin/other") && !strings.Contains(reply, "hush"), true)
}

func TestPathsAreMappedBothWays(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	paths, err := acp.ParsePathMap([]string{"/laptop/project=" + r.Workspace})
	harness.Must(t, err)
	u := start(t, r, setup{Config: acp.Config{Paths: paths}})
	u.cwd = "/laptop/project"
	equal(t, state(t, u.create(r.Client)).Settings.Workspace, r.Workspace)
	u.say("[rich]")
	u.see(0, "tool_call_update", `"path":"/laptop/project/hello.txt"`)
	u.ok("session/prompt", Object{"sessionId": u.id, "prompt": []Object{{"type": "resource_link", "name": "a", "uri": "file:///laptop/project/a.go"}}})
	equal(t, heard(t, r)[1], "[a](file://"+r.Workspace+"/a.go)")
	for _, params := range []Object{{}, {"cwd": u.cwd}} {
		equal(t, u.ok("session/list", params).Str("result.sessions.0.cwd"), u.cwd)
	}
	u.send("[tool Write edit sub/b.go] write")
	u.see(0, cardKind, `"path":"/laptop/project/sub/b.go"`)
}

func TestOneBadSessionDisturbsNoOther(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	r.User("kim", events.Driver)
	u := start(t, r, setup{as: events.Principal{User: "kim", Role: events.Driver}})
	shared, own := r.Session("shared"), u.create(r.Client)
	u.refused(u.Request("session/load", Object{"sessionId": shared.ID(), "cwd": u.cwd}), -32603, "forbidden")
	change := func(c events.Change) {
		_, err := shared.Configure(harness.Context(t), c)
		harness.Must(t, err)
	}
	change(events.Change{Share: []string{"kim"}})
	u.open("load", "shared")
	id := u.send("[ask] ls")
	u.see(0, "tool_call_update", "approver role")
	u.refused(u.send("allow"), -32602, "cannot answer g1-1. Waiting for someone with the approver role: admin.")
	change(events.Change{Unshare: []string{"kim"}})
	u.refused(id, -32603, "not shared")
	u.see(0, "tool_call_update", "failed")
	equal(t, u.count(cardKind), 0)

	u.id = own.ID()
	has(t, u.say("fine"), "echo: fine")
	change(events.Change{Share: []string{"kim"}})
	u.open("load", "shared")
	answer(t, shared, events.Allow)
	u.see(0, agentText, "allowed")

	_, err := own.Control(harness.Context(t), events.Command{Kind: events.KindDelete})
	harness.Must(t, err)
	u.see(0, agentText, "deleted by admin")
	has(t, u.say("fine too"), "echo: fine too")
}
