// Package templates fills {a.b.0.c} in a text from a payload. It makes one
// pass, so braces in a payload stay text. {{a}} gives {a}.
package templates

import (
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/payloads"
	"github.com/belay/belay/internal/lazy"
)

const pathForm = `[\pL_][\pL\pN_-]*(?:\\?\.(?:[\pL\pN_/-]+|\*))*`

var placeholder = lazy.Regexp(`\{\{` + pathForm + `\}\}|\{` + pathForm + `\}`)

// Template is a parsed text. Braces around anything but a path are text.
type Template struct {
	texts []string // one more than there are paths
	paths []payloads.Path
}

// Parse reads a template.
func Parse(source string) Template {
	t := Template{texts: []string{""}}
	from := 0
	for _, at := range placeholder().FindAllStringIndex(source, -1) {
		last := &t.texts[len(t.texts)-1]
		inner := source[at[0]+1 : at[1]-1]
		*last = *last + source[from:at[0]]
		from = at[1]
		if path, err := payloads.ParsePath(inner); err == nil {
			t.texts = append(t.texts, "")
			t.paths = append(t.paths, path)
		} else {
			*last += inner // the braces were doubled
		}
	}
	t.texts[len(t.texts)-1] += source[from:]
	return t
}

// Fixed reports whether the template takes nothing from a payload.
func (t Template) Fixed() bool { return len(t.paths) == 0 }

// Prefix is the text before the first placeholder.
func (t Template) Prefix() string { return t.texts[0] }

// Render fills the template. A field that is absent or null gives no text, and is listed.
func (t Template) Render(p payloads.Payload) (text string, missing []string) {
	var b strings.Builder
	for i, path := range t.paths {
		value := p.Get(path)
		if !value.Exists() {
			missing = append(missing, path.String())
		}
		b.WriteString(t.texts[i])
		b.WriteString(value.Text())
	}
	b.WriteString(t.texts[len(t.paths)])
	return b.String(), missing
}

// Strict fills a template that says where a reply goes: each field must be a
// string or a number. Each goes through escape, unless it begins the text.
func (t Template) Strict(p payloads.Payload, escape func(string) string) (string, error) {
	text := t.texts[0]
	for i, path := range t.paths {
		value := p.Get(path).Key()
		if value == "" {
			return "", events.ErrInvalid.With(
				"the reply's address needs the field %s, which is missing, blank, or not a string or number", path)
		}
		if text != "" {
			value = escape(value)
		}
		text += value + t.texts[i+1]
	}
	return text, nil
}
