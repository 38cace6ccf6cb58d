package client

import (
	"context"
	"io"
	"iter"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

// shownBytes of a large turn's end are in its brief form.
const shownBytes = 1 << 20

// Brief returns the same session with [Options.Brief] set or cleared.
func (s *Session) Brief(brief bool) *Session {
	client := *s.client
	client.options.Brief = brief
	other := *s
	other.client = &client
	return &other
}

// OpenBlob is [Session.Blob] in bounded memory. The last read fails if the bytes do not match their hash.
func (s *Session) OpenBlob(ctx context.Context, b events.Blob) (io.ReadCloser, error) {
	return s.link.openBlob(ctx, b)
}

// ReadTurn is [Whole] for a finished turn, in bounded memory.
func (s *Session) ReadTurn(ctx context.Context, turn events.Turn) *events.TurnReader {
	return events.ReadTurn(turn, func(b events.Blob) (io.ReadCloser, error) { return s.OpenBlob(ctx, b) })
}

// ReadRunning reads the whole of a brief state's Turn, which must not be nil, in bounded memory.
func (s *Session) ReadRunning(ctx context.Context, state *events.State) *events.TurnReader {
	if state.Turn.Omitted == 0 {
		return s.ReadTurn(ctx, *state.Turn)
	}
	source := func(after uint64) iter.Seq2[events.Event, error] { return s.Events(ctx, after) }
	return recovery.Refill(*state.Turn, state.TurnStart, state.Seq, source)
}

// Previews is [Session.History], but a turn that is [events.Turn.Large] stays a
// preview, for [Session.ReadTurn]. So a page costs the same however large it is.
func (s *Session) Previews(ctx context.Context, cursor string, limit int) (History, error) {
	return s.link.history(ctx, cursor, min(max(limit, 1), 500))
}

// expandTurn reads as much of a turn as the client's options ask for.
func (s *Session) expandTurn(ctx context.Context, turn events.Turn) (events.Turn, error) {
	if s.client.options.Brief && turn.Whole != nil && turn.Large() {
		return s.ReadTurn(ctx, turn).Tail(shownBytes)
	}
	return events.Expand(turn, func(b events.Blob) ([]byte, error) { return s.Blob(ctx, b) })
}

// expandState does the same for a state, which every link gives in brief.
func (s *Session) expandState(ctx context.Context, state *events.State) error {
	state.Brief = s.client.options.Brief
	if state.Brief || state.Turn == nil || state.Turn.Omitted == 0 {
		return nil
	}
	turn, err := s.ReadRunning(ctx, state).Whole()
	state.Turn = &turn
	return err
}
