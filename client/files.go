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

// Commit makes a git commit of the session's changes, in its prompter's name. An empty message means the title.
func (s *Session) Commit(ctx context.Context, message string) (events.GitCommitted, error) {
	return s.git(ctx, events.Command{Kind: events.KindCommit, Message: message})
}

// Merge merges the session's branch into its base. After [events.ErrFilesConflict] everything is as it was.
func (s *Session) Merge(ctx context.Context) (events.GitCommitted, error) {
	return s.git(ctx, events.Command{Kind: events.KindMerge})
}

func (s *Session) git(ctx context.Context, c events.Command) (done events.GitCommitted, _ error) {
	r, err := s.Control(ctx, c)
	if err != nil {
		return done, err
	}
	// The event before the receipt says what was done.
	for e, err := range s.Events(ctx, r.Seq-2) {
		done, _ = e.Body.(events.GitCommitted)
		return done, err
	}
	return done, events.ErrDeleted
}
