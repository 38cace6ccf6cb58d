package editors

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// The rules that hold of every message are in Wire, and so in every test. This shows that it enforces them.
func TestWireRefusesBrokenFrames(t *testing.T) {
	t.Parallel()
	update := func(session, u string) string {
		return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"` + session + `","update":{"sessionUpdate":` + u + `}}}`
	}
	for line, want := range map[string]string{
		"starting up": "not a JSON-RPC message",
		`{"jsonrpc":"2.0","id":1,"result":{},"error":{"code":1,"message":"x"}}`:               "never both",
		`{"jsonrpc":"2.0","id":"1","result":{}}`:                                              "answers no request",
		`{"jsonrpc":"2.0","id":1,"result":{"modes":7}}`:                                       "modes",
		`{"jsonrpc":"2.0","id":0,"method":"terminal/create","params":{"sessionId":"s"}}`:      "no business",
		update("s", `"nonsense"`):                                                             "jsonschema",
		update("other", `"plan","entries":[]`):                                                "does not know",
		update("s", `"notice","severity":"info","title":"x"`):                                 "did not advertise",
		update("s", `"tool_call","toolCallId":"1","title":"x","locations":[{"path":"a.go"}]`): "not absolute",
	} {
		w := NewWire()
		w.FromEditor([]byte(`{"id":1,"method":"session/load","params":{"sessionId":"s"}}`))
		err := w.FromEdge([]byte(line))
		if err == nil {
			t.Fatalf("%s passed", line)
		}
		has(t, err.Error(), want)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	r := rig.Up(t)
	rule := func(name string, check func(*testing.T, *user)) {
		t.Run(name, func(t *testing.T) { check(t, start(t, r, setup{})) })
	}
	// A round trip shows that the edge has dealt with what was sent before.
	alive := func(u *user) Frame { return u.ok("authenticate", Object{"methodId": "belay"}) }

	rule("ids are echoed", func(_ *testing.T, u *user) {
		for _, id := range []string{`"seven"`, `"7"`, `0`, `-3`, `9007199254740993`} {
			u.Write(`{"jsonrpc":"2.0","id":` + id + `,"method":"session/list","params":{}}`)
			u.response(id)
		}
	})
	rule("notifications are never answered", func(t *testing.T, u *user) {
		for _, method := range []string{"_unknown", "unknown", "session/new", "initialize", "session/cancel"} {
			u.Notify(method, Object{"sessionId": "none"})
		}
		u.Notify("session/cancel", Object{"sessionId": 7})
		equal(t, alive(u).N, 1)
	})
	rule("unknown requests are answered", func(_ *testing.T, u *user) {
		for _, method := range []string{"_unknown/extension", "session/unknown", "logout"} {
			u.refused(u.Request(method, Object{}), -32601)
		}
	})
	rule("malformed lines do no harm", func(t *testing.T, u *user) {
		u.Write("not json")
		u.refused("null", -32700)
		u.Write("[1]")
		equal(t, u.await(2, "a refusal", Answers("null")).Get("error.code").Int(), -32600)
		alive(u)
	})
	rule("cancelling an unknown request does no harm", func(t *testing.T, u *user) {
		u.Notify("$/cancel_request", Object{"requestId": 999})
		equal(t, alive(u).N, 1)
	})
	rule("a cancelled request has one response", func(t *testing.T, u *user) {
		s := u.create(r.Client)
		id := u.send("[hang]")
		u.see(0, agentText, "hanging")
		u.Notify("$/cancel_request", Object{"requestId": json.RawMessage(id)})
		u.cancel()
		equal(t, wait(t, s, u.ends(id, "cancelled").Str("result._meta.belay.inputId")).Outcome, events.Cancelled)
		alive(u)
	})
	rule("the version is negotiated", func(t *testing.T, u *user) {
		for _, asked := range []int{1, 2, 65535} {
			f := u.ok("initialize", Object{"protocolVersion": asked, "_meta": Object{"x": 1}})
			equal(t, f.Str("result.protocolVersion")+f.Str("result.agentInfo.name"), "1belay")
		}
		u.refused(u.Request("initialize", Object{"protocolVersion": "one"}), -32602)
	})
	t.Run("initialize comes first", func(t *testing.T) {
		in, out := serve(t, r, setup{})
		u := &user{Editor: Connect(t, in, out), t: t}
		u.refused(u.Request("session/list", Object{}), -32600)
		alive(u.initialize(nil))
	})
	rule("new sessions are distinct and take a stdio server", func(t *testing.T, u *user) {
		first := u.create(r.Client, Object{"name": "files", "command": "/bin/true", "args": []string{}, "env": []Object{}})
		equal(t, first.ID() != u.create(r.Client).ID(), true)
		u.see(0, "available_commands_update", u.id, `"name":"help"`)
	})
	rule("prompts end, in their own session", func(t *testing.T, u *user) {
		first, second := u.create(r.Client).ID(), u.create(r.Client).ID()
		a := u.Request("session/prompt", Prompt(first, "", "one"))
		b := u.Request("session/prompt", Object{"sessionId": second, "prompt": []Object{{"type": "resource_link", "name": "two", "uri": "file:///two"}}})
		u.ends(a, "end_turn")
		u.ends(b, "end_turn")
		u.see(0, agentText, first, "echo: one")
		u.see(0, agentText, second, "echo: [two](file:///two)")
	})
	rule("nothing follows a cancelled prompt", func(t *testing.T, u *user) {
		s := u.create(r.Client)
		for _, c := range [][2]string{{"[slow 100000 1]", agentText}, {"[ask] x", cardKind}} {
			from := u.now()
			id := u.send(c[0])
			u.see(from, c[1])
			u.cancel()
			end := u.ends(id, "cancelled")
			// The title comes later in the log than all of the turn.
			harness.Until(t, s, "the turn's end", func(now *events.State) bool { return now.Turn == nil })
			_, err := s.Configure(t.Context(), events.Change{Title: "after " + id})
			harness.Must(t, err)
			for _, f := range u.Frames()[end.N:u.see(end.N, "session_info_update", "after "+id).N] {
				equal(t, slices.Contains([]string{agentText, "tool_call", "tool_call_update"}, f.Kind()), false)
			}
		}
		u.see(0, "$/cancel_request")
	})
	rule("bad parameters are refused", func(t *testing.T, u *user) {
		u.create(r.Client)
		for _, c := range []struct {
			method string
			params Object
			want   string
		}{
			{"authenticate", Object{"methodId": "other"}, "other"},
			{"session/new", Object{"cwd": "relative"}, "absolute"},
			{"session/new", Object{"cwd": "/no/such/folder"}, "bad_workspace"},
			{"session/new", Object{"cwd": u.cwd, "mcpServers": []Object{{"name": "x"}}}, "MCP"},
			{"session/list", Object{"cursor": "nonsense"}, "cursor"},
			{"session/prompt", Object{"sessionId": u.id, "prompt": "text"}, "invalid"},
			{"session/prompt", Object{"sessionId": u.id, "prompt": []Object{}}, "empty"},
			{"session/prompt", Object{"sessionId": u.id, "prompt": []Object{{"type": "smell"}}}, "smell"},
			{"session/prompt", Object{"sessionId": u.id, "prompt": []Object{{"type": "image", "data": "!"}}}, "base64"},
			{"session/prompt", Object{"sessionId": u.id, "prompt": slices.Repeat([]Object{{"type": "image", "data": pixel}}, 21)}, "limit is 20"},
			{"session/prompt", Object{}, "sessionId"},
			{"session/set_mode", Object{"sessionId": u.id, "modeId": "yolo"}, "yolo"},
			{"session/set_config_option", Object{"sessionId": u.id, "configId": "colour", "value": "red"}, "colour"},
		} {
			u.refused(u.Request(c.method, c.params), -32602, c.want)
		}
		equal(t, u.say("still here"), "echo: still here")
	})
	rule("an unknown session is named", func(t *testing.T, u *user) {
		for _, method := range []string{"load", "resume", "fork", "prompt", "set_mode", "set_config_option"} {
			f := u.refused(u.Request("session/"+method, Object{"sessionId": "none", "cwd": u.cwd}), -32002)
			equal(t, f.Str("error.data.sessionId"), "none")
		}
	})
}
