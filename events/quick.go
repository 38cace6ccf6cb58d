package events

import (
	"bytes"
	"strconv"
	"strings"
)

// readQuickly reads a commit that is spelled exactly as [Commit.Encode] spells
// it. Every reader of a log spends most of its time decoding, and a general
// decoder would go over each body twice. At anything else it gives up, and the
// standard decoder judges; FuzzCommit holds the two to the same results.
func readQuickly(data []byte) (w wireCommit, ok bool) {
	head, list, found := bytes.Cut(data, []byte(`,"events":[{"type":"`))
	list, closed := bytes.CutSuffix(list, []byte(`}]}`))
	if !found || !closed || mayBeDeep(list) {
		return w, false
	}
	s := spelling{rest: string(head)}
	w = wireCommit{
		Format: int(s.number(`{"format":`)), MinWriter: int(s.number(`,"min_writer":`)), Session: s.word(`,"session":"`),
		Epoch: s.number(`,"epoch":`), Seq: s.number(`,"seq":`), Holder: s.word(`,"holder":"`),
	}
	at := s.word(`,"time":"`)
	if w.Prev = s.word(`,"prev":"`); s.strayed || s.rest != "" || !strings.HasSuffix(at, "Z") || w.Time.UnmarshalText([]byte(at)) != nil {
		return w, false
	}
	// Text cannot hold the separator, since its quotes would be escaped. A nested
	// value that does is cut in two, and then fails to decode.
	for event := range bytes.SplitSeq(bytes.Clone(list), []byte(`},{"type":"`)) {
		name, body, _ := bytes.Cut(event, []byte(`","data":`))
		d, known := decoders[string(name)]
		if !known || d.name != (Chunk{}).typeName() && (hasLongNumber(body) || hasOddTime(body)) { // a chunk has only text
			return w, false
		}
		w.Events = append(w.Events, wireEvent{Type: d.name, Data: body})
	}
	return w, true
}

// spelling reads fields that are known to come in order, with no spaces or escapes.
type spelling struct {
	rest    string
	strayed bool
}

// take reads key, and then the bytes from low to high, but no backslash.
func (s *spelling) take(key string, low, high byte) (value string) {
	rest, found := strings.CutPrefix(s.rest, key)
	end := 0
	for end < len(rest) && rest[end]-low <= high-low && rest[end] != '\\' {
		end++
	}
	s.rest, s.strayed = rest[end:], s.strayed || !found
	return rest[:end]
}

func (s *spelling) number(key string) uint64 {
	digits := s.take(key, '0', '9')
	n, err := strconv.ParseUint(digits, 10, strconv.IntSize-1)
	s.strayed = s.strayed || err != nil || len(digits) > 1 && digits[0] == '0'
	return n
}

// word reads a string of plain ASCII, up to its closing quote.
func (s *spelling) word(key string) string {
	word := s.take(key, '#', '~')
	rest, closed := strings.CutPrefix(s.rest, `"`)
	s.rest, s.strayed = rest, s.strayed || !closed
	return word
}
