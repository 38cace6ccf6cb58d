// Package markup renders Markdown for chat platforms and splits it into messages.
//
// Text is parsed once, into lines of styled spans. Messages are cut from those
// lines and each is rendered alone, so no cut can fall inside an escape, a tag or
// a fence, and a code block that spans messages is closed and opened again.
//
// The Markdown is GitHub's, less the parts that hide text or let later text
// change earlier text: HTML, link reference definitions and underlined headings
// are shown as they were written. A line break stays a line break.
package markup

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A Dialect says how a platform writes text and how much of it fits a message.
// Each function that is nil has a plain-text default, so a platform with no
// markup sets only Limit.
//
// The functions receive untrusted text. They must escape whatever the platform
// would read as markup or as a mention.
type Dialect struct {
	// Limit is the greatest Length of a message. Zero means no limit.
	// It must leave room for one character with all its markup.
	Limit int
	// Length measures a rendered message: [Bytes], [UTF16] or, by default, in code points.
	Length func(rendered string) int
	// Line renders one line, which holds no newline.
	Line func(spans []Span) string
	// Code renders a code block, which has no final newline. The language may be
	// empty, and needs no escaping.
	Code func(language, text string) string
	// Quote marks rendered lines as a quotation. Quotations never nest or hold code blocks.
	Quote func(rendered string) string
}

// A Span is a run of text in one style. It is never empty, and a bold, italic or
// struck span neither begins nor ends with white space unless it is code or a link.
type Span struct {
	Text                       string
	Bold, Italic, Strike, Code bool
	// URL makes the span a link. Its scheme is http, https or mailto, and it holds
	// no white space, quotes, brackets, bars, backticks or backslashes.
	URL string
}

// Bytes measures text in bytes of UTF-8.
func Bytes(s string) int { return len(s) }

// UTF16 measures text in UTF-16 code units.
func UTF16(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

func (d Dialect) withDefaults() Dialect {
	if d.Length == nil {
		d.Length = utf8.RuneCountInString
	}
	if d.Line == nil {
		d.Line = plainLine
	}
	if d.Code == nil {
		d.Code = func(_, text string) string { return text }
	}
	if d.Quote == nil {
		d.Quote = func(s string) string { return "> " + strings.ReplaceAll(s, "\n", "\n> ") }
	}
	return d
}

// plainLine drops styles, and writes a link's address after its last span.
func plainLine(spans []Span) string {
	var b strings.Builder
	for i, s := range spans {
		b.WriteString(s.Text)
		ends := i+1 == len(spans) || spans[i+1].URL != s.URL
		if s.URL != "" && s.URL != s.Text && ends {
			b.WriteString(" (" + s.URL + ")")
		}
	}
	return b.String()
}
