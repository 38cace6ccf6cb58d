package openai

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/belay/belay/internal/agents/model/llm"
)

// extras are what a server added to a reply with calls, and must be given back
// with it. They are stored as the signature of an empty thought.
type extras struct {
	// Details are OpenRouter's reasoning_details.
	Details []detail `json:"details,omitempty"`
	// Calls has the extra_content of calls, by their place. Google's signature is there.
	Calls map[int]json.RawMessage `json:"calls,omitempty"`
}

const extrasTag = "extras:"

// unsigned is what Google takes for a call that another model made.
var unsigned = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)

func (e extras) block() llm.Block {
	data, _ := json.Marshal(e) // It all came from JSON.
	return llm.Block{Kind: llm.Thought, Signature: extrasTag + string(data)}
}

func extrasOf(blocks []llm.Block) extras {
	for _, b := range blocks {
		var e extras
		if data, ok := strings.CutPrefix(b.Signature, extrasTag); ok && json.Unmarshal([]byte(data), &e) == nil {
			return e
		}
	}
	return extras{}
}

type detail = map[string]any

// growingFields names the field that comes in pieces, for each type of detail that has one.
var growingFields = map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}

// joinDetails makes one detail of the pieces of each, since a signature is of the whole.
func joinDetails(pieces []detail) (whole []detail) {
	var text strings.Builder
	open := "" // the type of the last detail, until it is signed
	for _, piece := range pieces {
		kind, _ := piece["type"].(string)
		field := growingFields[kind]
		if field == "" || kind != open {
			whole = append(whole, detail{})
			text.Reset()
		}
		last := whole[len(whole)-1]
		maps.Copy(last, piece)
		if field != "" {
			more, _ := piece[field].(string)
			text.WriteString(more)
			last[field] = text.String()
		}
		open = kind
		if signature, _ := piece["signature"].(string); signature != "" {
			open = ""
		}
	}
	return whole
}
