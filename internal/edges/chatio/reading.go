package chatio

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/chat/markup"
)

// The helpers below write what a person sent as Markdown, for an agent to read.

// Quoted marks every line of text as a quotation.
func Quoted(text string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return ""
	}
	return "> " + strings.ReplaceAll(text, "\n", "\n> ")
}

// Fenced is a code block.
func Fenced(language, text string) string { return strings.Trim(markup.Block(language, text), "\n") }

// Link writes out the address behind a label.
func Link(label, address string) string {
	if address == "" || label == "" || label == address {
		return cmp.Or(label, address)
	}
	return label + " (" + address + ")"
}

// Join joins the parts that are not blank.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "" }), separator)
}

var cellEscapes = strings.NewReplacer("|", `\|`, "\n", " ")

// Table takes its first row for the header.
func Table(rows [][]string) string {
	var lines []string
	for i, row := range rows {
		line := "|"
		for _, cell := range row {
			line += " " + cellEscapes.Replace(strings.TrimSpace(cell)) + " |"
		}
		lines = append(lines, line)
		if i == 0 {
			lines = append(lines, "|"+strings.Repeat("---|", len(row)))
		}
	}
	return strings.Join(lines, "\n")
}

// SequelOfText says whether a client may have cut text from a longer one. Clients cut at
// a line or a word somewhere in the second half of the limit, or failing that at the limit.
func SequelOfText(text string, limit int) chat.Sequel {
	switch length := markup.UTF16(text); {
	case length == limit:
		return chat.MoreOfLine
	case length >= limit/2:
		return chat.MoreText
	}
	return ""
}

// Empty reports whether nothing could be read of a message.
func Empty(m chat.Message) bool {
	quotes := slices.ContainsFunc(m.Quotes, func(q chat.Quote) bool { return q.Text != "" || len(q.Attachments) > 0 })
	return m.Text == "" && !m.Mentioned && len(m.Attachments) == 0 && !quotes
}
