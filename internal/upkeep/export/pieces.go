package export

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/printed"
)

// lookAround is how far on each side of a cut is searched for a secret that it would split.
const lookAround = 16 << 10

// open reads one of the document's turns, with nothing abridged.
func (d Document) open(turn events.Turn) *events.TurnReader {
	stored := events.ReadTurn(turn, nil)
	if turn.Whole != nil || turn.Omitted > 0 {
		stored = d.read(turn)
	}
	r := &events.TurnReader{}
	refresh := func() (err error) {
		r.Turn, err = d.finish(stored.Turn)
		return err
	}
	r.Pieces = func(yield func(events.Piece, error) bool) {
		begun := false
		for p, err := range d.recut(stored.Pieces) {
			if err == nil && !begun {
				err = refresh()
				begun = true
			}
			var alone events.Turn
			if err == nil {
				alone, err = d.finish(events.Turn{Parts: []events.Part{p.Part}})
			}
			if err != nil {
				yield(events.Piece{}, err)
				return
			}
			if len(alone.Parts) > 0 && !yield(events.Piece{Part: alone.Parts[0], More: p.More}, nil) {
				return
			}
		}
		if err := refresh(); err != nil {
			yield(events.Piece{}, err)
		}
	}
	return r
}

// finish expands and masks a turn that has at most one part.
func (d Document) finish(turn events.Turn) (events.Turn, error) {
	turn, err := turn.Expand(d.loadWhole)
	if d.Redacted {
		turn = redactTurn(turn)
	}
	return turn, err
}

// recut moves the ends of a long text's pieces to where each can be handled alone.
func (d Document) recut(pieces iter.Seq2[events.Piece, error]) iter.Seq2[events.Piece, error] {
	return func(yield func(events.Piece, error) bool) {
		held := ""
		for p, err := range pieces {
			p.Text = held + p.Text
			held = ""
			if p.More {
				if d.Redacted && strings.Contains(p.Text, "\x1b") {
					lines := strings.LastIndexByte(p.Text, '\n') + 1
					p.Text = printed.Text(p.Text[:lines]) + p.Text[lines:] // as the patterns will see it
				}
				end := d.cutPoint(p.Text)
				held = p.Text[end:]
				p.Text = p.Text[:end]
			}
			if (!p.More || p.Text != "") && !yield(p, err) {
				return
			}
		}
	}
}

// cutPoint is after a line or else a word, if one ends nearby, and never inside a character or a secret.
func (d Document) cutPoint(text string) int {
	end := max(len(text)-lookAround, 0)
	for _, gap := range []byte("\n ") {
		if after := strings.LastIndexByte(text[:end], gap) + 1; end-after < lookAround {
			end = after
			break
		}
	}
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	for moved := d.Redacted; moved; {
		moved = false
		from := max(end-lookAround, 0)
		around := text[from:min(end+lookAround, len(text))]
		for _, pattern := range secretPatterns {
			for _, match := range pattern().FindAllStringIndex(around, -1) {
				if from+match[0] < end && end < from+match[1] {
					end = from + match[0]
					moved = true
				}
			}
		}
	}
	return end
}

// openFence returns the line that opened the code block which text ends in, if it ends in one.
func openFence(text string) (opening string) {
	fence := ""
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		switch {
		case !strings.HasPrefix(trimmed, "```") && !strings.HasPrefix(trimmed, "~~~"):
		case fence == "":
			info := strings.TrimLeft(trimmed, trimmed[:1])
			if !strings.Contains(info, "`") {
				fence = strings.TrimSuffix(trimmed, info)
				opening = events.Cut(trimmed, 256) + "\n"
			}
		case strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "":
			fence = ""
			opening = ""
		}
	}
	return opening
}
