package export

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

// Line is one line of an export: a start, then commits byte for byte, then the
// blobs that they name, then an end. One field is set.
type Line struct {
	Start  *Start `json:"belay_export,omitempty"`
	Commit []byte `json:"-"`
	Blob   *Blob  `json:"blob,omitempty"`
	End    *End   `json:"end,omitempty"`
}

type (
	// Start is an export's first line.
	Start struct {
		Version int    `json:"version"`
		Session string `json:"session"`
		// Redacted says that the other lines are masked turns, not commits.
		Redacted bool `json:"redacted,omitempty"`
	}
	// Blob is a blob's bytes.
	Blob struct {
		SHA256 string `json:"sha256"`
		Data   []byte `json:"data"`
	}
	// End is an export's last line, and names its last commit.
	End struct {
		Seq  uint64 `json:"seq"`
		Head string `json:"head"`
	}
)

const linesVersion = 1

// maxLine has room for the largest blob, as base64.
const maxLine = 512 << 20

// WriteLines writes a session's log, with all that is needed to verify it offline.
func WriteLines(ctx context.Context, w io.Writer, c *client.Client, s *client.Session, progress func(float64)) error {
	enc := json.NewEncoder(w)
	if err := enc.Encode(Line{Start: &Start{Version: linesVersion, Session: s.ID()}}); err != nil {
		return err
	}
	var last []byte
	named := map[events.Blob]bool{}
	written := map[events.Blob]bool{}
	for data, err := range c.Commits(ctx, s.ID(), progress) {
		if err == nil {
			_, err = w.Write(append(slices.Clip(data), '\n'))
		}
		if err != nil {
			return err
		}
		last = data
		NamedBlobs(data, named)
	}
	for len(written) < len(named) {
		for _, blob := range slices.SortedFunc(maps.Keys(named), func(a, b events.Blob) int { return cmp.Compare(a.SHA256, b.SHA256) }) {
			if written[blob] {
				continue
			}
			written[blob] = true
			if err := writeBlob(ctx, w, s, blob, named); err != nil {
				return err
			}
		}
	}
	var end End
	if commit, err := events.DecodeCommit(last); err == nil {
		end = End{commit.Last().Seq, commit.Hash}
	}
	return enc.Encode(Line{End: &end})
}

// writeBlob writes a blob's line in bounded memory, and adds the blobs that it names.
func writeBlob(
	ctx context.Context, w io.Writer, s *client.Session, blob events.Blob, named map[events.Blob]bool,
) error {
	var start []byte
	in, err := s.OpenBlob(ctx, blob)
	if err == nil {
		defer in.Close()
		start, err = io.ReadAll(io.LimitReader(in, events.LargeTurn))
	}
	// An attachment may itself be JSON that names blobs which were never stored.
	if errors.Is(err, events.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	rest := io.MultiReader(bytes.NewReader(start), in)
	if json.Valid(start) || len(start) < blob.Size && start[0] == '{' {
		rest = io.TeeReader(rest, &nameFinder{named: named})
	}

	line := bufio.NewWriter(w) // it keeps the first error
	_, _ = line.WriteString(`{"blob":{"sha256":"` + blob.SHA256 + `","data":"`)
	data := base64.NewEncoder(base64.StdEncoding, line)
	if _, err := io.Copy(data, rest); err != nil {
		return err
	}
	_ = data.Close()
	_, _ = line.WriteString("\"}}\n")
	return line.Flush()
}

// nameFinder is [NamedBlobs] for JSON that is written to it in pieces.
type nameFinder struct {
	named map[events.Blob]bool
	// last is the end of the piece before, in which a name may have begun.
	last []byte
}

func (f *nameFinder) Write(data []byte) (int, error) {
	const longestName = 128
	f.last = append(f.last, data...)
	NamedBlobs(f.last, f.named)
	f.last = append(f.last[:0], f.last[max(len(f.last)-longestName, 0):]...)
	return len(data), nil
}

// blobPattern has the key of each field of an event that is an [events.Blob]. In text that
// people or agents wrote, the quotes would be escaped.
var blobPattern = lazy.Regexp(`"(?:whole|blob|diff|reply)":\{"sha256":"([0-9a-f]{64})","size":(\d+)\}`)

// NamedBlobs adds the blobs that stored JSON names, in events of any type.
func NamedBlobs(data []byte, named map[events.Blob]bool) {
	if !bytes.Contains(data, []byte(`"sha256"`)) {
		return
	}
	for _, m := range blobPattern().FindAllSubmatch(data, -1) {
		size, _ := strconv.Atoi(string(m[2]))
		named[events.Blob{SHA256: string(m[1]), Size: size}] = true
	}
}

// Lines reads an export, however its line ends or encoding were changed on the
// way. The first line yielded is a start, and an error is the last thing yielded.
func Lines(in io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(nil, maxLine)
		scanner.Split(anyLineEnd())
		begun := false
		for scanner.Scan() {
			data := bytes.TrimSpace(scanner.Bytes())
			if len(data) == 0 {
				continue
			}
			var line Line
			// A commit is passed on undecoded, and so is anything that is not another kind of line.
			if bytes.HasPrefix(data, []byte(`{"format"`)) || json.Unmarshal(data, &line) != nil ||
				begun && line.Blob == nil && line.End == nil {
				line = Line{Commit: data}
			}
			var err error
			if !begun {
				begun = true
				err = checkStart(line.Start)
			} else {
				line.Start = nil
			}
			if !yield(line, err) || err != nil {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(Line{}, err)
		} else if !begun {
			yield(Line{}, checkStart(nil))
		}
	}
}

// anyLineEnd ends a line at LF or CR, since no line of an export holds either.
// It searches each byte once, though a blob's line takes thousands of reads.
func anyLineEnd() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		if i := bytes.IndexAny(data[searched:], "\r\n"); i >= 0 {
			end = searched + i
		} else if !atEOF || end == 0 {
			searched = end
			return 0, nil, nil
		}
		searched = 0
		return min(end+1, len(data)), data[:end], nil
	}
}

func checkStart(s *Start) error {
	switch {
	case s == nil:
		return events.ErrInvalid.With(
			"it is not an export, or it was reformatted; write one with `belay export SESSION --format jsonl`")
	case s.Version > linesVersion:
		return events.ErrNewerFormat.With("the export is in version %d and this Belay reads up to %d; upgrade it",
			s.Version, linesVersion)
	case s.Redacted:
		return events.ErrInvalid.With("the export is redacted, so it is not the log's own bytes and cannot be verified")
	}
	return nil
}
