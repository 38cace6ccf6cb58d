package term

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// styledRun is all that may hold an escape: one style, some text on one line, and a reset.
var styledRun = regexp.MustCompile(`\x1b\[([0-9;]+)m([^\x1b\n]+)\x1b\[0m`)

// spelt writes each character after its style, so that where a run was split does not matter.
func spelt(screen string) string {
	return styledRun.ReplaceAllStringFunc(screen, func(run string) (text string) {
		m := styledRun.FindStringSubmatch(run)
		for _, r := range m[2] {
			text += "<" + m[1] + ">" + string(r)
		}
		return text
	})
}

func TestOutputKeepsOnlyItsColours(t *testing.T) {
	const output = "  \x1b[01;31m\x1b[Ka\nb\x1b[m\t2*3\x1b[2J\x1b]0;title\a\x1b[8m c\a\x1b[42md"
	const coloured = "  \x1b[1;31ma\x1b[0m\n\x1b[1;31mb\x1b[0m\t2*3 c\\x07\x1b[42md\x1b[0m"
	if got := (Output{Colour: true}).Printed(output); got != coloured {
		t.Errorf("a terminal gets %q", got)
	}
	if got := (Output{}).Printed(output); got != "  a\nb\t2*3 c\\x07d" {
		t.Errorf("a file gets %q", got)
	}
}

func TestOutputIsTheSameHoweverItIsSplit(t *testing.T) {
	fragments := []string{
		"a", " ", "\n", "\r", "\a", "\x1b", "\x1b[", "m", "\u009b", "\u202e",
		"\x1b[31m", "\x1b[1;44m", "\x1b[0m", "\x1b[2J", "\x1b]0;t\x1b\\", "\x1bP",
	}
	call := events.Tool{ID: "shell-1", Name: "shell", Kind: "execute", Status: events.ToolRunning}
	rapid.Check(t, func(t *rapid.T) {
		output := strings.Join(rapid.SliceOf(rapid.SampledFrom(fragments)).Draw(t, "output"), "")
		var screen, notes strings.Builder
		out := Output{W: &screen, Terminal: true, Colour: true}
		s := &session{view: &Renderer{Reply: out, Notes: Output{W: &notes}, Only: "mine"}}
		s.emit(true, events.TurnStarted{Generation: 1, Admission: "mine"}, events.ToolUpdated{Tool: call})
		for rest := []rune(output); len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "piece")
			s.emit(true, events.Chunk{Kind: events.PartText, Text: string(rest[:n])})
			rest = rest[n:]
		}
		got := spelt(screen.String())
		if want := spelt(out.Printed(output)); got != want || plain.Text(got) != got {
			t.Fatalf("%q is shown as %q, and not %q", output, got, want)
		}
	})
}
