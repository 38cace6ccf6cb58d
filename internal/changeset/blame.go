package changeset

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// How many letters and digits a run of lines needs to count as moved, and not as written again.
const (
	movedInFile  = 1
	movedInTurn  = 20
	movedByHand  = 60
	maxCandidate = 16
)

// Blamer follows lines through turns, given oldest first, and through whatever
// happened between them. An author is any number but 0, which stands for anyone
// who is not known. The zero value is ready.
type Blamer struct {
	files map[string]*text
}

// text is the latest that was seen of a file.
type text struct {
	lines   []string
	authors []int
	// vanished has lines that went between turns. They may come back, as when a branch is merged.
	vanished pool
}

// linesOf leaves out line endings, which a checkout may have converted.
func linesOf(data []byte) []string {
	lines := splitLines(data)
	for i, line := range lines {
		lines[i] = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
	}
	return lines
}

func (b *Blamer) file(key string) *text {
	if b.files == nil {
		b.files = map[string]*text{}
	}
	if b.files[key] == nil {
		b.files[key] = new(text)
	}
	return b.files[key]
}

// Add takes a turn's changes. key names a file in the same way for every turn.
func (b *Blamer) Add(s Set, key func(path string) string, author int) {
	var removed pool
	changed := map[*text][]bool{}
	for _, f := range s.Files {
		before, oldKnown := s.Content(f.OldID)
		after, newKnown := s.Content(f.NewID)
		t := b.file(key(f.OldPath()))
		if f.From != "" {
			delete(b.files, key(f.From))
			b.files[key(f.Path)] = t
		}
		if !oldKnown || !newKnown || f.Binary {
			continue
		}
		t.catchUp(linesOf(before))
		var own pool
		fresh := t.become(linesOf(after), &own)
		own.claim(t, fresh, movedInFile)
		removed.add(own.lines, own.authors)
		changed[t] = fresh
	}
	for t, fresh := range changed {
		removed.claim(t, fresh, movedInTurn)
		for i := range fresh {
			if fresh[i] {
				t.authors[i] = author
			}
		}
	}
}

// Blame returns the lines of a file as it is now, and the author of each. It ends
// the Blamer's use. read, if set, returns another file as it is now, or nil if
// that is gone, so that lines can be followed out of it.
func (b *Blamer) Blame(key string, data []byte, read func(key string) []byte) (lines []string, authors []int) {
	t := b.file(key)
	t.catchUp(linesOf(data))
	if read == nil {
		return t.lines, t.authors
	}
	var removed pool
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		other := b.files[name]
		if other != t && slices.ContainsFunc(other.authors, func(author int) bool { return author != 0 }) {
			other.become(linesOf(read(name)), &removed)
		}
	}
	unknown := make([]bool, len(t.lines))
	for i, author := range t.authors {
		unknown[i] = author == 0
	}
	removed.claim(t, unknown, max(min(movedByHand, weight(t.lines)), 1)) // a whole file may be short
	return t.lines, t.authors
}

// catchUp takes in what nobody recorded.
func (t *text) catchUp(lines []string) {
	if !slices.Equal(t.lines, lines) {
		t.vanished.claim(t, t.become(lines, &t.vanished), movedInFile)
	}
}

// become gives the text other lines. Those that stay keep their authors, those
// that go are added to removed, and it returns which are new.
func (t *text) become(lines []string, removed *pool) (fresh []bool) {
	authors := make([]int, len(lines))
	fresh = make([]bool, len(lines))
	var last edit
	for _, e := range compare(t.lines, lines) {
		copy(authors[last.ReplEnd:], t.authors[last.End:e.Start])
		removed.add(t.lines[e.Start:e.End], t.authors[e.Start:e.End])
		for i := e.ReplStart; i < e.ReplEnd; i++ {
			fresh[i] = true
		}
		last = e
	}
	copy(authors[last.ReplEnd:], t.authors[last.End:])
	t.lines = lines
	t.authors = authors
	return fresh
}

// pool holds runs of lines that have left their places.
type pool struct {
	lines   []string
	authors []int
	// places has the latest few of each line.
	places map[string][]int
}

func (p *pool) add(lines []string, authors []int) {
	if p.places == nil {
		p.places = map[string][]int{}
	}
	for i, line := range lines {
		places := append(p.places[line], len(p.lines)+i)
		p.places[line] = places[max(len(places)-maxCandidate, 0):]
	}
	// No line has a newline, so no match goes from one run into the next.
	p.lines = append(append(p.lines, lines...), "\n")
	p.authors = append(append(p.authors, authors...), 0)
}

// claim finds runs of a text's open lines that the pool has, and gives them their authors.
func (p *pool) claim(t *text, open []bool, least int) {
	for i := 0; i < len(open); {
		var at, length int
		for _, place := range p.places[t.lines[i]] {
			n := 0
			for i+n < len(open) && open[i+n] && p.lines[place+n] == t.lines[i+n] {
				n++
			}
			if n >= length {
				at = place
				length = n
			}
		}
		if weight(t.lines[i:i+length]) >= least {
			copy(t.authors[i:], p.authors[at:at+length])
			clear(open[i : i+length])
		}
		i += max(length, 1)
	}
}

// weight counts letters and digits.
func weight(lines []string) (n int) {
	for _, line := range lines {
		for _, r := range line {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				n++
			}
		}
	}
	return n
}
