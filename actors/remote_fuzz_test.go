package actors

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/transport/relay"
)

func FuzzRelayMessage(f *testing.F) {
	f.Add(relay.Message{To: "owner", Packet: []byte("packet")}.Encode())
	f.Add(relay.Message{Control: relay.Control{Seek: &relay.Seek{Session: "s", ID: "id"}}}.Encode())
	f.Add([]byte("c\xffshort"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := relay.Decode(data)
		if err == nil && m.Packet != nil && !bytes.Equal(m.Encode(), data) {
			t.Errorf("%q was read as %+v", data, m)
		}
	})
}

// Whatever frames a remote runner sends, its session's commits can be stored and read
// back, and none of them holds a verdict, a grant, a prompt or a change of settings.
func FuzzRemoteFrames(f *testing.F) {
	f.Add([]byte(`{"ask":{"id":{"generation":1,"name":"1"},"tool":{"id":"t","kind":"execute","command":"ls"}}}
{"emit":{"type":"gate.settled","data":{"resolution":{"gate":"g1-1","verdict":"allow"}}}}
{"delivered":{"generation":1,"name":"1"},"waiting":[{"generation":1,"name":"1"}]}`))
	f.Add([]byte(`{"text":{"kind":"text","text":"a"}}
{"emit":{"type":"notice","data":{"code":"announced"}}}
{"emit":{"type":"session.configured","data":{"change":{"mode":"dont_ask"}}}}
{"end":{"generation":1,"error":{"code":"usage_limit","retry_at":"0000-01-01T00:00:00+24:00","winner":{}}}}`))
	f.Fuzz(func(t *testing.T, stream []byte) {
		now := time.Now()
		rules := Config{}.rules()
		m := decide.New(&events.State{ID: "s", Brief: true}, "owner", &rules)
		kim := events.Principal{User: "kim", Role: events.Driver}
		m.Create(now, events.SessionCreated{Spec: events.Spec{Creator: kim, Runner: "laptop", RunnerUser: "kim"}})
		prompt := events.Command{Kind: events.KindSubmit, InputID: "1", By: kim, Prompt: &events.Prompt{Text: "go"}}
		m.Command(now, prompt, decide.Facts{Role: kim.Role})
		m.Start(now)
		m.Take()
		for line := range bytes.Lines(stream) {
			var frame runner.Frame
			if json.Unmarshal(line, &frame) == nil {
				distrustFrame(&frame)
				decideFrame(m, now, frame)
			}
		}
		for _, batch := range m.Take().Commits {
			commit := m.Commit(batch)
			data := commit.Encode()
			if _, err := events.DecodeCommit(data); err != nil || len(data) > events.MaxCommit {
				t.Errorf("a commit of %d bytes: %v", len(data), err)
			}
			for _, e := range batch.Events {
				if isOwnersWord(e.Body) {
					t.Errorf("the runner has written %+v", e.Body)
				}
			}
		}
	})
}

// decideFrame is onFrame without the store.
func decideFrame(m *decide.Machine, now time.Time, frame runner.Frame) {
	switch {
	case frame.Text != nil:
		m.Output(now, *frame.Text, nil)
	case frame.Emit != nil:
		m.Output(now, frame.Emit.Body, nil)
	case frame.Ask != nil:
		ask := frame.Ask
		gate := events.Gate{Kind: ask.Kind, Tool: ask.Tool, Message: ask.Message, Questions: ask.Questions}
		m.Ask(now, decide.AskID(ask.ID), gate, decide.AskFacts{Paths: ask.Paths, Workspace: ask.Workspace})
	case frame.Withdraw != nil:
		m.Withdrawn(now, decide.AskID(frame.Withdraw.Ask), frame.Withdraw.Reason)
	case frame.Delivered != nil:
		m.Delivered(now, decide.AskID(*frame.Delivered))
	case frame.End != nil && frame.End.Error != nil:
		m.End(now, frame.End.Generation, frame.End.Error, decide.TurnFacts{})
	case frame.End != nil:
		m.End(now, frame.End.Generation, nil, decide.TurnFacts{})
	}
	for _, ask := range frame.Waiting {
		m.Remind(now, decide.AskID(ask))
	}
}

func isOwnersWord(body events.Body) bool {
	switch b := body.(type) {
	case events.GateSettled, events.GateDecided, events.InputQueued, events.InputSettled, events.TurnStarted,
		events.SessionConfigured, events.SessionPlaced, events.SessionRewound, events.SessionDeleted,
		events.SessionClaimed, events.BindingAdded, events.GitCommitted, events.RunnerChanged:
		return true
	case events.TurnEnded:
		return b.Receipt.Winner != nil
	case events.Notice:
		return slices.Contains([]string{events.Announced, "turn_lost"}, b.Code)
	}
	return false
}
