package fakeagent

import (
	"fmt"
	"strings"
	"time"
)

// Log is numbered lines, cut to so many bytes.
func Log(bytes int) string {
	var log strings.Builder
	for i := 0; log.Len() < bytes; i++ {
		fmt.Fprintf(&log, "%07d compiling one more of the modules of the project\n", i)
	}
	return log.String()[:bytes]
}

func outputOf(output string) []object { return []object{{"type": "content", "content": text(output)}} }

func (t *turn) grow() error {
	log := Log(t.number(0))
	updates := t.number(1)
	id := t.callID()
	t.update("tool_call", object{"toolCallId": id, "title": "make", "kind": "execute", "status": "in_progress"})
	for i := 1; i <= updates && t.ctx.Err() == nil; i++ {
		time.Sleep(time.Duration(t.number(2)) * time.Millisecond)
		t.update("tool_call_update", object{"toolCallId": id, "content": outputOf(log[:len(log)*i/updates])})
	}
	if t.rest == "hang" {
		return t.waitForCancel()
	}
	t.update("tool_call_update", object{"toolCallId": id, "status": "completed"})
	return t.say("built")
}

func (t *turn) manyCalls() error {
	log := Log(t.number(1))
	for i := 0; i < t.number(0) && t.ctx.Err() == nil; i++ {
		id := t.callID()
		t.update("tool_call", object{"toolCallId": id, "title": fmt.Sprint("step ", i), "kind": "read", "status": "in_progress"})
		t.update("tool_call_update", object{"toolCallId": id, "status": "completed", "content": outputOf(fmt.Sprintln("step", i) + log)})
	}
	return t.say("done")
}

func (t *turn) longText() error {
	log := Log(t.number(1))
	for i := 0; i < t.number(0) && t.ctx.Err() == nil; i++ {
		_ = t.say(log)
	}
	return nil
}
