package export

import (
	"fmt"
	"io"
	"strings"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/plain"
)

// literal escapes only what could be markup, because people also read the file as it is.
var literal = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "~", `\~`, "[", `\[`, "]", `\]`, "<", `\<`, "&", `\&`, "#", `\#`, "|", `\|`)

// markdown writes a reply again from its parsed form, so that nothing in it can
// be raw HTML, load an image, pose as a turn's heading or leave a fence open.
var markdown = markup.Dialect{Code: fenced, Line: markdownLine}

func fenced(language, text string) string {
	return strings.Trim(markup.Block(language, plain.Text(text)), "\n")
}

// bullet begins an item of a list. Left as it is, a viewer would run the items together.
var bullet = lazy.Regexp(`^( *)• (\S)`)

func markdownLine(spans []markup.Span) string {
	var line strings.Builder
	for i, s := range spans {
		text := literal.Replace(plain.Text(s.Text))
		if s.Code {
			text = markup.Code(plain.Text(s.Text))
		}
		if s.URL != "" {
			text = "[" + text + "](<" + s.URL + ">)"
		}
		if before, ok := strings.CutSuffix(text, "!"); ok && i+1 < len(spans) && spans[i+1].URL != "" {
			text = before + `\!` // or the link would be an image
		}
		line.WriteString(wrap(s, text, [3][2]string{{"**", "**"}, {"*", "*"}, {"~~", "~~"}}))
	}
	// A line of dashes or equals signs would make a heading of the one above.
	if text := strings.TrimSpace(line.String()); text != "" && strings.Trim(text, "-=> \t") == "" {
		return `\` + text
	}
	return bullet().ReplaceAllString(line.String(), "$1- $2")
}

// WriteMarkdown writes a transcript.
func WriteMarkdown(w io.Writer, d Document) error {
	line := func(text string) string { return literal.Replace(plain.Line(text)) }
	if _, err := fmt.Fprintf(w, "# %s\n\n%s\n", line(d.title()), line(d.about())); err != nil {
		return err
	}
	return d.write(w, func(b block) string {
		switch b.Style {
		case "heading":
			return "\n## " + line(b.Text)
		case "prompt", "output":
			return "\n" + fenced("text", b.Text)
		case "reply":
			if b.Continues {
				return rewrite(b.Text, markdown)
			}
			return "\n" + rewrite(b.Text, markdown)
		case "detail":
			return "\n**" + line(b.Label) + "**\n\n" + fenced("text", b.Text)
		case "image":
			return "\n> " + line(attachmentNote(*b.Image))
		}
		return "\n> " + line(b.Text)
	})
}
