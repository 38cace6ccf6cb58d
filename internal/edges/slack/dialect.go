package slack

import (
	"strings"

	"github.com/belay/belay/chat/markup"
)

// Dialect is Slack's mrkdwn. The limit is a section's, so that any message can
// be given buttons; it is in bytes because Slack does not say what it counts.
var Dialect = markup.Dialect{
	Limit:  3000,
	Length: markup.Bytes,
	Line:   renderLine,
	Code: func(_, text string) string {
		return "```\n" + strings.ReplaceAll(escape(text), "```", "`"+gap+"`"+gap+"`"+gap) + "\n```"
	},
	Quote: func(lines string) string { return ">" + strings.ReplaceAll(lines, "\n", "\n>") },
}

// gap is a space of no width. Mrkdwn has no way to escape a marker, but one that
// has space on both sides is text, and one at the edge of a word needs space beside it.
const gap = "\u200b"

// escape also disarms every mention, since they are all written in angle brackets.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

func renderLine(spans []markup.Span) string {
	var b strings.Builder
	for i, s := range spans {
		text, marked := renderSpan(s)
		// Slack reads even an escaped > at the start of a line as a quotation.
		if marked && i > 0 && !strings.HasSuffix(b.String(), " ") || i == 0 && strings.HasPrefix(text, "&gt;") {
			b.WriteString(gap)
		}
		b.WriteString(text)
		if marked && i+1 < len(spans) && !strings.ContainsAny(spans[i+1].Text[:1], " .,:;!?)") {
			b.WriteString(gap)
		}
	}
	return b.String()
}

func renderSpan(s markup.Span) (text string, marked bool) {
	switch {
	case s.URL == s.Text:
		text = "<" + escape(s.URL) + ">"
	case s.URL != "":
		text = "<" + escape(s.URL) + "|" + literal(s.Text) + ">"
	case s.Code && !strings.Contains(s.Text, "`") && strings.TrimSpace(s.Text) != "":
		text = "`" + escape(s.Text) + "`"
		marked = true
	default:
		text = literal(s.Text)
	}
	if strings.Trim(strings.TrimSpace(text), gap) != text {
		return text, marked // A marker beside a space would show.
	}
	for i, on := range []bool{s.Strike, s.Italic, s.Bold} {
		if marker := "~_*"[i : i+1]; on {
			text = marker + text + marker
			marked = true
		}
	}
	return text, marked
}

// literal escapes text, and sets apart each marker that could begin or end a style.
func literal(text string) string {
	text = escape(text)
	var b strings.Builder
	for i := range len(text) {
		c := text[i]
		inert := c != '`' && i > 0 && i+1 < len(text) &&
			(isAlnum(text[i-1]) && isAlnum(text[i+1]) || text[i-1] == ' ' && text[i+1] == ' ')
		if strings.IndexByte("*_~`", c) >= 0 && !inert {
			b.WriteString(gap + string(c) + gap)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

func isAlnum(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
