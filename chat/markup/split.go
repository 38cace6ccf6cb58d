package markup

import (
	"math"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Split renders Markdown as messages. Each fits d.Limit, shows more than white
// space and is well formed alone; together they hold all the text. It cuts between
// paragraphs where it can, then between lines, words and characters as a reader
// sees them. Markdown that shows nothing gives no messages.
//
// A cut depends only on the text near it. So as Markdown grows at its end, only
// the last two messages change, unless the new text completes something that began
// earlier still: emphasis, a link, or the first twenty rows of a table. Completed
// markup can be shorter than its source, so the last message may also go away.
func Split(markdown string, d Dialect) []string {
	d = d.withDefaults()
	if d.Limit <= 0 {
		d.Limit = math.MaxInt / (2 * utf8.UTFMax)
	}
	var pieces []string
	// An address may grow fivefold when it is escaped.
	for lines := parse(markdown, d.Limit/8); len(lines) > 0; {
		var head []line
		head, lines = d.cut(lines)
		if slices.ContainsFunc(head, line.visible) {
			pieces = append(pieces, d.render(head))
		}
	}
	return pieces
}

func (l line) visible() bool {
	return slices.ContainsFunc(l.spans, func(s Span) bool { return strings.TrimSpace(s.Text) != "" })
}

// cut takes one message from the start of lines, which it may alter.
func (d Dialect) cut(lines []line) (head, rest []line) {
	window := 0
	for size := 0; window < len(lines) && size+lines[window].size <= d.maxBytes(); window++ {
		size += lines[window].size + 1
	}
	if window == len(lines) && d.fits(lines) {
		return lines, nil
	}
	n := sort.Search(window, func(i int) bool { return !d.fits(lines[:i+1]) })
	halfFull := func(n int) bool { return d.Length(d.render(lines[:n])) >= d.Limit/2 }
	if n == len(lines) {
		return lines, nil
	}
	for i := n; i > 0; i-- {
		if lines[i].gap {
			if halfFull(i) {
				return lines[:i], lines[i:]
			}
			break
		}
	}
	if n > 0 && (halfFull(n) || d.fits(lines[n:n+1])) {
		return lines[:n], lines[n:]
	}
	at := d.cutLine(lines[:n:n], lines[n])
	if at == 0 && n > 0 {
		return lines[:n], lines[n:]
	}
	head = append(lines[:n:n], lines[n].prefix(at))
	if lines[n].drop(at); lines[n].size == 0 {
		n++
	}
	return head, lines[n:]
}

// cutLine returns how many bytes of l should follow before in one message.
func (d Dialect) cutLine(before []line, l line) int {
	text := textOf(l.prefix(min(l.size, d.maxBytes()+utf8.UTFMax)).spans)
	longest := func(ends []int) int {
		n := sort.Search(len(ends), func(i int) bool { return !d.fits(append(before, l.prefix(ends[i]))) })
		if n == 0 {
			return 0
		}
		return ends[n-1]
	}
	var ends []int
	for rest, state := text, -1; rest != ""; {
		_, rest, _, state = uniseg.FirstGraphemeClusterInString(rest, state)
		ends = append(ends, len(text)-len(rest))
	}
	if at := longest(ends); at > 0 || len(before) > 0 {
		word := strings.LastIndexByte(text[:at], ' ') + 1
		if _, whole := slices.BinarySearch(ends, word); whole && word > at/2 && d.fits(append(before, l.prefix(word))) {
			return word
		}
		return at
	}
	// One character has more combining marks than a message can hold.
	ends = nil
	for i := range text {
		ends = append(ends, i)
	}
	_, first := utf8.DecodeRuneInString(text)
	return max(longest(ends), first)
}

// maxBytes is more text than fits in any unit. It keeps the work for one message bounded.
func (d Dialect) maxBytes() int { return d.Limit * utf8.UTFMax }

func (d Dialect) fits(lines []line) bool {
	tooLong := func(l line) bool { return l.size > d.maxBytes() }
	return !slices.ContainsFunc(lines, tooLong) && d.Length(d.render(lines)) <= d.Limit
}

// prefix returns the first n bytes of l.
func (l line) prefix(n int) line {
	spans := l.spans
	l.spans, l.size = nil, n
	for i := 0; n > 0; i++ {
		s := spans[i]
		s.Text = s.Text[:min(n, len(s.Text))]
		n -= len(s.Text)
		l.spans = append(l.spans, s)
	}
	return l
}

// drop removes the first n bytes of l.
func (l *line) drop(n int) {
	l.size -= n
	for len(l.spans) > 0 && n >= len(l.spans[0].Text) {
		n -= len(l.spans[0].Text)
		l.spans = l.spans[1:]
	}
	if n > 0 {
		l.spans[0].Text = l.spans[0].Text[n:]
	}
}

func (d Dialect) render(lines []line) string {
	var b strings.Builder
	for len(lines) > 0 {
		first, n := lines[0], 1
		for n < len(lines) && !lines[n].gap && lines[n].block == first.block && lines[n].quoted == first.quoted {
			n++
		}
		if b.Len() > 0 {
			b.WriteByte('\n')
			if first.gap {
				b.WriteByte('\n')
			}
		}
		b.WriteString(d.renderRun(lines[:n]))
		lines = lines[n:]
	}
	return b.String()
}

// renderRun renders lines of one paragraph, list, quotation or code block.
func (d Dialect) renderRun(lines []line) string {
	if !slices.ContainsFunc(lines, line.visible) {
		return ""
	}
	texts := make([]string, len(lines))
	for i, l := range lines {
		if l.block != 0 {
			texts[i] = textOf(l.spans)
		} else {
			texts[i] = d.Line(tighten(l.spans))
		}
	}
	switch text := strings.Join(texts, "\n"); {
	case lines[0].block != 0:
		return d.Code(lines[0].language, text)
	case lines[0].quoted:
		return d.Quote(text)
	default:
		return text
	}
}
