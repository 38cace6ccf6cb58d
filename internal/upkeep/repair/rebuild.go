package repair

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// eventsPerCommit keeps the commits that a repair writes far below the limit.
const eventsPerCommit = 100

// chain is a session's log, being put together again from what is left of it.
//
// Each lost event is replaced by an [events.EventLost], so every surviving event
// keeps its number, and receipts, bindings and delivery cursors stay true. Only
// the hashes after a hole change.
type chain struct {
	state  *events.State
	holder string
	// commits is the whole log. Its first `same` are stored already, just as they are.
	commits [][]byte
	same    int
	stored  [][]byte
	blobs   [][]byte // that new commits name

	holes []hole
	// unclosed is a repair that has written to the log and has not released it: this
	// one, or one that was cut short. A later repair has a greater id.
	unclosed string
	relinked bool // a commit did not follow the one before it, with none missing

	admitted map[string]events.Admission // those that have no ending yet
	ended    map[string]bool             // admissions
	turns    map[uint64]bool             // the generations that history has
}

// hole is a run of events that are lost.
type hole struct{ from, to uint64 }

func (h hole) String() string {
	if h.from == h.to {
		return fmt.Sprint("event ", h.from)
	}
	return fmt.Sprintf("events %d to %d", h.from, h.to)
}

// rebuild folds what is left of a log. missing has the blobs that are lost.
func (r *run) rebuild(s *session, missing map[events.Blob]bool) *chain {
	c := &chain{
		state:    &events.State{ID: s.id},
		holder:   r.holder,
		stored:   s.stored,
		admitted: map[string]events.Admission{},
		ended:    map[string]bool{},
		turns:    map[uint64]bool{},
	}
	created := r.creation(s)
	for _, next := range s.commits {
		first := next.First()
		if first.Seq <= c.state.Seq || first.Epoch < c.state.Epoch {
			continue // it belongs to no chain that the others do
		}
		c.fill(first.Seq-1, c.state.Epoch, cmp.Or(c.state.Updated, first.Time), created)
		c.carryOver(next, missing)
	}
	known := r.reachOf(s)
	c.fill(known.seq, max(known.epoch, c.state.Epoch), cmp.Or(c.state.Updated, r.now), created)
	return c
}

// fill stands in for the events from the state's up to a seq.
func (c *chain) fill(to, epoch uint64, at time.Time, created events.SessionCreated) {
	from := c.state.Seq + 1
	if to < from {
		return
	}
	c.holes = append(c.holes, hole{from: from, to: to})
	bodies := slices.Repeat([]events.Body{events.EventLost{}}, int(to-from+1))
	if from == 1 && c.state.ID != streams.SystemLog {
		bodies[0] = created
	}
	c.write(max(epoch, 1), at, bodies)
}

// write adds commits of the repair's own.
func (c *chain) write(epoch uint64, at time.Time, bodies []events.Body) {
	for some := range slices.Chunk(bodies, eventsPerCommit) {
		next := events.Commit{
			MinWriter: max(c.state.MinWriter, 1),
			Session:   c.state.ID,
			Holder:    c.holder,
			Prev:      c.state.Head,
		}
		for i, body := range some {
			next.Events = append(next.Events, events.NewEvent(c.state.Seq+1+uint64(i), epoch, at, body))
		}
		data := next.Encode()
		c.add(next, data)
	}
}

// carryOver adds a surviving commit, with its exact bytes if nothing has to change.
func (c *chain) carryOver(next commit, missing map[events.Blob]bool) {
	changed := next.Prev != c.state.Head
	c.relinked = c.relinked || changed && len(c.holes) == 0 && len(missing) == 0
	next.Prev = c.state.Head
	next.Events = slices.Clone(next.Events)
	for i, e := range next.Events {
		if body, mended := c.mendTurn(e.Body, missing); mended {
			next.Events[i] = events.NewEvent(e.Seq, e.Epoch, e.Time, body)
			changed = true
		}
		if turn, ok := e.Turn(); ok {
			c.turns[turn.Generation] = true
		}
	}
	if changed {
		next.data = next.Encode()
	}
	c.add(next.Commit, next.data)
}

// mendTurn keeps history readable: a turn must not follow one that is lost, or
// be the preview of a blob that is.
func (c *chain) mendTurn(body events.Body, missing map[events.Blob]bool) (events.Body, bool) {
	mend := func(turn *events.Turn) (mended bool) {
		if len(c.holes) > 0 && turn.Parent != 0 && !c.turns[turn.Parent] {
			turn.Parent = c.latestTurnBefore(turn.Parent)
			mended = true
		}
		if turn.Whole != nil && missing[*turn.Whole] {
			turn.Whole = nil
			turn.Parts = append(slices.Clone(turn.Parts),
				damagePart("Only this much of the turn is left. The rest was lost when the store was damaged."))
			mended = true
		}
		return mended
	}
	switch b := body.(type) {
	case events.TurnEnded:
		mended := mend(&b.Turn)
		return b, mended
	case events.TurnCopied:
		mended := mend(&b.Turn)
		return b, mended
	}
	return body, false
}

func (c *chain) latestTurnBefore(generation uint64) (latest uint64) {
	for known := range c.turns {
		if known < generation {
			latest = max(latest, known)
		}
	}
	return latest
}

func (c *chain) add(next events.Commit, data []byte) {
	if n := len(c.commits); n == c.same && n < len(c.stored) && slices.Equal(data, c.stored[n]) {
		c.same++
	}
	c.commits = append(c.commits, data)
	if strings.HasPrefix(next.Holder, streams.RepairHolder) {
		c.unclosed = max(c.unclosed, next.Holder)
		if _, released := next.Last().Body.(events.SessionReleased); released && next.Holder == c.unclosed {
			c.unclosed = ""
		}
	}
	for _, e := range next.Events {
		c.state.Apply(e)
		if queued, ok := e.Body.(events.InputQueued); ok {
			c.admitted[queued.Admission.ID] = queued.Admission
		}
		if ending, ok := e.Ending(); ok {
			c.ended[ending.Admission] = true
			delete(c.admitted, ending.Admission)
		}
	}
	c.state.Seal(next)
}

// rewritten reports whether anything that is stored must change or go.
func (c *chain) rewritten() bool { return c.same < len(c.stored) }

// losses is what the chain shows to be wrong with the log.
func (c *chain) losses(log streams.Stream) []streams.Loss {
	var losses []streams.Loss
	for _, h := range c.holes {
		losses = append(losses, log.SessionLoss(c.state.ID, "%s could not be found", h))
	}
	if c.relinked || len(c.holes) == 0 && len(c.commits) < len(c.stored) {
		losses = append(losses, log.SessionLoss(c.state.ID, "its hash chain is broken: a commit was changed"))
	}
	return losses
}
