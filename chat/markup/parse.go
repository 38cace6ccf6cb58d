package markup

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/ast"
	extast "github.com/yuin/goldmark/v2/extension/ast"

	"github.com/belay/belay/internal/surface/markdown"
)

var dialect = markdown.NewParser()

// Nested lists are indented by at most maxIndent spaces, and their markers go on
// to another line after maxMarker bytes.
const maxIndent, maxMarker = 16, 256

// A line is one line of output, before it is rendered.
type line struct {
	spans    []Span
	size     int  // bytes of text in spans
	gap      bool // an empty line sets it apart from the one before
	quoted   bool
	block    int // numbers the code block that holds it; 0 outside any
	language string
}

// A document collects lines from a syntax tree.
type document struct {
	source []byte
	maxURL int // a longer address is shown as text, which can be split
	lines  []line
	blocks int

	// What the next line begins with.
	gap    bool
	quoted bool
	indent string
	marker string // of list items that have no line yet; stands in for indent
}

func parse(text string, maxURL int) []line {
	text = strings.ToValidUTF8(strings.TrimPrefix(text, "\ufeff"), "\ufffd")
	text = strings.TrimSuffix(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\ufffd").Replace(text), "\n") + "\n"
	d := document{source: []byte(text), maxURL: maxURL}
	for n := range dialect.Parse(d.source).Children() {
		d.gap = true
		d.block(n)
	}
	return d.lines
}

func (d *document) block(n ast.Node) {
	switch n := n.(type) {
	case *ast.Heading:
		d.text(d.inlines(nil, n, Span{Bold: true}))
	case *ast.ThematicBreak:
		d.text([]Span{{Text: "———"}})
	case *ast.CodeBlock:
		language, _ := n.Language(d.source)
		d.code(safeLanguage(language), n.Value.Str(d.source))
	case *ast.Blockquote:
		outer := d.quoted
		d.quoted = true
		d.children(n)
		d.quoted = outer
	case *ast.List:
		d.list(n)
	case *extast.Table:
		d.table(n)
	default:
		d.text(d.inlines(nil, n, Span{}))
	}
}

func (d *document) children(parent ast.Node) {
	for n := range parent.Children() {
		if ast.IsParagraph(n) && n.PreviousSibling() != nil {
			d.gap = true
		}
		d.block(n)
	}
}

func (d *document) list(list *ast.List) {
	outer, number := d.indent, list.Start
	for item := range list.Children() {
		marker := "• "
		if list.IsOrdered() {
			marker = strconv.Itoa(number) + ". "
			number++
		}
		if len(d.marker) > maxMarker {
			d.flushMarker()
		}
		if d.marker == "" {
			d.marker = outer
		}
		d.marker += marker
		d.indent = strings.Repeat(" ", min(len(outer)+utf8.RuneCountInString(marker), maxIndent))
		d.children(item)
		d.flushMarker()
	}
	d.indent = outer
}

// flushMarker gives a line of its own to a list marker that no text follows.
func (d *document) flushMarker() {
	if d.marker != "" {
		d.prose(nil)
	}
}

// text adds spans that may hold newlines.
func (d *document) text(spans []Span) {
	if len(spans) == 0 {
		return
	}
	var current []Span
	for _, s := range spans {
		for i, part := range strings.Split(s.Text, "\n") {
			if i > 0 {
				d.prose(current)
				current = nil
			}
			s.Text = part
			current = append(current, s)
		}
	}
	d.prose(current)
}

func (d *document) prose(spans []Span) {
	lead := d.indent
	if d.marker != "" {
		lead, d.marker = d.marker, ""
	}
	d.add(line{spans: merge(append([]Span{{Text: lead}}, spans...)), quoted: d.quoted})
}

// code adds a code block. No platform nests one reliably, so it leaves any list or quotation.
func (d *document) code(language, text string) {
	d.flushMarker()
	d.blocks++
	for l := range strings.Lines(text) {
		d.add(line{spans: []Span{{Text: strings.TrimSuffix(l, "\n")}}, block: d.blocks, language: language})
	}
}

func (d *document) add(l line) {
	for _, s := range l.spans {
		l.size += len(s.Text)
	}
	l.gap, d.gap = d.gap, false
	d.lines = append(d.lines, l)
}
