// Package term shows sessions on a terminal, a line at a time: one renderer for
// following a turn, watching a session and replaying a log, and the questions
// asked at gates.
//
// Agents' and users' text passes through package plain before it is written, and
// commands' output through package printed. The one exception is a reply that goes
// to a file or a pipe, which is exact.
package term

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/belay/belay/internal/plain"
)

// Style is how a line looks where there is colour.
type Style string

// The styles, as SGR parameters.
const (
	Plain Style = ""
	Bold  Style = "1"
	Faint Style = "2"
	Bad   Style = "31"
	Good  Style = "32"
	Alert Style = "33"
)

// Output is a stream that people may be reading.
type Output struct {
	W io.Writer
	// Terminal says that W is one, and Colour that it may be styled.
	Terminal, Colour bool
}

// NewOutput finds out what w is. It honours NO_COLOR and TERM=dumb.
func NewOutput(w io.Writer) Output {
	f, ok := w.(*os.File)
	terminal := ok && term.IsTerminal(int(f.Fd()))
	return Output{
		W:        w,
		Terminal: terminal,
		Colour:   terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && enableColour(f),
	}
}

// Paint makes text safe, and styles it.
func (o Output) Paint(style Style, text string) string {
	text = plain.Text(text)
	if !o.Colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Line writes text safely, and ends the line.
func (o Output) Line(style Style, text string) { o.write(o.Paint(style, text) + "\n") }

// JSON writes v on one line. On a terminal, what JSON leaves raw and could still do harm is escaped.
func (o Output) JSON(v any) error {
	line, err := plain.JSONLine(v)
	if err != nil {
		return err
	}
	text := string(line)
	if o.Terminal {
		text = plain.Text(text)
	}
	_, err = io.WriteString(o.W, text)
	return err
}

// write drops errors: a closed pipe ends the program by signal, and there is nowhere to report any other.
func (o Output) write(text string) { _, _ = io.WriteString(o.W, text) }

// shares reports whether both streams end up in one place.
func (o Output) shares(other Output) bool {
	a, isFile := o.W.(*os.File)
	b, otherIsFile := other.W.(*os.File)
	if !isFile || !otherIsFile {
		return o.W == other.W
	}
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return o.Terminal && other.Terminal || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// gutter puts a mark before every line, so that quoted text cannot pass for Belay's own.
func gutter(mark, text string) string {
	return mark + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+mark)
}
