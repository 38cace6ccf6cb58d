package openai

import (
	"testing"

	"github.com/belay/belay/internal/agents/model/llm"
)

func TestOnlyOpenAIItselfGetsResponsesUnasked(t *testing.T) {
	for address, want := range map[string]bool{
		"":                                  true,
		"https://api.openai.com/v1":         true,
		"https://eu.api.openai.com/v1":      true,
		"https://api.openai.com.example/v1": false,
		"http://127.0.0.1:11434/v1":         false,
	} {
		if _, got := New(llm.Server{URL: address}).(*responder); got != want {
			t.Errorf("%q: got %v, want %v", address, got, want)
		}
	}
}
