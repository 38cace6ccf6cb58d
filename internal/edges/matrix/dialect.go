package matrix

import (
	"html"
	"strings"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/lazy"
)

// Dialect is the HTML that Matrix clients show, with newlines where [formatted] puts breaks.
// An event may have 64 KiB, and holds the text twice, with JSON's escapes.
var Dialect = markup.Dialect{
	Limit:  12_000,
	Length: markup.Bytes,
	Line:   renderLine,
	Code: func(language, text string) string {
		if language == "" {
			return "<pre><code>" + escape(text) + "</code></pre>"
		}
		return `<pre><code class="language-` + language + `">` + escape(text) + "</code></pre>"
	},
	Quote: func(lines string) string { return "<blockquote>" + lines + "</blockquote>" },
}

var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

// renderLine keeps a line's indent, which HTML would drop.
func renderLine(spans []markup.Span) string {
	var b strings.Builder
	for _, s := range spans {
		text := escape(s.Text)
		for _, style := range []struct {
			on  bool
			tag string
		}{{s.Code, "code"}, {s.Strike, "del"}, {s.Italic, "em"}, {s.Bold, "strong"}} {
			if style.on {
				text = "<" + style.tag + ">" + text + "</" + style.tag + ">"
			}
		}
		if s.URL != "" {
			text = `<a href="` + escape(s.URL) + `">` + text + "</a>"
		}
		b.WriteString(text)
	}
	line := strings.TrimLeft(b.String(), " ")
	return strings.Repeat("&nbsp;", b.Len()-len(line)) + line
}

var (
	// A break matches a block too, whose own newlines stay as they are and which needs no break after it.
	breaks = lazy.Regexp(`(?s)\n?<pre>.*?</pre>\n?|\n?<blockquote>|</blockquote>\n?|\n`)
	link   = lazy.Regexp(`<a href="([^"]*)">(.*?)</a>`)
	tags   = lazy.Regexp(`<[^>]*>`)
)

// formatted is a rendered piece as a message's formatted_body.
func formatted(piece string) string {
	return breaks().ReplaceAllStringFunc(piece, func(found string) string {
		if found == "\n" {
			return "<br>"
		}
		return strings.Trim(found, "\n")
	})
}

// wordJoiner is invisible.
const wordJoiner = "\u2060"

// plainBody is a rendered piece as a message's body, for notifications and for clients
// without HTML. A server that is older than m.mentions looks there for "@room".
func plainBody(piece string) string {
	piece = link().ReplaceAllStringFunc(piece, func(found string) string {
		parts := link().FindStringSubmatch(found)
		if parts[1] == parts[2] {
			return parts[1]
		}
		return parts[2] + " (" + parts[1] + ")"
	})
	text := html.UnescapeString(tags().ReplaceAllString(strings.ReplaceAll(piece, "&nbsp;", " "), ""))
	return strings.ReplaceAll(text, "@room", "@"+wordJoiner+"room")
}
