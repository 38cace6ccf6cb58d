package config

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/config/setting"
)

// Error is a fault in the configuration, for which programs exit with status 2.
type Error = setting.Error

// Load reads the file at path, or gives the defaults if path is empty. It reads
// no secret. Every error is an [*Error].
func Load(path string) (*Config, error) {
	c := defaults()
	if path == "" {
		return c, nil
	}
	var err error
	c.Path, err = setting.Absolute("", path)
	if err != nil {
		return nil, &Error{File: path, Err: err}
	}
	text, err := setting.ReadText(c.Path)
	if err != nil {
		return nil, &Error{File: path, Err: err}
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	var document map[string]any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		line, err := explainSyntax(text, err)
		return nil, &Error{File: path, Line: line, Err: err}
	}
	b := binder{dir: filepath.Dir(c.Path), places: locate(text)}
	if f := b.bind(reflect.ValueOf(c).Elem(), document, nil, ""); f != nil {
		return nil, &Error{File: path, Line: 1 + strings.Count(text[:b.places.offset(f.at)], "\n"), Err: f}
	}
	c.secretFiles = b.secretFiles
	c.secretVariables = append(b.secretVariables, c.Traces.secretVariables()...)
	return c, nil
}

// explainSyntax never quotes the line, which may hold a secret.
func explainSyntax(text string, err error) (line int, _ error) {
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return 0, err
	}
	lines := strings.Split(text, "\n")
	line, _ = decode.Position()
	line = max(1, min(line, len(lines)))
	source := lines[line-1]
	message := strings.TrimPrefix(err.Error(), "toml: ")
	_, value, assigns := strings.Cut(source, "=")
	value = strings.TrimSpace(value)
	switch {
	case strings.Contains(message, "already"):
		message += "; keep only one"
	case strings.ContainsAny(source, "“”„‘’«»"):
		message = `this line has curly quotes; TOML needs straight ones (")`
	case strings.ContainsAny(source, "\u00a0\u200b\u202f\u3000\ufeff"):
		message = "this line has a no-break or invisible space; type it again with plain spaces"
	case strings.HasPrefix(strings.TrimSpace(source), "```"):
		message = "this line is a Markdown fence, which is no part of the example that it came with; remove it"
	case strings.Contains(source, "\r"):
		message = "this line has a lone carriage return; save the file with LF or CRLF line endings"
	case strings.Contains(source, `\`):
		message += `; put text with backslashes in single quotes, like 'C:\work'`
	case assigns && value != "" && !strings.ContainsAny(value, `"'[{`):
		message = `this value is not a number, true or false; put text, durations and sizes in quotes, like "30m"`
	case !assigns && strings.Contains(source, ":"):
		message += "; write key = value"
	}
	return line, errors.New(message)
}
