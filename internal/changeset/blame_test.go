package changeset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/events"
)

// turn makes a set from a path, its text before and its text after, for each file. Words are lines.
func turn(files ...string) Set {
	s := Set{Contents: map[string][]byte{}}
	id := func(words string) string {
		if words != "" {
			s.Contents[words] = wordsAsLines(words)
		}
		return words
	}
	for i := 0; i < len(files); i += 3 {
		from, path, renamed := strings.Cut(files[i], ">")
		change := events.FileChange{Path: path, From: from}
		if !renamed {
			change = events.FileChange{Path: from}
		}
		s.Files = append(s.Files, File{FileChange: change, OldID: id(files[i+1]), NewID: id(files[i+2])})
	}
	return s
}

func wordsAsLines(words string) []byte { return []byte(strings.ReplaceAll(words, " ", "\n") + "\n") }

func TestBlame(t *testing.T) {
	long := strings.Repeat("x", 35) + " " + strings.Repeat("y", 35)
	for name, c := range map[string]struct {
		turns      []Set
		now, other string
		want       string
	}{
		"two turns and a person": {
			[]Set{turn("f", "a b", "a one b"), turn("f", "mine a one b", "mine a one two")}, "mine a one two end", "", "[0 0 1 2 0]",
		},
		"a line that the person changed": {[]Set{turn("f", "", "one two")}, "one 2", "", "[1 0]"},
		"moved by the person":            {[]Set{turn("f", "a b c d", "one } a b c d")}, "a b c d one }", "", "[0 0 0 0 1 1]"},
		"moved by a later turn": {
			[]Set{turn("f", "a b c", "one a b c"), turn("f", "one a b c", "b c one a }")}, "b c one a }", "", "[0 0 1 0 2]",
		},
		"renamed":                    {[]Set{turn("g", "a", "a one"), turn("g>f", "a one", "a one two")}, "a one two", "", "[0 1 2]"},
		"renamed by the person":      {[]Set{turn("g", "a", "a one")}, "a one", "", "[0 1]"},
		"to another file by a turn":  {[]Set{turn("g", "a", "a "+long), turn("f", "b", "b "+long, "g", "a "+long, "a")}, "b " + long, "a", "[0 1 1]"},
		"to another file by hand":    {[]Set{turn("g", "a", "a "+long)}, "b " + long, "a", "[0 1 1]"},
		"the same in another file":   {[]Set{turn("g", "a", "a "+long)}, "b " + long, "a " + long, "[0 0 0]"},
		"two branches, later merged": {[]Set{turn("f", "a b", "one a b"), turn("f", "a b", "a b two")}, "one a b two", "", "[1 0 0 2]"},
		"other line endings":         {[]Set{turn("f", "a", "a one")}, "a\r one\r", "", "[0 1]"},
	} {
		var b Blamer
		for i, s := range c.turns {
			b.Add(s, func(path string) string { return path }, i+1)
		}
		_, authors := b.Blame("f", wordsAsLines(c.now), func(string) []byte { return wordsAsLines(c.other) })
		if got := fmt.Sprint(authors); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestManyEditsStayApart(t *testing.T) {
	var before, after []string
	for i := range 30_000 {
		before = append(before, fmt.Sprintln(i))
		after = append(after, before[i])
		if i%10 == 0 {
			after[i] = "changed\n"
		}
	}
	if edits := compare(before, after); len(edits) != 3000 {
		t.Errorf("3000 changed lines made %d edits", len(edits))
	}
}

func TestQuoteIsUndone(t *testing.T) {
	for _, path := range []string{"plain é", "`a`", `"a"`, "a\\b", "\x01\n\t", "\xff é"} {
		if got := Unquote(Quote(path)); got != path || strings.ContainsAny(Quote(path), "\x01\n\t") {
			t.Errorf("%q is quoted as %s, and comes back as %q", path, Quote(path), got)
		}
	}
}
