package decide

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
)

// When the agent does not say when its limit resets, only another turn can tell.
// So the pause grows with each turn in a row that has met the limit.
const (
	firstPause  = time.Minute
	pauseGrowth = 5
	maxPause    = 4 * time.Hour
	// maxReset bounds what an agent may claim. The longest allowances are monthly.
	maxReset = 32 * 24 * time.Hour
)

// pause keeps the queue from starting until a usage limit resets. It follows the
// ending of the turn that met the limit.
func (m *Machine) pause(reset time.Time) {
	if reset.After(m.now) && reset.Sub(m.now) <= maxReset {
		m.emit(events.QueuePaused{Until: reset.UTC()})
		return
	}
	wait := firstPause
	for range m.limitsInARow() - 1 {
		wait = min(wait*pauseGrowth, maxPause)
	}
	m.emit(events.QueuePaused{Until: m.now.Add(wait)})
}

func (m *Machine) limitsInARow() (count int) {
	for _, r := range slices.Backward(m.State.Receipts) {
		switch {
		case r.Generation == 0:
		case r.Code == events.ErrUsageLimit.Code:
			count++
		default:
			return count
		}
	}
	return count
}

// Paused reports whether the queue is waiting for a usage limit to reset.
func (m *Machine) Paused(now time.Time) bool { return now.Before(m.State.PausedUntil) }

// resume is the command continue. It gets past a lost turn, ends a pause, or carries on after an expired request.
func (m *Machine) resume(c events.Command, f Facts) *events.Error {
	s := m.State
	switch {
	case s.Turn == nil && !s.PausedUntil.IsZero() && s.Generation == c.Generation:
		m.emit(events.QueuePaused{})
		return nil
	case !s.Lost && (s.LastExpired > 0 || m.expiredIn(c.Generation)):
		return m.carryOn(c, f)
	}
	return m.leaveLost(c, f)
}
