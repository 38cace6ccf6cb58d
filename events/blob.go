package events

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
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

// Verify passes on what r reads, and fails with [ErrCorrupt] if that is not the blob.
// It gives out the last bytes only once it has checked them all.
func (b Blob) Verify(r io.Reader) io.Reader { return &verifier{r: r, want: b, sum: newSummer()} }

type verifier struct {
	r    io.Reader
	want Blob
	sum  *summer
}

func (v *verifier) Read(data []byte) (int, error) {
	n, err := v.r.Read(data)
	_, _ = v.sum.Write(data[:n]) // a hash takes everything
	if (errors.Is(err, io.EOF) || v.sum.size >= v.want.Size) && v.sum.blob() != v.want {
		return 0, ErrCorrupt.With("blob %s does not match its hash", v.want.SHA256)
	}
	return n, err
}

// summer names the blob that is written to it.
type summer struct {
	hash hash.Hash
	size int
}

func newSummer() *summer { return &summer{hash: sha256.New()} }

func (s *summer) Write(data []byte) (int, error) {
	s.size += len(data)
	return s.hash.Write(data)
}

func (s *summer) blob() Blob { return Blob{SHA256: hex.EncodeToString(s.hash.Sum(nil)), Size: s.size} }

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
	if gate, ok := any(&whole).(*Gate); ok {
		gate.Expires = any(v).(Gate).Expires // it may have moved since the blob was stored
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
