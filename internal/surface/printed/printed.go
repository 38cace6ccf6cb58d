// Package printed reads what commands print, so that every surface can show it as
// it was printed: in a fixed-width font, and never as Markdown.
//
// Only colours and weights are kept of a terminal's control sequences. The rest are
// dropped, and none is obeyed, so output cannot erase or overwrite what came before
// it. For the same reason a carriage return starts a line.
package printed

import (
	"iter"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/plain"
)

var shellCallID = lazy.Regexp(`^shell-\d+$`)

// IsShell reports whether a call is the shell agent's, whose output is the turn's reply.
// Logs have no other mark of that: an agent may have any name, and a session may change agents.
func IsShell(t events.Tool) bool {
	return t.Name == "shell" && t.Kind == "execute" && shellCallID().MatchString(t.ID)
}

// IsReply reports whether a turn's reply is a command's output. The turn must be whole.
func IsReply(t events.Turn) bool {
	return slices.ContainsFunc(t.Parts, func(p events.Part) bool { return p.Tool != nil && IsShell(*p.Tool) })
}

var (
	// sequence is a control sequence, an operating system command or a short escape, at the start of text.
	sequence = lazy.Regexp(`^\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[()][0-~]|[78=>Mc])`)
	// unfinished is the start of one, with nothing after it.
	unfinished = lazy.Regexp(`^\x1b(?:\[[0-?]*[ -/]*|\][^\a\x1b\n]*\x1b?|[()])?$`)
)

// maxSequence bounds what is read after an escape. A longer sequence is spelt out.
const maxSequence = 2 << 10

// Spans yields output in runs of one style. The text is safe to show, as that of [plain.Text] is.
// Output that stops inside a sequence may be still growing, so that sequence is left out.
func Spans(output string) iter.Seq2[Style, string] {
	return func(yield func(Style, string) bool) {
		new(Pieces).Spans(output)(yield)
	}
}

// cutSequence slices output around its first control sequence.
func cutSequence(output string) (text, control, rest string) {
	for start := 0; ; start++ {
		offset := strings.IndexByte(output[start:], '\x1b')
		if offset < 0 {
			return output, "", ""
		}
		start += offset
		window := output[start:min(len(output), start+maxSequence)]
		if found := sequence().FindString(window); found != "" {
			return output[:start], found, output[start+len(found):]
		}
		if len(window) < maxSequence && unfinished().MatchString(window) {
			return output[:start], "", ""
		}
	}
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// visible takes text that has no sequences. afterReturn says that a carriage return has just ended the line.
func visible(text string, afterReturn bool) string {
	if afterReturn {
		text = strings.TrimPrefix(text, "\n")
	}
	return plain.Text(lineEndings.Replace(text))
}

// Text is output without its colours.
func Text(output string) string {
	var b strings.Builder
	for _, text := range Spans(output) {
		b.WriteString(text)
	}
	return b.String()
}
