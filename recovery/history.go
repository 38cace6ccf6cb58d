package recovery

import (
	"context"
	"io"
	"iter"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Whole returns v with nothing abridged, reading its blob if it has one.
func Whole[T events.Large[T]](ctx context.Context, store *streams.Store, session string, v T) (T, error) {
	return events.Expand(v, func(b events.Blob) ([]byte, error) { return store.Blob(ctx, session, b) })
}

// ReadTurn is [Whole] for a turn, in bounded memory.
func ReadTurn(ctx context.Context, store *streams.Store, session string, turn events.Turn) *events.TurnReader {
	return events.ReadTurn(turn, func(b events.Blob) (io.ReadCloser, error) { return store.OpenBlob(ctx, session, b) })
}

// Past is a finished turn, perhaps abridged, and the log sequence of its commit.
type Past struct {
	events.Turn
	At uint64
}

// Turns yields finished turns, newest first, from the commit at a log sequence
// such as [streams.Position.Turn]. It costs one read a turn, however many
// pieces were streamed. An error is the last thing yielded.
func Turns(ctx context.Context, store *streams.Store, session string, at uint64) iter.Seq2[Past, error] {
	return func(yield func(Past, error) bool) {
		for at != 0 {
			r, err := store.Read(ctx, session, at)
			if err == nil && (r.Log != at || r.PrevTurn >= at) {
				err = events.ErrNotFound.With("session %s has no turn at that place in its history", session)
			}
			if err != nil {
				yield(Past{}, err)
				return
			}
			for _, e := range slices.Backward(r.Events) {
				if turn, ok := e.Turn(); ok && !yield(Past{Turn: turn, At: at}, nil) {
					return
				}
			}
			at = r.PrevTurn
		}
	}
}

// Context is [Turns] for the agent's context alone: the turn tip and its
// ancestors, without those that were reset or undone.
func Context(ctx context.Context, store *streams.Store, session string, at, tip uint64) iter.Seq2[events.Turn, error] {
	return func(yield func(events.Turn, error) bool) {
		if tip == 0 {
			return
		}
		for past, err := range Turns(ctx, store, session, at) {
			if err == nil && past.Generation != tip {
				continue
			}
			tip = past.Parent
			if !yield(past.Turn, err) || tip == 0 {
				return
			}
		}
	}
}
