package webhook

import (
	"context"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/internal/retry"
)

// forgetEvery is how often an edge looks for old records. Any number of edges may look at once.
const forgetEvery = 10 * time.Minute

// keepForgetting removes records as they pass an age, until ctx ends.
func (e *edge) keepForgetting(ctx context.Context, age time.Duration) {
	for {
		if err := e.ledger.forget(ctx, time.Now().Add(-age)); err != nil && ctx.Err() == nil {
			e.log.Warn("could not remove old delivery records", "error", err)
		}
		if retry.Sleep(ctx, forgetEvery) != nil {
			return
		}
	}
}

// forget removes the records of all deliveries before a time, those of routes
// that are no longer configured included. It reads only what it removes.
//
// A delivery's signature is stored just before its record, so removing through
// the record's revision takes both. Signatures go first: the records are what
// leads here again after a crash.
func (l *ledger) forget(ctx context.Context, before time.Time) error {
	records, err := client.Bucket[record](l.client, "deliveries")
	if err != nil {
		return err
	}
	signatures, err := client.Bucket[string](l.client, "signatures")
	if err != nil {
		return err
	}
	var last uint64
	for entry, err := range records.All(ctx) {
		if err != nil {
			return err
		}
		if !entry.Value.Created.Before(before) {
			break
		}
		last = entry.Revision
	}
	if err := signatures.DeleteThrough(ctx, last); err != nil {
		return err
	}
	return records.DeleteThrough(ctx, last)
}
