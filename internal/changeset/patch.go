package changeset

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/sha1"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
)

const (
	modeLink     = "120000"
	contextLines = 3
)

// version is a file at one time. With no mode, there was none.
type version struct {
	mode, id string
	data     []byte
}

func (v version) exists() bool { return v.mode != "" }

// binary is git's own test.
func (v version) binary() bool { return slices.Contains(v.data[:min(len(v.data), 8000)], 0) }

func blobID(data []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(data)), data...)))
}

// describe returns the change from one version to another, without its patch.
func describe(from, path string, old, now version) File {
	f := File{OldID: old.id, NewID: now.id}
	f.FileChange = events.FileChange{Path: path, Status: events.FileModified, OldMode: old.mode, Mode: now.mode}
	switch {
	case !old.exists():
		f.Status = events.FileAdded
	case !now.exists():
		f.Status = events.FileDeleted
	case from != path:
		f.Status = events.FileRenamed
		f.From = from
	}
	return f
}

// diff returns the change from one version to another, with a patch in git's format.
func diff(from, path string, old, now version) File {
	f := describe(from, path, old, now)
	f.Binary = old.binary() || now.binary()
	if old.exists() && now.exists() && (old.mode == modeLink) != (now.mode == modeLink) {
		for _, half := range []File{diff(from, from, old, version{}), diff(path, path, version{}, now)} {
			f.Patch = append(f.Patch, half.Patch...)
			f.Added += half.Added
			f.Removed += half.Removed
		}
		return f
	}

	var out bytes.Buffer
	a := Quote("a/" + Unquote(from))
	b := Quote("b/" + Unquote(path))
	fmt.Fprintf(&out, "diff --git %s %s\n", a, b)
	switch {
	case !old.exists():
		fmt.Fprintf(&out, "new file mode %s\n", now.mode)
		a = "/dev/null"
	case !now.exists():
		fmt.Fprintf(&out, "deleted file mode %s\n", old.mode)
		b = "/dev/null"
	case old.mode != now.mode:
		fmt.Fprintf(&out, "old mode %s\nnew mode %s\n", old.mode, now.mode)
	}
	if from != path {
		fmt.Fprintf(&out, "rename from %s\nrename to %s\n", from, path)
	}
	if old.id != now.id {
		none := strings.Repeat("0", 40)
		fmt.Fprintf(&out, "index %s..%s", cmp.Or(old.id, none), cmp.Or(now.id, none))
		if old.mode == now.mode {
			out.WriteString(" " + now.mode)
		}
		out.WriteByte('\n')
	}
	switch {
	case bytes.Equal(old.data, now.data):
	case f.Binary:
		out.WriteString("GIT binary patch\n")
		writeLiteral(&out, now.data)
		writeLiteral(&out, old.data)
	default:
		fmt.Fprintf(&out, "--- %s\n+++ %s\n", label(a), label(b))
		f.Added, f.Removed = writeHunks(&out, splitLines(old.data), splitLines(now.data))
	}
	f.Patch = out.Bytes()
	return f
}

// label marks where a name with a space ends.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

func writeHunks(out *bytes.Buffer, a, b []string) (added, removed int) {
	write := func(mark string, lines []string) {
		for _, line := range lines {
			out.WriteString(mark + line)
			if !strings.HasSuffix(line, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	for edits := compare(a, b); len(edits) > 0; {
		n := 1
		for n < len(edits) && edits[n].Start-edits[n-1].End <= 2*contextLines {
			n++
		}
		first := edits[0]
		last := edits[n-1]
		lead := min(contextLines, first.Start)
		trail := min(contextLines, len(a)-last.End)
		fmt.Fprintf(out, "@@ -%s +%s @@\n",
			span(first.Start-lead, last.End+trail), span(first.ReplStart-lead, last.ReplEnd+trail))
		at := first.Start - lead
		for _, e := range edits[:n] {
			write(" ", a[at:e.Start])
			write("-", a[e.Start:e.End])
			write("+", b[e.ReplStart:e.ReplEnd])
			removed += e.End - e.Start
			added += e.ReplEnd - e.ReplStart
			at = e.End
		}
		write(" ", a[at:at+trail])
		edits = edits[n:]
	}
	return added, removed
}

func span(start, end int) string {
	if start == end {
		return fmt.Sprintf("%d,0", start)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

// base85 is git's alphabet, which is not that of encoding/ascii85.
const base85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"

// writeLiteral writes one side of a binary patch: the whole content, deflated, in lines that begin with their length.
func writeLiteral(out *bytes.Buffer, data []byte) {
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	fmt.Fprintf(out, "literal %d\n", len(data))
	for line := range slices.Chunk(deflated.Bytes(), 52) {
		out.WriteByte(base85[10+len(line)-1]) // A to Z and then a to z
		for group := range slices.Chunk(line, 4) {
			var n uint32
			for i, b := range group {
				n |= uint32(b) << (24 - 8*i)
			}
			var digits [5]byte
			for i := range slices.Backward(digits[:]) {
				digits[i] = base85[n%85]
				n /= 85
			}
			out.Write(digits[:])
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}
