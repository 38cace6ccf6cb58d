package decide

import (
	"slices"
	"time"

	"github.com/belay/belay/events"
)

// Create begins a session's first epoch.
func (m *Machine) Create(now time.Time, created events.SessionCreated) {
	m.begin(now)
	m.emit(created)
	m.emit(events.SessionClaimed{Holder: m.holder})
}

// Claim begins an epoch. frames is the last commit's, and gates are the open
// ones, whole. A turn that was running goes on under this holder, unless the
// next input is Lose.
func (m *Machine) Claim(now time.Time, frames FrameCursor, gates []events.Gate) {
	m.begin(now)
	m.frames = frames
	m.emit(events.SessionClaimed{Holder: m.holder, From: m.State.Holder})
	for _, g := range m.State.Grants {
		// The last holder may have died between storing one and sharing it.
		if g.Scope == events.ScopeDir && g.Live(m.now) {
			m.do(ShareGrant{g})
		}
	}
	m.refuseUnrunnable()
	if !m.State.Running() {
		return
	}

	m.turn = newLiveTurn(m.now)
	m.turn.output = m.TurnSize()
	for _, gate := range gates {
		m.turn.gates[gate.ID] = gate
	}
	for _, part := range m.State.Turn.Parts {
		if part.Tool != nil && part.Tool.Open() {
			m.turn.tools[part.ID] = true
		}
	}
}

// CanResume reports whether an agent with no memory but the log could carry the
// running turn on. Nobody can know what a tool call that was running has done.
func (m *Machine) CanResume() bool {
	return m.State.Running() && !slices.ContainsFunc(m.State.Turn.Parts, func(p events.Part) bool {
		return p.Tool != nil && p.Tool.Status == events.ToolRunning
	})
}

// Resume gives the running turn to a new runner. It needs CanResume.
func (m *Machine) Resume(now time.Time, runner string) {
	m.begin(now)
	m.dropRunner("the agent's process had ended")
	m.frames = FrameCursor{Runner: runner}
	m.turn.resumed = true
	m.turn.heard = m.now
}

// Resumed reports whether the running turn was begun by a runner other than the present one.
func (m *Machine) Resumed() bool { return m.turn.resumed }

// Abandon leaves a tombstone for a session that cannot be created. Every
// command sent to it is refused with cause, and its name becomes free.
func (m *Machine) Abandon(now time.Time, spec events.Spec, cause *events.Error) {
	m.begin(now)
	m.emit(events.SessionDeleted{Pool: spec.Pool, Cause: *cause, By: spec.Creator})
	m.do(Erase{})
}

// Copy adds one of the turns that a fork begins with, oldest first.
func (m *Machine) Copy(now time.Time, turn events.Turn) {
	m.begin(now)
	turn.Admission.ReplyTo = nil // it has had its reply
	m.emit(events.TurnCopied{Turn: turn})
}

// HandOver ends the epoch, and leaves the running turn for the next holder. With
// olderOwners, it keeps those that would mark the turn lost from being that holder.
func (m *Machine) HandOver(now time.Time, olderOwners bool) {
	m.needsAdopter = olderOwners
	m.Release(now)
}

// Release ends the epoch.
func (m *Machine) Release(now time.Time) {
	m.begin(now)
	m.emit(events.SessionReleased{})
}
