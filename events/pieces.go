package events

import (
	"io"
	"iter"
	"slices"
	"strings"
)

// Shortened is the code of the notice that stands for the parts which [TurnReader.Tail] leaves out.
const Shortened = "shortened"

// Piece is a part of a turn, or some of one that has a long text.
type Piece struct {
	Part
	// More says that the next piece goes on with this one's Text. A piece that
	// has it may lack the part's fields other than Kind and ID.
	More bool
}

// TurnReader reads a turn of any size in bounded memory. It is for one goroutine.
type TurnReader struct {
	// Turn is all but the parts. Its admission is whole by the first piece, and the
	// rest once Pieces has ended.
	Turn Turn
	// Pieces reads from the start each time. An error is the last thing yielded.
	Pieces iter.Seq2[Piece, error]
}

// ReadTurn is [Expand] for a turn that may be large. It calls open only if the turn is a preview.
func ReadTurn(turn Turn, open func(Blob) (io.ReadCloser, error)) *TurnReader {
	r := &TurnReader{Turn: turn}
	r.Turn.Parts = nil
	r.Pieces = func(yield func(Piece, error) bool) {
		if turn.Whole != nil {
			decodeTurn(*turn.Whole, open, &r.Turn, yield)
			return
		}
		for _, p := range turn.Parts {
			if !yield(Piece{Part: p}, nil) {
				return
			}
		}
	}
	return r
}

// Whole joins the pieces, however much memory that takes.
func (r *TurnReader) Whole() (Turn, error) {
	var all []Piece
	for p, err := range r.Pieces {
		if err != nil {
			return r.Turn, err
		}
		all = append(all, p)
	}
	turn := r.Turn
	turn.Parts = joinPieces(all)
	return turn, nil
}

func joinPieces(pieces []Piece) (parts []Part) {
	var texts []string
	for _, p := range pieces {
		texts = append(texts, p.Text)
		if !p.More {
			p.Text = strings.Join(texts, "")
			parts = append(parts, p.Part)
			texts = nil
		}
	}
	return parts
}

// Tail is [TurnReader.Whole] for a turn of up to [LargeTurn] bytes, its abridged calls
// included. Of a larger one it keeps the verdicts, the steering messages and about
// the last keep bytes, after a notice that says so, and sets Omitted. If those
// begin with text, it keeps the call before them too, since the text may be its output.
func (r *TurnReader) Tail(keep int) (Turn, error) {
	var early []Part
	var latest []Piece
	var lastCall Part
	var size, omitted, omittedOfFirst int
	limit := LargeTurn
	for p, err := range r.Pieces {
		if err != nil {
			return r.Turn, err
		}
		latest = append(latest, p)
		size += p.wholeSize()
		for size > limit && len(latest) > 1 {
			limit = keep
			first := latest[0]
			latest[0] = Piece{} // so that it can be collected
			latest = latest[1:]
			size -= first.wholeSize()
			omitted += first.wholeSize()
			omittedOfFirst += len(first.Text)
			if !first.More {
				omittedOfFirst = 0
			}
			if first.Tool != nil {
				lastCall = first.Part
			}
			if first.Resolution != nil || first.Steer != nil {
				early = append(early, first.Part)
			}
		}
	}
	turn := r.Turn
	turn.Parts = joinPieces(latest)
	if omitted == 0 {
		return turn, nil
	}
	turn.Omitted = omitted
	turn.Parts[0].Omitted = omittedOfFirst
	if lastCall.Tool != nil && turn.Parts[0].Kind == PartText {
		lastCall.Text = ""
		early = slices.Insert(early, 0, lastCall)
	}
	notice := Part{Kind: PartNotice, ID: Shortened}
	notice.Text = "This turn is too long to show whole, so its earlier work is left out here. " +
		"Replay or export the session to read all of it."
	turn.Parts = slices.Concat([]Part{notice}, early, turn.Parts)
	return turn, nil
}

// wholeSize is about what a piece takes once it is expanded.
func (p Piece) wholeSize() int {
	const fields = 64
	if p.Tool != nil && p.Tool.Whole != nil {
		return fields + len(p.Text) + p.Tool.Whole.Size
	}
	return fields + p.size()
}

// FinalReply is [Turn.FinalReply]. It holds nothing else of the turn.
func (r *TurnReader) FinalReply() (string, error) {
	var reply replyBuilder
	whole := r.Turn.Whole
	for p, err := range r.Pieces {
		if err != nil {
			return "", err
		}
		if whole != nil && reply.text.Len() > LargeTurn {
			// Growing by steps would leave several copies behind.
			reply.text.Grow(max(whole.Size-reply.text.Len(), 0))
			whole = nil
		}
		reply.add(p)
	}
	return reply.text.String(), nil
}

// Abridge returns the preview of the blob that [TurnReader.Encode] writes, and the
// turn's final reply unless that is over [LargeTurn] bytes.
func (r *TurnReader) Abridge() (preview Turn, reply string, _ error) {
	replies := replyBuilder{limit: LargeTurn}
	sum := newSummer()
	if err := r.encode(sum, replies.add); err != nil {
		return Turn{}, "", err
	}
	reply = replies.text.String()
	turn := r.Turn
	turn.Parts = []Part{{Kind: PartText, Text: reply}}
	if len(reply) > LargeTurn {
		reply = ""
	}
	return turn.preview(new(sum.blob())), reply, nil
}

// replyBuilder makes a turn's final reply from its pieces.
type replyBuilder struct {
	text strings.Builder
	// limit, unless it is zero, is the length past which text stops growing.
	limit    int
	messages int
	// start is where the present message begins, if continues is set.
	start     int
	continues bool
}

func (b *replyBuilder) add(p Piece) {
	if p.Kind != PartText {
		return
	}
	if !b.continues {
		b.start = b.text.Len()
		if b.messages > 0 {
			b.write("\n\n")
		}
	}
	b.write(p.Text)
	b.continues = p.More
	switch {
	case p.More:
	case p.Replaced:
		before := b.text.String()[:b.start]
		b.text.Reset()
		b.text.WriteString(before)
	default:
		b.messages++
	}
}

func (b *replyBuilder) write(text string) {
	if b.limit == 0 || b.text.Len() <= b.limit {
		b.text.WriteString(text)
	}
}
