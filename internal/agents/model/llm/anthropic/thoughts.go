package anthropic

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agents/model/llm"
)

// A stored signature is "after:DIGEST:KIND:DATA". The digest is of all that the
// request held, and older logs have signatures without it.
const (
	after    = "after:"
	signed   = "signed:"
	redacted = "redacted:"
)

// keepValidThoughts leaves out each thought whose system prompt, tools or
// earlier messages are no longer what they were, since Anthropic refuses it.
// It also returns how the signatures of the reply are to begin.
func keepValidThoughts(r llm.Request) (messages []llm.Message, binding string) {
	hash := sha256.New()
	extend := func(value any) string {
		_ = json.NewEncoder(hash).Encode(value) // These values came from JSON, and a hash takes any bytes.
		return fmt.Sprintf("%s%x:", after, hash.Sum(nil)[:12])
	}
	binding = extend([]any{r.System, r.Tools})
	for _, m := range r.Messages {
		m.Blocks = slices.Clone(m.Blocks)
		for i, b := range m.Blocks {
			m.Blocks[i].Signature = strings.TrimPrefix(b.Signature, binding)
		}
		m.Blocks = slices.DeleteFunc(m.Blocks, func(b llm.Block) bool { return strings.HasPrefix(b.Signature, after) })
		messages = append(messages, m)
		binding = extend(m)
	}
	return messages, binding
}
