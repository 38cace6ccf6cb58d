// Package words writes the chat engine's own messages in Markdown, and the data of its buttons.
package words

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
)

// Literal is Markdown that shows plain text as it is, line for line.
func Literal(text string) string {
	lines := strings.Split(plain.Text(text), "\n")
	for i, line := range lines {
		lines[i] = markup.Literal(line)
	}
	return strings.Join(lines, "\n")
}

// Code shows the first line of text in a fixed-width font.
func Code(text string) string { return markup.Code(describe.Brief(plain.Text(text), 160)) }

// Sentence gives a message that may be a phrase a closing full stop. It keeps
// the case, since the first word may be a name.
func Sentence(message string) string {
	if last, _ := utf8.DecodeLastRuneInString(message); unicode.IsLetter(last) || unicode.IsDigit(last) {
		return message + "."
	}
	return message
}

// Warning is Markdown for something that went wrong.
func Warning(message string) string { return "⚠️ " + Hint(Sentence(events.Cut(message, 1500))) }

// Title is what a session's thread and notifications are called, in plain text.
func Title(s events.Summary) string { return cmp.Or(s.Name, s.Title, "Session "+s.ID) }

// Visible drops the control characters that no platform shows.
func Visible(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

var backticked = lazy.Regexp("`[^`\n]+`")

// Hint is [Literal] for Belay's own advice, in which backticks mark words to type.
func Hint(text string) string {
	var b strings.Builder
	done := 0
	for _, at := range backticked().FindAllStringIndex(text, -1) {
		b.WriteString(Literal(text[done:at[0]]))
		b.WriteString(markup.Code(plain.Text(text[at[0]+1 : at[1]-1])))
		done = at[1]
	}
	return b.String() + Literal(text[done:])
}
