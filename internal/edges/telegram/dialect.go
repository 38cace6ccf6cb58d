package telegram

import (
	"strings"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/lazy"
)

// Dialect is Telegram's HTML. Telegram counts code points and leaves out the
// tags, so counting UTF-16 and the tags too errs on the safe side.
var Dialect = markup.Dialect{
	Limit:  4096,
	Length: markup.UTF16,
	Line:   renderLine,
	Code: func(language, text string) string {
		if language == "" {
			return tag("pre", escape(text))
		}
		return `<pre><code class="language-` + language + `">` + escape(text) + "</code></pre>"
	},
	Quote: func(lines string) string { return tag("blockquote", lines) },
}

var (
	escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	// username also matches a lone @, whose name may follow in another style.
	username = lazy.Regexp(`\B@[\w@]*`)
)

// wordJoiner is invisible, and ends a username.
const wordJoiner = "\u2060"

func tag(name, inner string) string { return "<" + name + ">" + inner + "</" + name + ">" }

// renderLine sets each @name as code, where it notifies nobody and can still be copied.
func renderLine(spans []markup.Span) string {
	var b strings.Builder
	for _, s := range spans {
		text := escape(s.Text)
		switch {
		case s.URL != "": // A link cannot hold code.
			text = `<a href="` + escape(s.URL) + `">` + strings.ReplaceAll(text, "@", "@"+wordJoiner) + "</a>"
		case s.Code:
			text = tag("code", text)
		case strings.Contains(text, "@"):
			text = username().ReplaceAllString(text, "<code>$0</code>")
		}
		if s.Strike {
			text = tag("s", text)
		}
		if s.Italic {
			text = tag("i", text)
		}
		if s.Bold {
			text = tag("b", text)
		}
		b.WriteString(text)
	}
	return b.String()
}
