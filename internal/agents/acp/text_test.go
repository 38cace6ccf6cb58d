package acp

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

const aPiece = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s",` +
	`"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"a\u00e9\n"}}}}`

// FuzzPieces holds the quick way to what the connection and the driver make of a line.
func FuzzPieces(f *testing.F) {
	f.Add(aPiece)
	f.Add(aPiece + aPiece)
	f.Add(aPiece[:len(aPiece)-1])
	f.Add(`{"id":1,` + aPiece[1:])
	f.Add(strings.Replace(aPiece, `"type":"text"`, `"type":7`, 1))
	f.Add(strings.Replace(aPiece, `"content"`, `"messageId":"m","_meta":{"usage":{"inputTokens":1}},"content"`, 1))
	f.Add(strings.Replace(aPiece, "agent_message_chunk", "tool_call", 1))
	f.Add("1")
	f.Fuzz(func(t *testing.T, line string) {
		var p pieces
		got, ok := p.decode([]byte(line))
		if ok && strings.Count(strings.ToLower(line), `"params"`) == 1 {
			var envelope struct{ ID, Params json.RawMessage }
			if err := json.Unmarshal([]byte(line), &envelope); err != nil || envelope.ID != nil {
				t.Fatalf("it took a line that is no notification: %v", err)
			}
			var want notification
			decodeLeniently(envelope.Params, &want)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
		next, ok := p.decode([]byte(aPiece))
		want := update{SessionUpdate: "agent_message_chunk", Content: block{Type: "text", Text: "aé\n"}}
		if !ok || !reflect.DeepEqual(next, notification{SessionID: "s", Update: want}) {
			t.Errorf("the next line became %+v, %v", next, ok)
		}
	})
}
