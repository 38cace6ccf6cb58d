package fakeagent

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// later ends the turn, and runs the rest of its line after a pause with no prompt open.
func (t *turn) later() error {
	pause := time.Duration(t.number(0)) * time.Millisecond
	t.after = func() {
		time.Sleep(pause)
		t.unprompted()
	}
	return t.say("started")
}

// job is later for a call that is left running until a file is there.
func (t *turn) job() error {
	id, file := t.callID(), t.arg(0)
	t.update("tool_call", object{"toolCallId": id, "title": "wait for " + file, "kind": "other", "status": "in_progress"})
	t.after = func() {
		for {
			if _, err := os.Stat(filepath.Join(t.cwd, file)); err == nil {
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		t.update("tool_call_update", object{"toolCallId": id, "status": "completed", "rawOutput": "found " + file})
		t.unprompted()
	}
	return t.say("started")
}

func (t *turn) unprompted() {
	if t.rest == "" {
		return
	}
	next := &turn{session: t.session, text: t.rest, result: object{}, after: func() {}}
	t.working.Lock()
	t.mu.Lock()
	next.ctx, t.stopOwn = context.WithCancel(context.Background())
	t.mu.Unlock()
	next.journal(Entry{Kind: Unprompted})
	next.status("active")
	_ = next.script()(next) // There is no request to fail.
	next.status("idle")
	t.working.Unlock()
	next.after()
}

// status says what Codex does of its thread.
func (s *session) status(status string) {
	if s.has("status") {
		s.update("session_info_update", object{"_meta": object{"codex": object{"threadStatus": object{"type": status}}}})
	}
}
