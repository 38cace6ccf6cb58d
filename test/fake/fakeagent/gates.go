package fakeagent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

type call struct {
	id, name, kind, command string
	paths                   []string
	// plan is for a call of the kind switch_mode, and subagent the session that calls, if one does.
	plan, subagent string
}

func (t *turn) callID() string {
	t.calls++
	return fmt.Sprintf("call_%d_%d", os.Getpid(), t.calls)
}

func (t *turn) shellCall(command string) call {
	return call{id: t.callID(), name: "Bash", kind: "execute", command: command}
}

// request announces a call and asks about it. As with real agents, the request
// says less than the announcement, and the option to pick is not the first.
func (t *turn) request(c call) object {
	locations, input := []object{}, object{}
	for _, path := range c.paths {
		locations = append(locations, object{"path": path})
	}
	if c.kind == "execute" {
		input["command"] = c.command
	}
	if c.plan != "" {
		input["plan"] = c.plan
	}
	session := cmp.Or(c.subagent, t.id)
	t.updateOf(session, "tool_call", object{
		"toolCallId": c.id, "name": c.name, "title": cmp.Or(c.command, c.name), "kind": c.kind, "status": "pending",
		"rawInput": input, "locations": locations,
	})
	options := []object{
		{"optionId": "o1", "name": "Always", "kind": "allow_always"},
		{"optionId": "o2", "name": "Never", "kind": "reject_always"},
		{"optionId": "o3", "name": "No", "kind": "reject_once"},
		{"optionId": "o4", "name": "Yes", "kind": "allow_once"},
	}
	if t.has("always-only") {
		options = options[:3]
	}
	return object{"sessionId": session, "toolCall": object{"toolCallId": c.id}, "options": options}
}

// ask sends the request. wait returns allowed, denied or cancelled.
func (t *turn) ask(c call) (wait func() string) {
	request, verdict := t.request(c), make(chan string, 1)
	if t.option("mode") == "auto" {
		return func() string { return "allowed" }
	}
	// If this fails, the client has gone and the process is ending.
	_ = t.conn.Send(context.Background(), "session/request_permission", request, func(raw json.RawMessage, err error) {
		var r struct {
			Outcome struct{ Outcome, OptionID string }
		}
		err = errors.Join(err, json.Unmarshal(raw, &r))
		outcome := map[string]string{"selected o4": "allowed", "selected o3": "denied", "cancelled ": "cancelled"}[r.Outcome.Outcome+" "+r.Outcome.OptionID]
		if err != nil || outcome == "" {
			die("the client answered a permission request with %s (error: %v)", raw, err)
		}
		t.journal(Entry{Kind: Verdict, Command: cmp.Or(c.command, c.name), Outcome: outcome})
		verdict <- outcome
	})
	return func() string { return <-verdict }
}

// use asks about a call and returns the verdict, or if it may act, what act does.
func (t *turn) use(c call, act func() (string, bool)) string {
	return t.finish(c, t.ask(c)(), act)
}

func (t *turn) finish(c call, outcome string, act func() (output string, ok bool)) string {
	if outcome == "cancelled" || outcome == "denied" && t.has("cancel-on-reject") {
		t.result["stopReason"] = "cancelled"
	}
	if outcome != "allowed" {
		// Like Gemini, it leaves the call open.
		return outcome
	}
	done := object{"toolCallId": c.id, "status": "completed"}
	if act != nil {
		var ok bool
		if outcome, ok = act(); !ok {
			done["status"] = "failed"
		}
		done["content"] = []object{{"type": "content", "content": text(outcome)}}
	}
	t.updateOf(cmp.Or(c.subagent, t.id), "tool_call_update", done)
	return outcome
}

func (t *turn) askTwice() error {
	first, second := t.shellCall("first"), t.shellCall("second")
	one, two := t.ask(first), t.ask(second)
	return t.say("first " + t.finish(first, one(), nil) + ", second " + t.finish(second, two(), nil))
}

func (t *turn) anyTool() error {
	c := call{id: t.callID(), name: t.arg(0), kind: t.arg(1)}
	for _, path := range t.args[2:] {
		if !filepath.IsAbs(path) {
			// Not Join, which would hide any "..".
			path = t.cwd + string(filepath.Separator) + path
		}
		c.paths = append(c.paths, path)
	}
	if c.kind == "execute" {
		c.command = t.rest
	}
	return t.say(t.use(c, nil))
}

func (t *turn) runCommand() error {
	return t.say(t.use(t.shellCall(t.rest), func() (string, bool) {
		cmd := exec.CommandContext(t.ctx, "sh", "-c", t.rest)
		cmd.Dir, cmd.WaitDelay = t.cwd, time.Second
		output, err := cmd.CombinedOutput()
		if err != nil {
			return string(output) + err.Error(), false
		}
		return string(output), true
	}))
}

// withdraw writes past the connection, to have an id of its own. The id is a
// string, as Codex's once were.
func (t *turn) withdraw() error {
	c := t.shellCall("never mind")
	err := t.raw(toJSON(object{"jsonrpc": "2.0", "id": c.id, "method": "session/request_permission", "params": t.request(c)}) + "\n")
	return errors.Join(err, t.conn.Notify(t.ctx, "$/cancel_request", object{"requestId": c.id}), t.say("withdrawn"))
}

// form is JSON text because the order of its properties matters.
const form = `{"type": "object", "properties": {
	"colour": {"type": "string", "title": "Which colour?", "oneOf": [{"const": "red", "title": "Red"}, {"const": "blue", "title": "Blue"}]},
	"colour_custom": {"type": "string", "title": "Other"},
	"toppings": {"type": "array", "title": "Which toppings?", "items": {"type": "string", "enum": ["cheese", "olives", "ham"]}},
	"count": {"type": "integer", "title": "How many?", "minimum": 1, "maximum": 9},
	"sure": {"type": "boolean", "title": "Are you sure?"},
	"name": {"type": "string", "title": "What is your name?"}}}`

func (t *turn) question() error {
	if !t.forms {
		return errors.New("the client cannot show forms")
	}
	var r struct {
		Action  string
		Content object
	}
	request := object{"sessionId": t.id, "mode": "form", "message": "A few questions", "requestedSchema": json.RawMessage(form)}
	if err := t.conn.Call(context.Background(), "elicitation/create", request, &r); err != nil {
		return err
	}
	outcome := map[string]string{"accept": "answered", "decline": "skipped", "cancel": "cancelled"}[r.Action]
	t.journal(Entry{Kind: Verdict, Outcome: outcome})
	switch outcome {
	case "":
		return fmt.Errorf("the client answered a form with the action %q", r.Action)
	case "answered":
		return t.say(toJSON(r.Content))
	case "cancelled":
		t.result["stopReason"] = "cancelled"
	}
	return t.say(outcome)
}
