package events

import (
	"slices"
	"unicode/utf8"
)

// LargeTurn is the size, in bytes, past which Belay does not hold a turn whole. A
// [State] that is Brief shortens such a turn, and a [TurnReader] reads it in pieces.
const LargeTurn = 4 << 20

// These bounds, and LargeTurn, are part of the fold: changing one changes [FoldVersion].
const (
	// keptBytes of a running turn's end stay as they are.
	keptBytes = 1 << 20
	// outlineBytes are left of each earlier text.
	outlineBytes = 128
)

// Large reports whether the turn is too large to hold whole: it has been
// shortened, or it is the preview of more than [LargeTurn] bytes.
func (t Turn) Large() bool { return t.Omitted > 0 || t.Whole != nil && t.Whole.Size > LargeTurn }

// countContent follows each event of the running turn. A brief state shortens the
// turn at points that only the log decides, so every such fold gives the same state.
func (s *State) countContent(body Body) {
	before := s.TurnBytes
	switch b := body.(type) {
	case Chunk:
		s.TurnBytes += len(b.Text)
	case ToolUpdated:
		s.TurnBytes += b.Tool.size()
	}
	if s.Brief && s.TurnBytes/LargeTurn > before/LargeTurn {
		s.Turn.shorten()
	}
}

// shorten keeps every part in its place, and all that a decision depends on:
// verdicts, steering messages, open calls and the status of the others.
func (t *Turn) shorten() {
	room := keptBytes
	for i := range slices.Backward(t.Parts) {
		p := &t.Parts[i]
		size := p.size()
		if size > room {
			p.shorten(max(room, outlineBytes))
			t.Omitted += size - p.size()
		}
		room -= size
	}
}

func (p *Part) shorten(room int) {
	const mark = "…"
	if p.Tool != nil && !p.Tool.Open() {
		if outline := p.Tool.outline(); outline.size() < p.Tool.size() {
			p.Tool = &outline
		}
	}
	if p.Kind == PartNotice || len(p.Text) <= len(mark)+room {
		return
	}
	start := len(p.Text) - room
	for start < len(p.Text) && !utf8.RuneStart(p.Text[start]) {
		start++
	}
	p.Omitted += start - len(mark)
	p.Text = mark + p.Text[start:]
	p.grown = nil
}

func (t Tool) outline() Tool {
	for _, text := range []*string{&t.Title, &t.Command, &t.Input, &t.Output, &t.Plan} {
		*text = Cut(*text, outlineBytes)
	}
	t.Paths = slices.Clone(t.Paths[:min(len(t.Paths), 2)])
	t.Diffs = nil
	return t
}

func (p Part) size() int {
	if p.Tool == nil {
		return len(p.Text)
	}
	return len(p.Text) + p.Tool.size()
}

func (t Tool) size() int {
	size := len(t.Title) + len(t.Command) + len(t.Input) + len(t.Output) + len(t.Plan)
	for _, path := range t.Paths {
		size += len(path)
	}
	for _, d := range t.Diffs {
		size += len(d.Path) + len(d.Old) + len(d.New)
	}
	return size
}
