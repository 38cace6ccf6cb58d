package describe

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

func TestLastWords(t *testing.T) {
	for script, want := range map[string]string{
		"text:looking tool: text:done": "done", "text:a thought: text:b tool:": "b", "text:a notice:n text:b": "ab", "text:a tool: text:\n": "a", "tool:": "",
	} {
		var turn events.Turn
		for word := range strings.SplitSeq(script, " ") {
			kind, text, _ := strings.Cut(word, ":")
			turn.Parts = append(turn.Parts, events.Part{Kind: events.PartKind(kind), Text: text})
		}
		if got := LastWords(turn); got != want {
			t.Errorf("%q gives %q, want %q", script, got, want)
		}
	}
}
