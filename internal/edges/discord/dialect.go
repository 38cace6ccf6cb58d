package discord

import (
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/lazy"
)

// Dialect is Discord's Markdown. Mentions are disarmed by the allowed_mentions of each request.
var Dialect = markup.Dialect{
	Limit:  2000,
	Length: utf8.RuneCountInString,
	Line:   renderLine,
	Code: func(language, text string) string {
		return "```" + language + "\n" + strings.ReplaceAll(text, "```", "`"+gap+"`"+gap+"`"+gap) + "\n```"
	},
	Quote: func(lines string) string { return "> " + strings.ReplaceAll(lines, "\n", "\n> ") },
}

// gap is a space of no width. It keeps apart markers that would read as one.
const gap = "\u200b"

// opener matches what makes a line a heading, a list or a quotation, up to the character to escape.
var opener = lazy.Regexp(`^\s*(?:[#>+-]|\d+\.)`)

// escape disarms what is markup anywhere. A colon may begin an emoji's name, or
// make an address a link, inside which backslashes would show.
func escape(text string) string {
	var b strings.Builder
	for i := range len(text) {
		c := text[i]
		if strings.IndexByte("\\*_~`|<[]", c) >= 0 || c == ':' && i+1 < len(text) && text[i+1] > ' ' {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}

func renderLine(spans []markup.Span) string {
	var b strings.Builder
	afterMarker := false
	for _, s := range spans {
		text := renderSpan(s)
		marked := s != markup.Span{Text: s.Text}
		if marked && afterMarker {
			b.WriteString(gap)
		}
		b.WriteString(text)
		afterMarker = marked
	}
	line := b.String()
	if n := len(opener().FindString(line)); n > 0 {
		return line[:n-1] + `\` + line[n-1:]
	}
	return line
}

// markupInLabel matches what cannot be a link's label, where a backslash escapes nothing.
var markupInLabel = lazy.Regexp("[\\\\*~`|<\\[\\]]|_.*_|:.*:|://")

func renderSpan(s markup.Span) (text string) {
	switch {
	case s.URL == s.Text:
		text = "<" + s.URL + ">"
	case s.URL != "" && !markupInLabel().MatchString(s.Text):
		text = "[" + s.Text + "](<" + s.URL + ">)"
	case s.URL != "":
		text = escape(s.Text) + " (<" + s.URL + ">)"
	case !s.Code || strings.Contains(s.Text, "``") || strings.TrimSpace(s.Text) == "":
		text = escape(s.Text)
	case strings.Contains(s.Text, "`"):
		text = "``" + gap + s.Text + gap + "``"
	default:
		text = "`" + s.Text + "`"
	}
	if strings.TrimSpace(text) != text {
		return text // A marker beside a space would show.
	}
	if s.Strike {
		text = "~~" + text + "~~"
	}
	if s.Italic {
		text = "*" + text + "*"
	}
	if s.Bold {
		text = "**" + text + "**"
	}
	return text
}
