package acp

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
)

// FuzzResetIn holds that a limit never resets in the past, which would have the turn tried again at once.
func FuzzResetIn(f *testing.F) {
	f.Add("Your quota will reset after 2h3m4.5s.", uint32(0))
	f.Add("try again at Jan 5th, 2031 3:45 PM", uint32(1<<30))
	f.Add("resets Feb 29, 2:30am (Europe/Paris)", uint32(1<<31))
	f.Add("retry in 2562047h47m16s", uint32(0))
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		now := time.Unix(int64(seconds), 5e8).UTC()
		if reset := resetIn(text, now); !reset.IsZero() && !reset.After(now) {
			t.Errorf("at %v, %q resets at %v", now, text, reset)
		}
	})
}

// FuzzReplay takes an update on each line. Whatever an agent retells, its turns must be fit to store.
func FuzzReplay(f *testing.F) {
	said := func(id, text string) string {
		return fmt.Sprintf(`{"sessionUpdate":"user_message_chunk","messageId":%q,"content":{"text":%q}}`+"\n", id, text)
	}
	f.Add(said("1", "<bash-input>ls</bash-input>") +
		said("2", "<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"))
	f.Add(said("", claudeSummary) + `{"sessionUpdate":"agent_thought_chunk","content":{"type":"image"}}`)
	f.Add(said("1", "hi") + `{"sessionUpdate":"tool_call","toolCallId":"c","title":"Edit","kind":"edit",` +
		`"content":[{"type":"diff","path":"a","newText":"b"}],"rawInput":{"command":["ls"]}}` + "\n" +
		said("2", claudeInterrupted) + `{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"in_progress"}`)
	f.Fuzz(func(t *testing.T, updates string) {
		const room = 1 << 30
		r := &replay{session: "s", room: room, calls: map[string]*replayedCall{}}
		r.begin(&agent{quirks: quirks{claudeMessages: true}})
		for update := range strings.Lines(updates) {
			r.update([]byte(`{"sessionId":"s","update":` + update + "}"))
		}
		turns, err := r.result(room)
		if err != nil {
			t.Fatal(err)
		}
		for _, turn := range turns {
			ended := turn.Outcome == events.Completed || turn.Outcome == events.Cancelled
			if turn.Admission.InputID == "" || !ended {
				t.Errorf("a turn has no id or no end: %+v", turn)
			}
			for _, part := range turn.Parts {
				if part.ID == "" || part.Tool != nil && part.Tool.Open() {
					t.Errorf("a part has no id or no end: %+v", part)
				}
			}
		}
	})
}
