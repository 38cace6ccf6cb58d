package recovery

import (
	"context"
	"errors"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// FindEvicted looks for a receipt among the first count that have left a
// session's state. A miss is certain: where the index does not vouch for that
// many, the log is folded for the rest.
func FindEvicted(
	ctx context.Context, store *streams.Store, session, admission string, count uint64,
) (r events.Receipt, found bool, err error) {
	if count == 0 {
		return r, false, nil
	}
	var candidates []uint64
	key := streams.ReceiptKey(admission)
	indexed, err := store.ReceiptIndex(ctx, session, func(e streams.IndexEntry) {
		if e.Key == key {
			candidates = append(candidates, e.Seq)
		}
	})
	if err != nil {
		return r, false, err
	}
	for _, seq := range candidates {
		ending, err := endingAt(ctx, store, session, seq)
		if err != nil || ending.Admission == admission {
			return ending, err == nil, err
		}
		indexed = 0 // two admissions share a key, or the index does not fit the log
	}
	if indexed >= count {
		return r, false, nil
	}
	v, err := load(ctx, store, session, indexed, func(_ uint64, receipts []events.Receipt) error {
		for _, evicted := range receipts {
			if evicted.Admission == admission {
				r = evicted
				found = true
			}
		}
		return nil
	})
	if err == nil && !found && v.State.Evicted < count && v.State.Deleted == nil {
		err = events.ErrUnavailable.With("the log of session %s was read from a server that is behind", session)
	}
	return r, found, err
}

// endingAt returns the receipt that an event holds, or a zero one.
func endingAt(ctx context.Context, store *streams.Store, session string, seq uint64) (events.Receipt, error) {
	record, err := store.Head(ctx, session)
	if err == nil {
		record, err = store.Seek(ctx, session, seq, record.Log)
	}
	if errors.Is(err, events.ErrNotFound) {
		return events.Receipt{}, nil
	}
	if err != nil {
		return events.Receipt{}, err
	}
	r, _ := record.Events[seq-record.First().Seq].Ending()
	return r, nil
}

// Reindex adds to the receipt index whatever the log has evicted and it lacks.
func Reindex(ctx context.Context, store *streams.Store, session string) error {
	indexed, err := store.Indexed(ctx, session)
	if err != nil {
		return err
	}
	_, err = load(ctx, store, session, indexed, func(after uint64, receipts []events.Receipt) error {
		if after+uint64(len(receipts)) <= indexed {
			return nil
		}
		return store.IndexReceipts(ctx, session, after, receipts)
	})
	return err
}
