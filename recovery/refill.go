package recovery

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// pieceBytes of a long text are enough to pass on.
const pieceBytes = 128 << 10

// Source yields a session's events after a seq. An error is the last thing yielded.
type Source func(after uint64) iter.Seq2[events.Event, error]

// LogSource is the events of a log that is known to reach a sequence, and then those of
// unstored, which follow them.
func LogSource(
	ctx context.Context, store *streams.Store, session string, upTo uint64, unstored []events.Event,
) Source {
	return func(after uint64) iter.Seq2[events.Event, error] {
		return func(yield func(events.Event, error) bool) {
			pass := func(all []events.Event) bool {
				return !slices.ContainsFunc(all, func(e events.Event) bool { return e.Seq > after && !yield(e, nil) })
			}
			if len(unstored) > 0 && after+1 >= unstored[0].Seq {
				pass(unstored)
				return
			}
			first, err := store.Seek(ctx, session, after+1, upTo)
			if err != nil {
				yield(events.Event{}, err)
				return
			}
			for r, err := range store.Log(ctx, session, first.Log-1) {
				if err != nil {
					yield(events.Event{}, err)
					return
				}
				if !pass(r.Events) {
					return
				}
				if r.Log >= upTo {
					pass(unstored)
					return
				}
			}
		}
	}
}

// Refill reads a turn that a brief state has shortened, with nothing left out. The
// turn began at the event start, and is read as it was after the event end.
//
// One reading of those events finds where each part's content is. Then each run of
// parts that fits in memory takes a reading of just the events that it spans.
func Refill(turn events.Turn, start, end uint64, source Source) *events.TurnReader {
	f := &refill{parts: turn.Parts, source: source}
	turn.Parts = nil
	turn.Omitted = 0
	return &events.TurnReader{Turn: turn, Pieces: func(yield func(events.Piece, error) bool) {
		var err error
		if f.places == nil {
			err = f.locate(start, end)
		}
		wanted := true
		for from := 0; from < len(f.parts) && wanted && err == nil; {
			to := f.runEnd(from)
			wanted, err = f.readRun(from, to, yield)
			from = to
		}
		if err != nil {
			yield(events.Piece{}, err)
		}
	}}
}

type refill struct {
	parts  []events.Part
	source Source

	places   []place        // by part
	calls    map[string]int // each call's part
	messages []int          // the parts that other chunks make, in order
}

// place is where a part's content is, by seq. Zero is nowhere.
type place struct {
	firstChunk, lastChunk, update uint64
	textSize, toolSize            int
	growing                       bool
}

// scan visits the events from one seq to another, until visit returns false.
func (f *refill) scan(from, to uint64, visit func(events.Event) bool) error {
	next := from
	for e, err := range f.source(from - 1) {
		if err != nil {
			return err
		}
		if e.Seq != next {
			break
		}
		if !visit(e) || e.Seq == to {
			return nil
		}
		next++
	}
	return events.ErrUnavailable.With("the log cannot be read past event %d; if this lasts, run `belay verify`", next-1)
}

func (f *refill) locate(start, end uint64) error {
	f.calls = map[string]int{}
	f.messages = nil
	for i, p := range f.parts {
		switch p.Kind {
		case events.PartTool:
			f.calls[p.ID] = i
		case events.PartText, events.PartThought, events.PartMemo:
			f.messages = append(f.messages, i)
		}
	}
	places := make([]place, len(f.parts))
	wholeLength := func(i int) int { return len(f.parts[i].Text) + f.parts[i].Omitted }
	unread := f.messages
	fits := true
	err := f.scan(start, end, func(e events.Event) bool {
		var i int
		switch b := e.Body.(type) {
		case events.Chunk:
			if b.Kind == events.PartTool {
				i, fits = f.calls[b.ID]
			} else if len(unread) > 0 {
				i = unread[0]
			} else {
				fits = false
			}
			if !fits {
				return false
			}
			places[i].addChunk(e.Seq, len(b.Text))
			if b.Kind != events.PartTool && places[i].textSize >= wholeLength(i) {
				unread = unread[1:]
			}
		case events.ToolUpdated:
			i, fits = f.calls[b.Tool.ID]
			if fits {
				places[i].setUpdate(e, b.Tool.Growing)
			}
		}
		return fits
	})
	if err == nil && (!fits || len(unread) > 0) {
		err = events.ErrCorrupt.With("the log's events from %d to %d do not make up their turn", start, end)
	}
	if err == nil {
		f.places = places
	}
	return err
}

func (p *place) addChunk(seq uint64, size int) {
	p.firstChunk = cmp.Or(p.firstChunk, seq)
	p.lastChunk = seq
	p.textSize += size
}

// setUpdate drops the chunks of growing output as the fold does.
func (p *place) setUpdate(e events.Event, growing bool) {
	if p.growing && !growing {
		*p = place{}
	}
	p.growing = growing
	p.update = e.Seq
	p.toolSize = e.Size()
}

// runEnd does not count a run's first part, whose text is passed on as it is read.
func (f *refill) runEnd(from int) (to int) {
	size := 0
	for to = from + 1; to < len(f.parts); to++ {
		size += f.places[to].textSize + f.places[to].toolSize
		if size > events.LargeTurn {
			break
		}
	}
	return to
}

// span is the first and last event that hold anything of a run, or zeros.
func (f *refill) span(from, to int) (first, last uint64) {
	for _, p := range f.places[from:to] {
		for _, seq := range []uint64{p.firstChunk, p.lastChunk, p.update} {
			if seq != 0 {
				first = min(cmp.Or(first, seq), seq)
				last = max(last, seq)
			}
		}
	}
	return first, last
}

// partOf returns the part whose content an event is, or -1.
func (f *refill) partOf(e events.Event) int {
	switch b := e.Body.(type) {
	case events.ToolUpdated:
		if i := f.calls[b.Tool.ID]; f.places[i].update == e.Seq {
			return i
		}
	case events.Chunk:
		if b.Kind != events.PartTool {
			n, _ := slices.BinarySearchFunc(f.messages, e.Seq, func(i int, seq uint64) int {
				return cmp.Compare(f.places[i].lastChunk, seq)
			})
			return f.messages[n]
		}
		if i := f.calls[b.ID]; f.places[i].firstChunk != 0 && e.Seq >= f.places[i].firstChunk {
			return i
		}
	}
	return -1
}

// readRun yields the parts from one index to before another, and reports whether more are wanted.
func (f *refill) readRun(from, to int, yield func(events.Piece, error) bool) (wanted bool, err error) {
	run := slices.Clone(f.parts[from:to])
	texts := make([]strings.Builder, len(run))
	wanted = true
	visit := func(e events.Event) bool {
		i := f.partOf(e) - from
		if i < 0 || i >= len(run) {
			return true
		}
		switch b := e.Body.(type) {
		case events.ToolUpdated:
			run[i].Tool = &b.Tool
		case events.Chunk:
			texts[i].WriteString(b.Text)
		}
		if texts[0].Len() >= pieceBytes {
			part := events.Part{Kind: run[0].Kind, ID: run[0].ID, Text: texts[0].String()}
			texts[0].Reset()
			wanted = yield(events.Piece{Part: part, More: true}, nil)
		}
		return wanted
	}
	if first, last := f.span(from, to); first != 0 {
		err = f.scan(first, last, visit)
	}
	for i := 0; i < len(run) && wanted && err == nil; i++ {
		part := run[i]
		if f.places[from+i].firstChunk != 0 {
			part.Text = texts[i].String()
			part.Omitted = 0
		}
		wanted = yield(events.Piece{Part: part}, nil)
	}
	return wanted, err
}
