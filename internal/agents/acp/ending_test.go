package acp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/jsonrpc"
	"github.com/belay/belay/internal/plain"
)

// scripted plays an agent of some name, which answers each prompt with updates and then a result.
func scripted(t *testing.T, name string, prompts ...[]object) Config {
	var lines []byte
	id := 0
	exchange := func(method string, messages ...object) {
		id++
		add := func(dir string, message object) {
			lines = append(lines, must(plain.JSONLine(object{"dir": dir, "msg": message}))...)
		}
		add("to_agent", object{"method": method})
		for _, u := range messages[:len(messages)-1] {
			add("from_agent", object{"jsonrpc": "2.0", "method": "session/update", "params": object{"sessionId": "s", "update": u}})
		}
		add("from_agent", object{"jsonrpc": "2.0", "id": id, "result": messages[len(messages)-1]})
	}
	exchange("initialize", object{"protocolVersion": 1, "agentInfo": object{"name": name}})
	exchange("session/new", object{"sessionId": "s"})
	for _, messages := range prompts {
		exchange("session/prompt", messages...)
	}
	program := self(t, "recording")
	program.Env["RECORDING"] = filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(program.Env["RECORDING"], lines, 0o600); err != nil {
		t.Fatal(err)
	}
	return Config{Name: "it", Program: program}
}

func said(id, text string) object {
	return object{"sessionUpdate": "agent_message_chunk", "messageId": id, "content": textBlock(text)}
}

func TestAFailureBehindCodexsEndTurn(t *testing.T) {
	t.Parallel()
	status := func(kind string) object {
		return object{"sessionUpdate": "session_info_update", "_meta": object{"codex": object{"threadStatus": object{"type": kind}}}}
	}
	end := object{"stopReason": "end_turn"}
	b := start(t, scripted(t, "codex-acp",
		[]object{status("active"), said("m", "Half"), status("systemError"), said("", "the stream broke\n\n"), end},
		[]object{status("systemError"), end},
		[]object{said("", "A command's output"), end},
		[]object{status("systemError"), said("", "a helper failed"), said("m", "Done"), status("idle"), end},
	))
	turn, err := b.say("x").Wait()
	failsWith(t, err, events.ErrAgentFailed, "it failed: the stream broke")
	equal(t, turn.Reply(), "Half")
	_, err = b.say("x").Wait()
	failsWith(t, err, events.ErrAgentFailed, "no reason")
	equal(t, b.say("/status").Complete().Reply(), "A command's output")
	turn = b.say("x").Complete()
	equal(t, turn.Reply(), "Done")
	equal(t, turn.Parts[len(turn.Parts)-1].Text, "a helper failed")
}

func TestAFailureBehindGeminisEndTurn(t *testing.T) {
	t.Parallel()
	end := func(tokens int) object {
		return object{"stopReason": "end_turn", "_meta": object{"quota": object{"token_count": object{"input_tokens": tokens}}}}
	}
	uncounted := []object{said("", "Half"), end(0)}
	b := start(t, scripted(t, "gemini-cli", []object{end(0)}, uncounted, []object{said("", "Whole"), end(9)}, uncounted, uncounted))
	_, err := b.say("nothing comes").Wait()
	failsWith(t, err, events.ErrAgentFailed, "empty")
	turn := b.say("perhaps its server never counts").Complete()
	equal(t, strings.Contains(turn.Parts[len(turn.Parts)-1].Text, "may have broken off"), true)
	b.say("now it is seen to count").Complete()
	b.say("/about").Complete()
	_, err = b.say("so this broke off").Wait()
	failsWith(t, err, events.ErrAgentFailed, "broke off")
}

func TestLoginAdviceIsGivenOnlyWhenSure(t *testing.T) {
	for _, c := range []struct {
		code          int
		message, data string
		login         bool
		shown         string
	}{
		{-32000, "Authentication required", "", true, "Authentication required"},
		{401, `{"error":{"message":"no"}}`, "", true, "no"},
		{400, `{"error":{"message":"API key not valid."}}`, "", true, "API key not valid."},
		{-32603, "Internal error: expired", `{"errorKind":"authentication_failed"}`, true, "expired"},
		{-32603, "Internal error: no key", `{"errorName":"ProviderAuthError"}`, true, "no key"},
		{-32603, "Internal error: invalid x-api-key", `{"errorName":"APIError"}`, true, "invalid x-api-key"},
		{-32603, "Internal error", `{"details":"Please run /login"}`, true, "Please run /login"},

		{400, "unknown field api_key", "", false, "unknown field api_key"},
		{500, "invalid api key cache", "", false, "invalid api key cache"},
		{-32603, "Internal error: invalid API key tier", `{"errorKind":"billing_error"}`, false, "invalid API key tier"},
		{-32603, "Internal error", `{"message":"Not logged in to Plus","codexErrorInfo":"usageLimitExceeded"}`, false, "Not logged in to Plus"},
		{-32603, "cannot open src/login/authentication.go", "", false, "cannot open src/login/authentication.go"},
		{-32603, "Odd", `{"at":1}`, false, `Odd: {"at":1}`},
	} {
		refusal := &jsonrpc.Error{Code: c.code, Message: c.message, Data: json.RawMessage(c.data)}
		if needsLogin(refusal) != c.login || detail(refusal) != c.shown {
			t.Errorf("%+v: login is %t, and it reads %q", c, needsLogin(refusal), detail(refusal))
		}
	}
}

func TestOnlyACommandsMarksAreMadeInert(t *testing.T) {
	t.Parallel()
	b := start(t, scripted(t, "OpenCode"))
	for text, want := range map[string]string{
		"see @/etc/hosts !`id`":       "see @/etc/hosts !`id`",
		"/review HEAD@{1} a@b.c":      "/review HEAD@{1} a@b.c",
		"\ufeff /init (@@../x) !`id`": "\ufeff /init (@ @ ../x) !\u2060`id`",
		"/review ;id;!":               "/review ;id;!\u2060",
	} {
		block, resource := textBlock(text), object{"text": text}
		b.agent.(*agent).defuse([]object{block})
		b.agent.(*agent).defuse([]object{{"resource": resource}, textBlock("hello")})
		equal(t, []any{block["text"], resource["text"]}, []any{want, want})
	}
}
