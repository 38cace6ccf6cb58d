package printed

import (
	"iter"
	"strings"
)

// Pieces reads output that comes in pieces, which may end anywhere. The zero value is ready.
type Pieces struct {
	style Style
	// afterReturn says that a carriage return has just ended the line.
	afterReturn bool
	// held is the start of a sequence.
	held string
}

// Spans is like the function [Spans], for the next piece. Range over it once, to its end.
func (p *Pieces) Spans(piece string) iter.Seq2[Style, string] {
	return func(yield func(Style, string) bool) {
		output := p.held + piece
		p.held = ""
		for output != "" {
			text, control, rest := cutSequence(output)
			if control == "" {
				p.held = output[len(text):]
			}
			output = rest
			if text != "" {
				endsInReturn := strings.HasSuffix(text, "\r")
				text = visible(text, p.afterReturn)
				p.afterReturn = endsInReturn
			}
			if text != "" && !yield(p.style, text) {
				return
			}
			if strings.HasPrefix(control, "\x1b[") && strings.HasSuffix(control, "m") {
				p.style = p.style.with(control[2 : len(control)-1])
			}
		}
	}
}
