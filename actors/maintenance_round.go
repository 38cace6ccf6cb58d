package actors

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
)

// maxRounds bounds the rounds in flight across the owner, so that they never
// crowd out commits.
const maxRounds = 8

// round is one round of maintenance. All its data is from one stored commit.
type round struct {
	mark, snapshot, list, trim, reindex bool

	state  *events.State
	at     streams.Position
	outbox outboxState
	index  []events.Receipt
	// trimmed is how many commands the trim removes.
	trimmed uint64
}

type roundResult struct {
	round         round
	marked        int
	snapshotBytes int
	err           error
}

// do trims last, so that a crash leaves the sweep a reason to bring the session
// back and do the rest again.
func (r round) do(ctx context.Context, o *Owner, at streams.Address) roundResult {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	done := roundResult{round: r}
	if r.mark {
		// People wait for this, so it does not queue behind other sessions' rounds.
		done.marked, done.err = o.mark(ctx, r.outbox, r.state)
	}
	if done.err == nil && (r.snapshot || r.list || r.trim || r.reindex || len(r.index) > 0) {
		done.snapshotBytes, done.err = r.tidy(ctx, o, at)
	}
	return done
}

// tidy indexes before it snapshots, so that the log after a snapshot is enough
// to finish the index.
func (r round) tidy(ctx context.Context, o *Owner, at streams.Address) (snapshotBytes int, err error) {
	if err := o.rounds.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer o.rounds.Release(1)

	if len(r.index) > 0 {
		err = o.store.IndexReceipts(ctx, at.Session, r.state.Evicted-uint64(len(r.index)), r.index)
	}
	if errors.Is(err, streams.ErrIndexBehind) || r.reindex && len(r.index) == 0 {
		err = recovery.Reindex(ctx, o.store, at.Session)
	}
	if err == nil && r.snapshot && o.store.CheckRoom(ctx, 0, streams.RoomForInput) == nil {
		snapshotBytes, err = o.store.PutSnapshot(ctx, streams.Snapshot{State: r.state, At: r.at})
	}
	if err == nil && r.list {
		err = o.store.PutEntry(ctx, r.state.Summary())
	}
	if err == nil && r.trim {
		err = o.store.Trim(ctx, at, r.at.Inbox, !r.state.HasWork())
	}
	return snapshotBytes, err
}
