package actors

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

// recalledBytes of a large turn's end are more than most models' windows hold.
const recalledBytes = 1 << 20

// ownTurns is for a holder that reads its own session's turns. The log itself says where
// each is, and nobody else can delete them, so one that is not found has been lost.
func ownTurns[T any](turns iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for turn, err := range turns {
			if errors.Is(err, events.ErrNotFound) {
				err = events.ErrCorrupt.With("an earlier turn is missing from the log, so the store is damaged; run `belay verify`")
			}
			if !yield(turn, err) {
				return
			}
		}
	}
}

// history reads the context that ends at the turn tip, as [agents.Host] describes
// it. latest is the log sequence of the last turn that ended.
func history(
	ctx context.Context, store *streams.Store, session string, latest, tip uint64, limit int,
) ([]events.Turn, error) {
	var turns []events.Turn
	size := 0
	for turn, err := range ownTurns(recovery.Context(ctx, store, session, latest, tip)) {
		if err == nil {
			turn, err = recall(ctx, store, session, turn, cmp.Or(limit, recalledBytes))
		}
		if err != nil {
			return nil, err
		}
		turns = append(turns, turn)
		size += events.Event{Body: events.TurnCopied{Turn: turn}}.Size()
		if turn.Summary != "" || limit > 0 && size >= limit {
			break
		}
	}
	slices.Reverse(turns)
	return turns, nil
}

// recall reads a turn for an agent: with nothing abridged, or about the last keep bytes of a large one.
func recall(
	ctx context.Context, store *streams.Store, session string, turn events.Turn, keep int,
) (events.Turn, error) {
	turn, err := recovery.ReadTurn(ctx, store, session, turn).Tail(keep)
	if err != nil {
		return turn, err
	}
	calls := map[string]bool{}
	for i, p := range turn.Parts {
		if p.Tool == nil {
			continue
		}
		calls[p.ID] = true
		if p.Tool.Whole != nil && p.Tool.Whole.Size > events.LargeTurn {
			turn.Parts[i].Tool = new(*p.Tool)
			turn.Parts[i].Tool.Whole = nil // its preview will have to do
		}
	}
	if turn.Omitted > 0 {
		turn.Parts = slices.DeleteFunc(turn.Parts, func(p events.Part) bool {
			return p.Resolution != nil && !calls[p.ID]
		})
	}
	return turn.Expand(func(b events.Blob) ([]byte, error) { return store.Blob(ctx, session, b) })
}

// outline reads what decisions need of a finished turn: its prompt, who had a say in it, and its end.
func (s *session) outline(turn events.Turn) (events.Turn, error) {
	return recovery.ReadTurn(s.ctx, s.owner.store, s.at.Session, turn).Tail(recalledBytes)
}
