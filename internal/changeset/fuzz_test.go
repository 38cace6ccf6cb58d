package changeset

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzQuote(f *testing.F) {
	f.Add("plain é")
	f.Add("\"a\\b\"\x01\n\xff")
	f.Fuzz(func(t *testing.T, path string) {
		quoted := Quote(path)
		if Unquote(quoted) != path || !utf8.ValidString(quoted) || strings.ContainsAny(quoted, "\x00\t\r\n") {
			t.Errorf("%q is quoted as %q, and comes back as %q", path, quoted, Unquote(quoted))
		}
	})
}

// FuzzEdits makes a line of each character, so that lines repeat and move often.
func FuzzEdits(f *testing.F) {
	f.Add("abcdefg", "aXcdefg", "abcdefY")
	f.Add("aabab", "babaa", "")
	f.Fuzz(func(t *testing.T, baseText, editedText, otherText string) {
		base := strings.Split(baseText, "")
		edited := strings.Split(editedText, "")
		other := strings.Split(otherText, "")
		if got, ok := merge(base, edited, base); !ok || !slices.Equal(got, edited) {
			t.Errorf("the edits from %q to %q make %q", base, edited, got)
		}
		one, oneOK := merge(base, edited, other)
		two, twoOK := merge(base, other, edited)
		if oneOK != twoOK || !slices.Equal(one, two) {
			t.Errorf("a merge gives %q (%t) one way, and %q (%t) the other", one, oneOK, two, twoOK)
		}
	})
}

// FuzzBlame has a person edit a file between two turns, the second of which also writes another.
func FuzzBlame(f *testing.F) {
	f.Add("a b c", "a x c", "c a x y", "b")
	f.Add("a a", "", "a", "a a a")
	f.Fuzz(func(t *testing.T, first, byHand, second, elsewhere string) {
		var blamer Blamer
		samePath := func(path string) string { return path }
		blamer.Add(turn("file", "", first), samePath, 1)
		blamer.Add(turn("file", byHand, second, "other", "", elsewhere), samePath, 2)
		lines, authors := blamer.Blame("file", wordsAsLines(second), func(string) []byte { return nil })
		wrote := map[int][]string{
			1: linesOf(wordsAsLines(first)),
			2: linesOf(wordsAsLines(second + " " + elsewhere)),
		}
		for i, author := range authors {
			if author != 0 && !slices.Contains(wrote[author], lines[i]) {
				t.Errorf("turn %d is blamed for %q, which it never wrote", author, lines[i])
			}
		}
	})
}
