package describe

import (
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
)

func TestCardHoldsEveryValue(t *testing.T) {
	for _, input := range []string{`{"command":"ls","sandbox":"off"}`, `{"command":"rm"}`, `{"command":"rm","command":"ls"}`, `["ls"]`, `not json`} {
		if card := Gate(events.Gate{Tool: &events.Tool{Command: "ls", Input: input}}); !strings.Contains(card, input) {
			t.Errorf("the card hides %s:\n%s", input, card)
		}
	}
	card := Gate(events.Gate{ID: "g1-1", Message: "why", Tool: &events.Tool{
		Name: "drop_all", Kind: "edit", Command: "a  <b>\nc", Input: `{"command": "a  <b>\nc"}`, Paths: []string{"x", "y"},
		Diffs: []events.Diff{{Path: "x", Old: "1\n2\n", New: "1\n3\n"}},
	}})
	if want := "Permission g1-1: drop_all (edit)\n$ a  <b>\nc\nPath: y\n--- x\n+++ x\n@@ -1,2 +1,2 @@\n 1\n-2\n+3\nwhy"; card != want {
		t.Errorf("the card is:\n%s", card)
	}
	preview, _ := events.Abridge(events.Gate{Tool: &events.Tool{Command: strings.Repeat("x", 100_000)}})
	if !strings.Contains(Gate(preview), "[cut: ") {
		t.Error("a preview is not marked")
	}
}

func TestWording(t *testing.T) {
	clip := func(text string, lines, bytes int) string {
		clipped, _ := Clip(text, lines, bytes)
		return clipped
	}
	for _, c := range [][2]string{
		{clip("a\nb\n", 2, 9), "a\nb\n"}, {clip("a\nb\nc", 2, 9), "a\nb\n[cut: 1 more byte not shown]"}, {clip("ééééé", 2, 8), "éé\n[cut: 6 more bytes not shown]"},
		{Brief("ls\nrm", 9), "ls …"}, {Number(-123456), "-123,456"}, {Number(1000), "1,000"},
		{Span(-time.Second), "0s"}, {Span(59600 * time.Millisecond), "1m"}, {Span(90 * time.Minute), "1h30m"}, {Span(72 * time.Hour), "3d"},
		{Usage(events.Usage{InputTokens: 1000, OutputTokens: 5, Cost: 0.002, Currency: "USD"}), "1,005 tokens (1,000 in, 5 out), 0.0020 USD"},
		{Diff(events.Diff{Path: "a", New: "x\n"}), "--- /dev/null\n+++ a\n@@ -0,0 +1 @@\n+x\n"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q; want %q", c[0], c[1])
		}
	}
}
