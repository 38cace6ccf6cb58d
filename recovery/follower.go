package recovery

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

const (
	// A lost last message leaves no gap to see, so a waiting follower polls the
	// head: once a commit is overdue at the session's pace, and then less often.
	// When load slows commits down, it therefore adds no reads.
	firstPoll = 250 * time.Millisecond
	lastPoll  = 2 * time.Second
	// A process that follows very many sessions has each wait pollShare for every other,
	// up to crowdedPoll. Otherwise polls would take the time that the commits lack.
	pollShare   = 5 * time.Millisecond
	crowdedPoll = 10 * time.Second
	// pollStep makes a process's polls fall due together, so that they share a wake-up and a write.
	pollStep = 125 * time.Millisecond
	// readAhead bounds, in bytes, the commits read from the log at one go.
	readAhead = 8 << 20
)

// waiting counts the followers of this process that are waiting for a commit.
var waiting atomic.Int64

// Update is one step of a followed session.
type Update struct {
	// Event has just been applied to the follower's state, unless Resync is set.
	Event events.Event
	// Resync says that the state has jumped over events that will not be
	// delivered. The reader should show Missed, oldest first, settle its own
	// commands from their receipts, and offer the open gates again.
	Resync bool
	Missed []Missed
}

// Follower yields a session's events in order, each once. It is for one
// goroutine. A slow reader costs bounded memory and delays nobody.
//
// Commits come from the feed, which may drop or repeat any of them, and from the
// log, which does not. One is delivered only if it continues the hash chain of
// the state. Any other sets behind, and the log is read from the view's position.
type Follower struct {
	store    *streams.Store
	feed     *streams.Feed
	view     View
	noResync bool // read through gaps of any length
	noFold   bool // keep only what checking the chain needs of the state
	// readTo is the end of a gap that holds too much for a resync, and so is read through.
	readTo uint64

	commits []streams.Record // read and not yet checked
	current streams.Record   // being delivered
	pending []events.Event   // what is left of current
	behind  bool             // the log may hold more than the feed has shown
	poll    time.Duration    // how long to wait for the feed before reading the head
	opened  time.Time        // when the last commit came
}

// State is the session after the last update. The next call to Next changes it.
func (f *Follower) State() *events.State { return f.view.State }

// MidCommit reports whether more events of the last one's commit are to come.
func (f *Follower) MidCommit() bool { return len(f.pending) > 0 }

// Log is the place in the log of the last event's commit.
func (f *Follower) Log() uint64 { return f.current.Log }

// Unattended says that no person is watching through this follower.
func (f *Follower) Unattended() { f.feed.Unattended() }

// Close ends the subscription.
func (f *Follower) Close() { f.feed.Close() }

// Next waits for the next update. It may be called again after any error, and
// goes on where it was.
func (f *Follower) Next(ctx context.Context) (Update, error) {
	for len(f.pending) == 0 {
		var err error
		var resync Update
		switch {
		case len(f.commits) > 0:
			f.open()
		case f.behind:
			resync, err = f.catchUp(ctx)
		default:
			err = f.wait(ctx)
		}
		if resync.Resync || err != nil {
			return resync, err
		}
	}
	return Update{Event: f.step()}, nil
}

// step applies the next event of the current commit.
func (f *Follower) step() events.Event {
	e := f.pending[0]
	if f.noFold {
		f.view.State.Seq = e.Seq
		f.view.State.Epoch = e.Epoch
	} else {
		f.view.State.Apply(e)
	}
	f.pending = f.pending[1:]
	if len(f.pending) == 0 {
		f.view.State.Seal(f.current.Commit)
		f.view.At = f.current.Position
	}
	return e
}

// open begins on the first unchecked commit, if it is the one that comes next.
func (f *Follower) open() {
	r := f.commits[0]
	f.commits[0] = streams.Record{} // so that it can be collected
	f.commits = f.commits[1:]
	switch {
	case r.Stray():
		f.view.At.Log = max(f.view.At.Log, r.Log)
	case r.Last().Seq <= f.view.State.Seq: // seen already
	case f.view.State.Check(r.Commit) == nil:
		f.current = r
		f.pending = r.Events
		f.poll = 3 * min(time.Since(f.opened), lastPoll)
		f.opened = time.Now()
	default: // the feed skipped a commit
		f.commits = nil
		f.behind = true
	}
}

// wait returns when the feed has something, or it is time to poll the head.
func (f *Follower) wait(ctx context.Context) error {
	f.poll = min(max(f.poll, firstPoll), lastPoll)
	share := min(time.Duration(waiting.Add(1))*pollShare, crowdedPoll)
	defer waiting.Add(-1)
	timer := time.NewTimer(time.Until(time.Now().Add(max(f.poll, share)).Round(pollStep)))
	defer timer.Stop()
	select {
	case <-f.feed.Ready():
		f.commits, f.behind = f.feed.Take()
	case <-timer.C:
		f.behind = true
		f.poll *= 2
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

// catchUp fills a short gap from the log, and jumps a long one.
func (f *Follower) catchUp(ctx context.Context) (Update, error) {
	state := f.view.State
	head, err := f.store.Head(ctx, state.ID)
	switch {
	case err != nil:
		return Update{}, err
	case head.Log <= f.view.At.Log:
		f.behind = false
		return Update{}, nil
	case !f.noResync && f.view.At.Log >= f.readTo && f.view.farBehind(head):
		return f.resync(ctx)
	}

	size := 0
	for r, err := range f.store.Log(ctx, state.ID, f.view.At.Log) {
		if err == nil && size == 0 && !r.Stray() {
			// A feed may skip a commit, but the log may not.
			err = state.Check(r.Commit)
		}
		if err != nil && len(f.commits) > 0 {
			return Update{}, nil // deliver what is good first
		}
		if err != nil {
			return Update{}, err
		}
		f.commits = append(f.commits, r)
		size += r.Size
		if size > readAhead {
			return Update{}, nil
		}
		if r.Log >= head.Log {
			break
		}
	}
	f.behind = false
	return Update{}, nil
}
