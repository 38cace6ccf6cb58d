package plain

import (
	"bytes"
	"encoding/json"
)

// JSON encodes v on one line, leaving <, > and & as they are. It is for types
// that hold nothing which JSON cannot, and panics on any other.
func JSON(v any) json.RawMessage {
	line, err := JSONLine(v)
	if err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(line, []byte("\n"))
}

// JSONLine is [JSON] with a newline after it, for values that may not encode.
func JSONLine(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return buf.Bytes(), err
}
