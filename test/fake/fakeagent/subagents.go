package fakeagent

import "strings"

// team runs two sub-agents side by side. Their calls have the same id, as ids belong to a session.
func (t *turn) team() error {
	names := []string{"Left", "Right"}
	for _, name := range names {
		t.update("subagent_update", object{"sessionId": name, "title": name, "state": object{"state": "running"}})
		t.update("session_message", object{
			"messageId": name, "senderSessionId": t.id, "recipientSessionId": name, "content": []object{text("go " + name)},
		})
	}
	var calls []call
	var waits []func() string
	for _, name := range names {
		c := call{id: "same", name: "Bash", kind: "execute", command: "make " + name, subagent: name}
		calls = append(calls, c)
		waits = append(waits, t.ask(c))
	}
	var outcomes []string
	for i, name := range names {
		outcome := t.finish(calls[i], waits[i](), nil)
		outcomes = append(outcomes, outcome)
		t.updateOf(name, "agent_message_chunk", object{"content": text(name + " is done")})
		state := object{"state": "idle", "stopReason": "end_turn"}
		if outcome == "cancelled" {
			state["stopReason"] = "cancelled"
		}
		t.update("subagent_update", object{"sessionId": name, "state": state})
	}
	return t.say(strings.Join(outcomes, ", "))
}
