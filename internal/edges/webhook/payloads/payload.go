package payloads

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Payload is a body, and what came with it.
type Payload struct {
	// Event is the delivery's type, or empty.
	Event  string
	Header http.Header
	body   gjson.Result
}

// Of returns the payload that has those fields.
func Of(fields map[string]string) Payload { return Payload{body: gjson.Parse(encode(fields))} }

// Path names a field: keys and list indexes, where * stands for every item of a list.
type Path []string

// ParsePath reads a path like "alerts.0.labels.team". A dot in a key is written \. instead.
func ParsePath(text string) (Path, error) {
	path := Path(strings.Split(strings.ReplaceAll(strings.TrimSpace(text), `\.`, "\x00"), "."))
	if slices.Contains(path, "") || strings.ContainsAny(text, "{}[]") {
		return nil, fmt.Errorf(`%q is not a path; write one like "issue.labels.0.name"`, text)
	}
	for i := range path {
		path[i] = strings.ReplaceAll(path[i], "\x00", ".")
	}
	return path, nil
}

func (p Path) String() string { return strings.Join(p, ".") }

// credentials are headers that must never reach a prompt, and so the log.
var credentials = []string{"Authorization", "Proxy-Authorization", "Cookie", "X-Gitlab-Token"}

// Get finds a field. __raw__ is the whole body. Where the body has no such
// field, payload is the body too, event and event_type are the delivery's type,
// and headers holds the request's.
func (p Payload) Get(path Path) Value {
	if path[0] == "__raw__" || path[0] == "payload" && !find(p.body, path[:1]).Exists() {
		return Value{find(p.body, path[1:])}
	}
	found := find(p.body, path)
	text := ""
	switch {
	case found.Exists():
	case len(path) == 1 && (path[0] == "event" || path[0] == "event_type"):
		text = p.Event
	case len(path) == 2 && path[0] == "headers" && !slices.Contains(credentials, http.CanonicalHeaderKey(path[1])):
		text = p.Header.Get(path[1])
	}
	if text != "" {
		found = gjson.Parse(encode(text))
	}
	return Value{found}
}

// Field is [Payload.Get] for a path of plain keys.
func (p Payload) Field(keys ...string) Value { return Value{find(p.body, keys)} }

func find(in gjson.Result, path Path) gjson.Result {
	for i, name := range path {
		switch {
		case name == "*" && in.IsArray():
			var found []string
			for _, item := range in.Array() {
				item = find(item, path[i+1:])
				if item.Exists() {
					found = append(found, item.Raw)
				}
			}
			if len(found) == 0 {
				return gjson.Result{}
			}
			return gjson.Parse("[" + strings.Join(found, ",") + "]")
		case in.IsArray():
			in = in.Get(gjson.Escape(name))
		case in.IsObject():
			in = member(in, name)
		default:
			return gjson.Result{}
		}
	}
	return in
}

// member takes the last of a repeated key, as other readers of JSON do.
func member(object gjson.Result, name string) (found gjson.Result) {
	object.ForEach(func(key, value gjson.Result) bool {
		if key.Str == name {
			found = value
		}
		return true
	})
	return found
}

// Value is a field, or the lack of one.
type Value struct{ json gjson.Result }

// Exists reports whether the field is there, and is not null.
func (v Value) Exists() bool { return v.json.Type != gjson.Null }

// Scalar reports whether it is a string, a number or a boolean.
func (v Value) Scalar() bool { return v.Exists() && v.json.Type != gjson.JSON }

// Members are a list's items or an object's keys.
func (v Value) Members() (members []Value) {
	if v.json.Type != gjson.JSON {
		return nil
	}
	object := v.json.IsObject()
	v.json.ForEach(func(key, item gjson.Result) bool {
		if object {
			item = key
		}
		members = append(members, Value{item})
		return true
	})
	return members
}

// modest reports whether a JSON number is cheap to expand.
func modest(number string) bool {
	digits, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	return len(digits) <= 512 && len(strings.TrimLeft(exponent, "+-")) <= 2
}

// Key is a string or number as it names something: 42, 42.0, 4.2e1 and " 42 "
// all give "42". It is empty for any other value.
func (v Value) Key() string {
	switch v.json.Type {
	case gjson.String:
		return strings.TrimSpace(v.Text())
	case gjson.Number:
		if n := new(big.Rat); modest(v.json.Raw) && n.UnmarshalText([]byte(v.json.Raw)) == nil && n.IsInt() {
			return n.Num().String()
		}
		return v.json.Raw
	}
	return ""
}

// indentUpTo bounds what is indented, since deep JSON grows a hundredfold.
const indentUpTo = 64 << 10

// Text is the value for people and agents: a string as it is, with LF line
// endings, and anything else as JSON whose layout does not depend on the sender's.
func (v Value) Text() string {
	switch v.json.Type {
	case gjson.Null:
		return ""
	case gjson.String:
		return strings.ReplaceAll(strings.ToValidUTF8(v.json.Str, "\uFFFD"), "\r\n", "\n")
	case gjson.JSON:
		var compact, indented bytes.Buffer
		_ = json.Compact(&compact, unescape(v.json.Raw)) // Decode has checked it.
		if compact.Len() > indentUpTo {
			return compact.String()
		}
		_ = json.Indent(&indented, compact.Bytes(), "", "  ")
		return indented.String()
	}
	return v.json.Raw
}

// unescape rewrites the strings of some JSON without the escapes that JSON does not need.
func unescape(raw string) []byte {
	out := make([]byte, 0, len(raw))
	for {
		start := strings.IndexByte(raw, '"')
		if start < 0 {
			return append(out, raw...)
		}
		end := stringEnd(raw, start)
		quoted := raw[start:end]
		if strings.Contains(quoted, `\u`) || strings.Contains(quoted, `\/`) {
			quoted = encode(gjson.Parse(quoted).Str)
		}
		out = append(append(out, raw[:start]...), quoted...)
		raw = raw[end:]
	}
}
