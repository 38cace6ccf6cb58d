// Package payloads reads a webhook's body, however it was saved or sent, as one
// JSON object, and finds fields in it. Numbers keep every digit.
package payloads

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// ErrMediaType says that a body is of a kind that cannot be read.
var ErrMediaType = &events.Error{Code: "unsupported_media_type", Message: "the body is neither JSON nor a form"}

const (
	formType = "application/x-www-form-urlencoded"
	wrapper  = "payload="
	// maxRatio bounds the work that a stranger's small, compressed body can cause.
	maxRatio = 200
)

// TooLarge is the error for a body past its limit.
func TooLarge(limit int64) error {
	return events.ErrTooLarge.With("the body is larger than the limit of %d bytes (the route's max_body)", limit)
}

// Meter wraps a reader of inflated bytes, to charge for them. It may be nil.
type Meter func(io.Reader) io.Reader

// Inflate undoes a Content-Encoding. gzip is recognised without one.
func Inflate(body []byte, encoding string, limit int64, meter Meter) ([]byte, error) {
	var r io.Reader
	var err error
	encoding = strings.ToLower(strings.TrimSpace(encoding))
	switch {
	case encoding == "gzip" || encoding == "x-gzip" || bytes.HasPrefix(body, []byte("\x1f\x8b")):
		encoding = "gzip"
		r, err = gzip.NewReader(bytes.NewReader(body))
	case encoding == "deflate":
		r, err = zlib.NewReader(bytes.NewReader(body))
	case encoding == "" || encoding == "identity" || encoding == "utf-8": // the last is a common slip
		return body, nil
	default:
		return nil, ErrMediaType.With("the Content-Encoding %q is not supported; use gzip, deflate or none",
			events.Cut(encoding, 40))
	}
	if err == nil {
		if meter != nil {
			r = meter(r)
		}
		body, err = io.ReadAll(io.LimitReader(r, limit+1))
	}
	switch {
	case errors.Is(err, events.ErrUnavailable):
		return nil, err
	case err != nil:
		return nil, events.ErrInvalid.With("the body is not valid %s data: %v", encoding, err)
	case int64(len(body)) > limit:
		return nil, TooLarge(limit)
	}
	return body, nil
}

// InflateUnsigned is [Inflate] for a body that is not yet authenticated.
func InflateUnsigned(body []byte, encoding string, limit int64, meter Meter) ([]byte, error) {
	return Inflate(body, encoding, min(limit, maxRatio*int64(len(body))), meter)
}

// Wrapped reports whether a body is a form that begins with a payload field.
func Wrapped(body []byte) bool { return bytes.HasPrefix(body, []byte(wrapper)) }

// Unwrap returns what is in the field of a [Wrapped] body.
func Unwrap(body []byte) ([]byte, error) {
	inner, err := url.QueryUnescape(string(body[len(wrapper):]))
	return []byte(inner), err
}

// Decode reads JSON or a form. A form whose payload field holds a JSON object is that object.
func Decode(body []byte, contentType string, maxDepth int) (Payload, error) {
	kind, params, _ := mime.ParseMediaType(contentType) // Without a type that parses, the body speaks for itself.
	text, err := toUTF8(body, params["charset"])
	if err != nil {
		return Payload{}, err
	}
	switch start := strings.TrimSpace(text); {
	case start == "":
		return Payload{}, events.ErrInvalid.With("the body is empty; send a JSON object")
	case start[0] == '{' || start[0] == '[': // whatever the type: curl calls everything a form
	case kind == formType && strings.Contains(start, "="):
		if text, err = formToJSON(start, params["charset"]); err != nil {
			return Payload{}, err
		}
	case strings.HasPrefix(kind, "multipart/") || strings.HasSuffix(kind, "xml"):
		return Payload{}, ErrMediaType.With("the body is %s; send application/json or %s",
			events.Cut(kind, 80), formType)
	}
	if err := checkJSON(text, maxDepth); err != nil {
		return Payload{}, err
	}
	return Payload{body: gjson.Parse(strings.TrimSpace(text))}, nil
}

// toUTF8 believes a byte-order mark before a declared charset.
func toUTF8(data []byte, charset string) (string, error) {
	marked := false
	for _, mark := range []string{"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"} {
		marked = marked || bytes.HasPrefix(data, []byte(mark))
	}
	if charset != "" && !marked {
		encoding, err := htmlindex.Get(charset)
		if err != nil {
			return "", ErrMediaType.With("the charset %q is unknown; send UTF-8", events.Cut(charset, 40))
		}
		// UTF-8's own decoder would replace bad bytes without a word.
		if name, _ := htmlindex.Name(encoding); name != "utf-8" {
			if data, err = encoding.NewDecoder().Bytes(data); err != nil {
				return "", events.ErrInvalid.With("the body is not %s text: %v", name, err)
			}
		}
	}
	text, err := plain.Decode(data)
	if err != nil {
		return "", events.ErrInvalid.With("the body cannot be read: %v, or name its charset in Content-Type", err)
	}
	return text, nil
}

func formToJSON(form, charset string) (string, error) {
	values, err := url.ParseQuery(strings.ReplaceAll(form, ";", "%3B"))
	if err != nil {
		return "", events.ErrInvalid.With("the body is not a valid form: %v", err)
	}
	decode := func(text string) string {
		// What was not escaped is UTF-8 already, and so is all of a UTF-16 form.
		if strings.HasPrefix(strings.ToLower(charset), "utf-16") || !isASCII(form) {
			charset = ""
		}
		text, bad := toUTF8([]byte(text), charset)
		if bad != nil {
			err = bad
		}
		return text
	}
	if inner := decode(values.Get("payload")); strings.IndexAny(strings.TrimSpace(inner), "{[") == 0 {
		return inner, err
	}
	object := map[string]any{}
	for name, list := range values {
		for i := range list {
			list[i] = decode(list[i])
		}
		name = decode(name)
		if len(list) == 1 {
			object[name] = list[0]
		} else {
			object[name] = list
		}
	}
	return encode(object), err
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= 0x80 })
}

func checkJSON(text string, maxDepth int) error {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '}', ']':
			depth--
		case '{', '[':
			depth++
			if depth > maxDepth {
				return events.ErrTooLarge.With(
					"the JSON is nested deeper than the limit of %d levels (the route's max_depth)", maxDepth)
			}
		}
	}
	if !gjson.Valid(text) {
		err := json.Unmarshal([]byte(text), &struct{}{})
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line := 1 + strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
			return events.ErrInvalid.With("the body is not valid JSON: %v, on line %d", err, line)
		}
		return events.ErrInvalid.With("the body is not valid JSON")
	}
	switch strings.TrimSpace(text)[0] {
	case '{':
		return nil
	case '[':
		return events.ErrInvalid.With("the body is a JSON array; send one object in each request")
	}
	return events.ErrInvalid.With("the body is a single JSON value; send an object")
}

// stringEnd returns the index after the JSON string that opens at start.
func stringEnd(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

func encode(v any) string { return string(plain.JSON(v)) }
