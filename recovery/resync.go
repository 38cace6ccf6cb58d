package recovery

import (
	"context"
	"reflect"
	"slices"

	"github.com/belay/belay/events"
)

const (
	// maxMissed bounds the turns that a resync carries. Earlier ones are in the history.
	maxMissed = 100
	// maxMissedBytes bounds their blobs.
	maxMissedBytes = 4 * events.LargeTurn
)

// Missed is what a resync jumped over of one turn.
type Missed struct {
	// Turn has only the parts that were not delivered: new ones, the rest of
	// one that was streaming, and tool calls that changed. If the turn has
	// ended, it has an Outcome.
	Turn events.Turn `json:"turn"`
	// Started says that the turn began in the gap.
	Started bool `json:"started,omitempty"`
}

// resync jumps to the log's head, or else finds that the gap holds too much to hand
// over at once. It changes nothing unless it succeeds.
func (f *Follower) resync(ctx context.Context) (Update, error) {
	seen := f.view.State
	now, err := Load(ctx, f.store, seen.ID)
	if err != nil || now.State.Seq <= seen.Seq {
		return Update{}, err
	}
	var turns []events.Turn // newest first
	if running := now.State.Turn; running != nil {
		turns = append(turns, running.Clone())
	}
	size := 0
	for past, err := range Turns(ctx, f.store, seen.ID, now.At.Turn) {
		if err != nil {
			return Update{}, err
		}
		if past.At <= f.view.At.Turn || len(turns) == maxMissed {
			break
		}
		if past.Whole != nil {
			size += past.Whole.Size
		}
		turns = append(turns, past.Turn)
	}
	large := slices.ContainsFunc(turns, events.Turn.Large) || seen.Turn != nil && seen.Turn.Large()
	if now.State.Deleted == nil && (large || size > maxMissedBytes) {
		f.readTo = now.At.Log
		return Update{}, nil
	}

	u := Update{Resync: true}
	for _, turn := range slices.Backward(turns) {
		turn, err := Whole(ctx, f.store, seen.ID, turn)
		if err != nil {
			return Update{}, err
		}
		u.Missed = append(u.Missed, missed(turn, seen.Turn))
	}
	now.State.Brief = seen.Brief
	f.view = now
	return u, nil
}

// missed takes out of a turn all that seen, the turn running before the gap, had.
func missed(turn events.Turn, seen *events.Turn) Missed {
	if seen == nil || seen.Generation != turn.Generation {
		return Missed{Turn: turn, Started: true}
	}
	all := turn.Parts
	turn.Parts = nil
	for i, part := range all {
		if i < len(seen.Parts) && seen.Parts[i].Kind == part.Kind {
			old := seen.Parts[i]
			part.Text = part.Text[min(len(old.Text), len(part.Text)):]
			if part.Text == "" && reflect.DeepEqual(old.Tool, part.Tool) {
				continue
			}
		}
		turn.Parts = append(turn.Parts, part)
	}
	return Missed{Turn: turn}
}
