package actors

import (
	"errors"
	"io"
	"slices"

	"github.com/belay/belay/actors/internal/decide"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

// copyFork copies the parent's turns that a fork does not have yet. No command
// is read until it has them all, so a crash only interrupts the copying.
func (s *session) copyFork() error {
	fork := s.state().Spec.Fork
	have := s.state().Generation
	if fork == nil || have >= fork.Tip {
		return nil
	}
	err := s.copyTurns(*fork, have)
	if unreadable(err) {
		cause := events.ErrDeleted.With("the session to fork was deleted or damaged before it could be copied: %v", err)
		s.machine.Abandon(s.now(), s.state().Spec, cause)
	} else if err != nil {
		return err
	}
	return s.commit()
}

// unreadable reports whether err says that something will never be read.
func unreadable(err error) bool {
	return errors.Is(err, events.ErrNotFound) || errors.Is(err, events.ErrCorrupt) || errors.Is(err, events.ErrInvalid)
}

func (s *session) copyTurns(fork events.Fork, after uint64) error {
	store := s.owner.store
	parent, err := recovery.Load(s.ctx, store, fork.Session)
	if err != nil {
		return err
	}
	var turns []events.Turn
	for turn, err := range recovery.Context(s.ctx, store, fork.Session, parent.At.Turn, fork.Tip) {
		if err != nil {
			return err
		}
		if turn.Generation <= after {
			break
		}
		turns = append(turns, turn)
	}
	if len(turns) == 0 {
		return events.ErrNotFound
	}
	for _, turn := range slices.Backward(turns) {
		if err := s.copyBlobs(fork.Session, turn); err != nil {
			return err
		}
		s.machine.Copy(s.now(), turn)
		if err := s.commitIfLarge(); err != nil {
			return err
		}
	}
	return nil
}

// copyBlobs gives the session its own copies, so deleting the parent takes nothing from it.
func (s *session) copyBlobs(parent string, turn events.Turn) error {
	store := s.owner.store
	copyBlob := func(b events.Blob) ([]byte, error) {
		data, err := store.Blob(s.ctx, parent, b)
		if err != nil {
			return []byte("null"), s.unlessParentLacks(parent, err)
		}
		_, err = store.PutBlob(s.ctx, s.at.Session, data)
		return data, err
	}
	if turn.Whole != nil {
		if err := s.streamBlob(parent, *turn.Whole); err != nil {
			return s.unlessParentLacks(parent, err)
		}
	}
	whole := recovery.ReadTurn(s.ctx, store, s.at.Session, turn)
	for piece, err := range whole.Pieces {
		if err == nil {
			err = decide.LoadBlobs(events.Turn{Parts: []events.Part{piece.Part}}, copyBlob)
		}
		if err != nil {
			return err
		}
	}
	return decide.LoadBlobs(whole.Turn, copyBlob)
}

func (s *session) streamBlob(parent string, blob events.Blob) error {
	in, err := s.owner.store.OpenBlob(s.ctx, parent, blob)
	if err != nil {
		return err
	}
	defer in.Close()
	return s.putBlob(blob, func(w io.Writer) error {
		_, err := io.Copy(w, in)
		return err
	})
}

// unlessParentLacks forgives the error of a blob that a living parent cannot read either.
// A prompt may name an attachment that was never uploaded, and the fork lacks it too.
func (s *session) unlessParentLacks(parent string, err error) error {
	if !unreadable(err) {
		return err
	}
	head, headErr := s.owner.store.Head(s.ctx, parent)
	if _, deleted := head.Tombstone(); deleted {
		return err
	}
	return headErr
}
