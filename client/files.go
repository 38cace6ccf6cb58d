package client

import (
	"context"

	"github.com/belay/belay/events"
)

// Rewind takes the last turns out of the conversation, and their changes out of the files. If one
// of those files has changed since, it fails with [events.ErrFilesConflict] and nothing is changed.
func (s *Session) Rewind(ctx context.Context, turns int) (events.Receipt, error) {
	return s.Control(ctx, events.Command{Kind: events.KindUndo, Count: turns, Files: true})
}

// Redo takes the latest undo back, with the files if it rewound them.
func (s *Session) Redo(ctx context.Context) (events.Receipt, error) {
	return s.Control(ctx, events.Command{Kind: events.KindRedo})
}
