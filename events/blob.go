package events

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/belay/belay/internal/plain"
)

// MaxInline is the largest value, in bytes of JSON, that an event holds whole.
const MaxInline = 64 << 10

// previewBytes is how much of a text an abridged value keeps.
const previewBytes = 2 << 10

// Blob names bytes stored beside a session's log.
type Blob struct {
	SHA256 string `json:"sha256"`
	Size   int    `json:"size"`
}

// BlobOf returns the name that data is stored under.
func BlobOf(data []byte) Blob {
	return Blob{SHA256: Digest(data), Size: len(data)}
}

// Large is a value that may be too big for an event: a [Prompt], [Tool],
// [Gate] or [Turn]. One whose Whole field is set is a preview, and that blob
// holds the JSON of the whole value.
type Large[T any] interface {
	whole() *Blob
	preview(whole *Blob) T
}

// Abridge returns v itself if it fits in an event. Otherwise it returns a
// preview, and the bytes to store as a blob before the preview is stored.
func Abridge[T Large[T]](v T) (T, []byte) {
	data := plain.JSON(v)
	if len(data) <= MaxInline {
		return v, nil
	}
	blob := BlobOf(data)
	return v.preview(&blob), data
}

// Expand undoes [Abridge], calling load only if v is a preview.
func Expand[T Large[T]](v T, load func(Blob) ([]byte, error)) (T, error) {
	if v.whole() == nil {
		return v, nil
	}
	data, err := load(*v.whole())
	if err != nil {
		return v, err
	}
	var whole T
	if err := json.Unmarshal(data, &whole); err != nil {
		return v, ErrCorrupt.With("blob %s: %v", v.whole().SHA256, err)
	}
	return whole, nil
}

// Cut shortens text to at most limit bytes, between characters, and marks the
// cut with an ellipsis. Text that fits is returned as it is.
func Cut(text string, limit int) string {
	const mark = "…"
	if len(text) <= limit {
		return text
	}
	end := max(limit-len(mark), 0)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + mark
}
