// Package changeset is the stored form of what a turn did to files, and what can
// be worked out from several of them: a session's patch, and who wrote each line.
//
// A set is a blob beside the session's log. So reading changes needs no owner, no
// workspace and no git, and is allowed to exactly those who may read the session.
// A turn's patch is git's own. Only a patch that spans turns is made here.
package changeset

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/events"
)

// Set is the changes of one turn, or of several.
type Set struct {
	Files []File `json:"files"`
	// Contents has versions of the files by their ids. Large ones are missing.
	Contents map[string][]byte `json:"contents,omitempty"`
}

// File is what happened to one file.
type File struct {
	events.FileChange
	// OldID and NewID are git's ids of its content.
	OldID string `json:"old_id,omitempty"`
	NewID string `json:"new_id,omitempty"`
	// Patch is empty if the file is omitted.
	Patch []byte `json:"patch,omitempty"`
	// Mixed says that the patch also holds what someone else did between two turns.
	Mixed bool `json:"-"`
}

// OldPath is the file's path before the change.
func (f File) OldPath() string {
	if f.From != "" {
		return f.From
	}
	return f.Path
}

// Stat sums the set up.
func (s Set) Stat() events.Stat {
	var files []events.FileChange
	for _, f := range s.Files {
		files = append(files, f.FileChange)
	}
	return events.StatOf(files)
}

// Content returns a version of a file. No file at all has the empty id, and no content.
func (s Set) Content(id string) (data []byte, known bool) {
	data, known = s.Contents[id]
	return data, known || id == ""
}

// maxDecoded is well above what the bounds on a turn's patches and contents come to.
const maxDecoded = 256 << 20

// Encode returns the set as it is stored: JSON, in gzip.
func (s Set) Encode() ([]byte, error) {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	err := errors.Join(json.NewEncoder(w).Encode(s), w.Close())
	return data.Bytes(), err
}

// Decode reads what Encode wrote.
func Decode(data []byte) (s Set, _ error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(r, maxDecoded)).Decode(&s)
	}
	if err != nil {
		return s, events.ErrCorrupt.With("a turn's changes cannot be read: %v", err)
	}
	return s, nil
}

// Quote returns a path as [events.FileChange] has it.
func Quote(path string) string {
	odd := func(r rune) bool { return r < ' ' || r == 0x7f || r == '"' || r == '\\' }
	valid := utf8.ValidString(path)
	if valid && !strings.ContainsFunc(path, odd) {
		return path
	}
	quoted := []byte{'"'}
	for _, b := range []byte(path) {
		switch i := strings.IndexByte("\"\\\n\t\r", b); {
		case i >= 0:
			quoted = append(quoted, '\\', `"\ntr`[i])
		case odd(rune(b)) || !valid && b >= utf8.RuneSelf:
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}

// Unquote undoes [Quote].
func Unquote(path string) string {
	if raw, err := strconv.Unquote(path); err == nil && path[0] == '"' {
		return raw
	}
	return path
}
