package streams

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/events"
)

// The catalogue keeps one message for each session, so the stream's own order
// is the order of last activity and a page costs the same however many
// sessions there are.
func catalogSubject(session string) string { return "belay.cat." + session }

// createEntry stores a session's first entry, unless it has one.
func (s *Store) createEntry(ctx context.Context, first events.Summary) (events.Summary, error) {
	if entry, found, err := s.Entry(ctx, first.ID); found || err != nil {
		return entry, err
	}
	data, err := json.Marshal(first)
	if err != nil {
		return events.Summary{}, err
	}
	_, _, err = s.publishAfter(ctx, catalogStream, catalogSubject(first.ID), 0, nats.Header{}, data)
	if errors.Is(err, ErrFenced) {
		err = nil // another process finished the same creation
	}
	return showAgent(first), err
}

// Entry reads a session's entry. It may lag the log by a moment.
func (s *Store) Entry(ctx context.Context, session string) (entry events.Summary, found bool, err error) {
	if err := checkTokens(session); err != nil {
		return entry, false, err
	}
	m, err := s.last(ctx, catalogStream, catalogSubject(session))
	if m == nil {
		return entry, false, err
	}
	e, err := decodeListed(m)
	return e.Value, err == nil, err
}

// PutEntry replaces a session's entry, which moves it to the top of the list.
// A deleted session's entry is not brought back, however late this comes.
func (s *Store) PutEntry(ctx context.Context, entry events.Summary) error {
	if err := checkTokens(entry.ID); err != nil {
		return err
	}
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	subject := catalogSubject(entry.ID)
	for {
		old, err := s.last(ctx, catalogStream, subject)
		if err != nil {
			return err
		}
		var revision uint64
		if old != nil {
			revision = old.seq
		} else if deleted, err := s.isDeleted(ctx, entry.ID); deleted || err != nil {
			return err
		}
		_, _, err = s.publishAfter(ctx, catalogStream, subject, revision, nats.Header{}, data)
		if !errors.Is(err, ErrFenced) {
			return err
		}
	}
}

// deleteEntry takes a deleted session out of the catalogue, and frees its name.
func (s *Store) deleteEntry(ctx context.Context, session string) error {
	entry, found, err := s.Entry(ctx, session)
	if !found {
		return err
	}
	// Looking up the name of a deleted session frees it.
	if _, _, err := s.Named(ctx, entry.Spec); err != nil {
		return err
	}
	return s.purgeAll(ctx, catalogStream, catalogSubject(session))
}

// Catalog yields the entries whose Revision is below before, or all of them if
// it is zero, most recently written first. An error is the last thing yielded.
func (s *Store) Catalog(ctx context.Context, before uint64) iter.Seq2[Entry[events.Summary], error] {
	return func(yield func(Entry[events.Summary], error) bool) {
		info, err := s.info(ctx, catalogStream, "", 0)
		if err != nil {
			yield(Entry[events.Summary]{}, err)
			return
		}
		seen := map[string]bool{}
		read := func(from, to uint64) (found int, more bool) {
			window, err := s.catalogWindow(ctx, from, to)
			if err != nil {
				yield(Entry[events.Summary]{}, err)
				return 0, false
			}
			for _, e := range slices.Backward(window) {
				if !seen[e.Value.ID] && !yield(e, nil) {
					return 0, false
				}
				seen[e.Value.ID] = true
			}
			return len(window), true
		}

		// A stream reads only forwards, so read windows that move backwards, and
		// widen them while they come up mostly empty.
		end := info.State.LastSeq + 1
		to := min(cmp.Or(before, end), end)
		width := uint64(64)
		for to > max(info.State.FirstSeq, 1) {
			from := to - min(width, to-1)
			found, more := read(from, to)
			if !more {
				return
			}
			to = from
			if found < 32 {
				width *= 2
			}
		}
		if before == 0 {
			// An entry that was rewritten meanwhile has moved past the windows.
			read(end, math.MaxUint64)
		}
	}
}

func (s *Store) catalogWindow(ctx context.Context, from, before uint64) ([]Entry[events.Summary], error) {
	var window []Entry[events.Summary]
	for m, err := range s.scan(ctx, catalogStream, catalogSubject("*"), from-1) {
		if err != nil {
			return nil, err
		}
		if m.seq >= before {
			break
		}
		if e, err := decodeListed(m); err == nil {
			window = append(window, e)
		}
	}
	return window, nil
}

// CatalogAfter yields the entries that were written after a revision, oldest
// first. One that cannot be decoded has only its Revision. An error is the last
// thing yielded.
func (s *Store) CatalogAfter(ctx context.Context, revision uint64) iter.Seq2[Entry[events.Summary], error] {
	return func(yield func(Entry[events.Summary], error) bool) {
		for m, err := range s.scan(ctx, catalogStream, catalogSubject("*"), revision) {
			if err != nil {
				yield(Entry[events.Summary]{}, err)
				return
			}
			e, _ := decodeListed(m)
			e.Revision = m.seq
			if !yield(e, nil) {
				return
			}
		}
	}
}

// Listed returns the id of each session in the catalogue.
func (s *Store) Listed(ctx context.Context) (map[string]bool, error) {
	subjects, _, err := s.subjects(ctx, catalogStream, catalogSubject("*"))
	ids := make(map[string]bool, len(subjects))
	for subject := range subjects {
		ids[sessionOf(subject)] = true
	}
	return ids, err
}
