package term

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/surface/printed"
)

// Printed makes a command's output safe, and keeps its colours where there is colour.
func (o Output) Printed(output string) string { return o.paintSpans(printed.Spans(output)) }

// paintSpans writes sequences of its own, and never the command's. No style outlasts its line.
func (o Output) paintSpans(spans iter.Seq2[printed.Style, string]) string {
	var b strings.Builder
	for look, text := range spans {
		style := styleOf(look)
		for line := range strings.Lines(text) {
			b.WriteString(o.paintLine(style, line))
		}
	}
	return b.String()
}

// paintLine leaves any line break outside the style.
func (o Output) paintLine(style Style, line string) string {
	text := strings.TrimSuffix(line, "\n")
	return o.Paint(style, text) + line[len(text):]
}

// colourNames are in the order of their SGR parameters, which count from 1.
var colourNames = []printed.Colour{"red", "green", "yellow", "blue", "magenta", "cyan"}

func styleOf(look printed.Style) Style {
	var parameters []string
	for i, on := range []bool{look.Bold, look.Faint, look.Italic, look.Underline} {
		if on {
			parameters = append(parameters, strconv.Itoa(1+i))
		}
	}
	if i := slices.Index(colourNames, look.Colour); i >= 0 {
		parameters = append(parameters, strconv.Itoa(31+i))
	}
	if i := slices.Index(colourNames, look.Background); i >= 0 {
		parameters = append(parameters, strconv.Itoa(41+i))
	}
	return Style(strings.Join(parameters, ";"))
}

// Diff makes a unified diff safe, and colours its lines.
func (o Output) Diff(text string) string {
	var b strings.Builder
	inHunk := false
	for line := range strings.Lines(strings.ReplaceAll(text, "\r\n", "\n")) {
		style := Plain
		switch {
		case line[0] == '@':
			inHunk = true
			style = Faint
		case !inHunk:
			style = Bold
		case line[0] == '+':
			style = Good
		case line[0] == '-':
			style = Bad
		}
		b.WriteString(o.paintLine(style, line))
	}
	return b.String()
}
