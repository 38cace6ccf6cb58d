package index

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/events"
)

// phrase is terms that must be found one after another.
type phrase []string

// parseQuery makes a phrase of whatever is typed between spaces, such as "main.go" or "数据库".
func parseQuery(query string) []phrase {
	var phrases []phrase
	for field := range strings.FieldsSeq(norm.NFC.String(query)) {
		var p phrase
		for _, word := range splitWords(field) {
			p = append(p, word.term)
		}
		repeated := slices.ContainsFunc(phrases, func(other phrase) bool { return slices.Equal(p, other) })
		if len(p) > 0 && !repeated {
			phrases = append(phrases, p)
		}
	}
	return phrases
}

// quoted is the phrase for FTS5. No term has a quote in it.
func (p phrase) quoted() string { return `"` + strings.Join(p, " ") + `"` }

// match is where a phrase, by its number, is in a text.
type match struct{ phrase, start, end int }

// find returns the matches of all the phrases, in the text's order.
func (t text) find(phrases ...phrase) []match {
	var matches []match
	for n, p := range phrases {
		for i := 0; i+len(p) <= len(t.tokens); i++ {
			run := t.tokens[i : i+len(p)]
			if !slices.EqualFunc(run, p, func(t token, term string) bool { return t.term == term }) {
				continue
			}
			m := match{n, run[0].start, run[len(run)-1].end}
			if m.end <= m.start || m.end-m.start > 4*snippetBytes {
				m.end = run[0].end // the parts of two identifiers, which are neighbours only as tokens
			}
			matches = append(matches, m)
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end), cmp.Compare(a.phrase, b.phrase))
	})
	return slices.Compact(matches)
}

// A snippet has about snippetBytes, of which leadBytes come before its first match.
const (
	snippetBytes = 200
	leadBytes    = 50
)

// snippet returns one line from the part of the text that has the most of the phrases,
// and the pieces of it that match.
func (t text) snippet(phrases []phrase) (line string, marked []string) {
	shown := densest(t.find(phrases...), len(phrases))
	var first, last int
	for i, m := range shown {
		if i == 0 {
			first = m.start
		}
		last = max(last, m.end)
		if piece := oneLine(t.source[m.start:m.end]); !slices.Contains(marked, piece) {
			marked = append(marked, piece)
		}
	}
	start := wordStart(t.source, max(first-leadBytes, 0))
	end := len(t.source)
	if limit := max(first+snippetBytes-leadBytes, last); limit < end {
		end = max(wordStart(t.source, limit), last)
	}
	line = oneLine(t.source[start:end])
	if start > 0 {
		line = "…" + line
	}
	if end < len(t.source) {
		line += "…"
	}
	return events.Cut(line, 8*snippetBytes), marked
}

// densest returns the earliest run of matches that fits in a snippet and has the most phrases.
func densest(matches []match, phrases int) (best []match) {
	most := 0
	for i, first := range matches {
		seen := map[int]bool{}
		end := i
		for end < len(matches) && matches[end].start < first.start+snippetBytes-leadBytes {
			seen[matches[end].phrase] = true
			end++
		}
		if len(seen) > most {
			most = len(seen)
			best = matches[i:end]
		}
		if most == phrases {
			break
		}
	}
	return best
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
