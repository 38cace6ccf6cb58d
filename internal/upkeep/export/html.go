package export

import (
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// The policy lets the page run no script and fetch nothing.
const htmlHead = `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>%[1]s</title>
<style>
:root { color-scheme: light dark; --faint: light-dark(#5c6370, #9aa1ad); --fill: light-dark(#f2f3f5, #22262c); }
body { font: 16px/1.55 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { font-size: .85rem; color: var(--faint); border-top: 1px solid var(--fill); margin-top: 2rem; padding-top: 1rem; }
.prompt, .reply, pre { white-space: pre-wrap; margin: .75rem 0; }
.prompt, pre { background: var(--fill); border-radius: .5rem; padding: .6rem .9rem; }
pre, code { font: .85rem/1.5 ui-monospace, monospace; }
.note, summary { color: var(--faint); font-size: .875rem; }
blockquote { border-left: 3px solid var(--fill); margin: 0; padding-left: 1rem; }
img { max-width: 100%%; }
</style>
<h1>%[1]s</h1>
<p class="note">%[2]s</p>
`

var hypertext = markup.Dialect{
	Code:  func(_, text string) string { return "<pre>" + escape(text) + "</pre>" },
	Quote: func(rendered string) string { return "<blockquote>" + rendered + "</blockquote>" },
	Line: func(spans []markup.Span) string {
		var line strings.Builder
		for _, s := range spans {
			text := escape(s.Text)
			if s.Code {
				text = "<code>" + text + "</code>"
			}
			if s.URL != "" {
				text = `<a rel="noreferrer" href="` + html.EscapeString(s.URL) + `">` + text + "</a>"
			}
			line.WriteString(wrap(s, text, [3][2]string{{"<b>", "</b>"}, {"<i>", "</i>"}, {"<s>", "</s>"}}))
		}
		return line.String()
	},
}

func escape(text string) string { return html.EscapeString(plain.Text(text)) }

// WriteHTML writes a transcript as one file, with its images inside it.
func WriteHTML(w io.Writer, d Document) error {
	if _, err := fmt.Fprintf(w, htmlHead, escape(d.title()), escape(d.about())); err != nil {
		return err
	}
	return d.write(w, func(b block) string {
		switch b.Style {
		case "heading":
			return "<h2>" + escape(b.Text) + "</h2>"
		case "reply":
			text := rewrite(b.Text, hypertext)
			if !b.Continues {
				text = `<div class="reply">` + text
			}
			if !b.More {
				text += "</div>"
			}
			return text
		case "output":
			// A browser drops the newline that follows the tag, and so keeps one that the output begins with.
			return "<pre>\n" + escape(b.Text) + "</pre>"
		case "detail":
			return "<details><summary>" + escape(b.Label) + "</summary><pre>" + escape(b.Text) + "</pre></details>"
		case "image":
			return d.image(*b.Image)
		}
		return `<p class="` + b.Style + `">` + escape(b.Text) + "</p>"
	})
}

// image embeds what the bytes show to be a picture, and only names anything else.
func (d Document) image(a events.Attachment) string {
	note := escape(attachmentNote(a))
	if d.Load != nil && strings.HasPrefix(a.MediaType, "image/") {
		data, err := d.Load(a.Blob)
		if kind := http.DetectContentType(data); err == nil && slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
			return `<img alt="` + note + `" src="data:` + kind + ";base64," + base64.StdEncoding.EncodeToString(data) + `">`
		}
	}
	return `<p class="note">` + note + "</p>"
}
