package actors

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/runner"
)

// briefCall is how long a tool call may have run and still be waited for while
// other turns are kept from beginning theirs.
const briefCall = 100 * time.Millisecond

// AwaitUnpinned returns once no agent that runs inside the owner is in a tool call, and
// none can begin one. So a [Owner.Suspend] must follow, and it loses no turn.
// While it waits for a long call, and after an error, the owner serves as usual.
func (o *Owner) AwaitUnpinned(ctx context.Context) error {
	pause := retry.Backoff{First: time.Millisecond, Max: briefCall}
	for {
		session := o.pinnedSession()
		o.holdCalls(session == "")
		if session == "" {
			session = o.callingSession()
		}
		if session == "" {
			return nil
		}
		if pause.Wait(ctx) != nil {
			o.holdCalls(false)
			return fmt.Errorf("the agent of session %s is in a tool call that would be lost; try again when it has ended", session)
		}
	}
}

func (o *Owner) holdCalls(hold bool) {
	if wereHeld := o.callsHeld.Swap(hold); wereHeld && !hold {
		o.pokeAll()
	}
}

// pinnedSession returns one that has been pinned for longer than a briefCall, or "".
func (o *Owner) pinnedSession() string {
	for _, h := range o.handles() {
		if since := h.pinnedSince.Load(); since != 0 && time.Since(time.Unix(0, since)) > briefCall {
			return h.at.Session
		}
	}
	return ""
}

// callingSession returns one that is pinned or may be about to be, or "".
func (o *Owner) callingSession() string {
	for _, h := range o.handles() {
		if h.beginningCall.Load() || h.pinnedSince.Load() != 0 {
			return h.at.Session
		}
	}
	return ""
}

// pinned reports whether the running turn would end with this process.
func (s *session) pinned() bool {
	r := s.agent.runner
	return s.state().Running() && r != nil && r.inProcess != nil && (!s.resumable() || !s.machine.CanResume())
}

func (s *session) notePinned() {
	if !s.pinned() {
		s.pinnedSince.Store(0)
	} else if s.pinnedSince.Load() == 0 {
		s.pinnedSince.Store(time.Now().UnixNano())
	}
}

// nextFrame returns none that could pin the turn while calls are held.
func (s *session) nextFrame(r *runnerRef) (frame *runner.Frame, err error) {
	if r.inProcess == nil {
		return r.Next()
	}
	s.beginningCall.Store(true)
	if !s.owner.callsHeld.Load() || s.pinned() {
		frame, err = r.Next()
	}
	s.beginningCall.Store(err == nil && beginsCall(frame))
	return frame, err
}

func beginsCall(frame *runner.Frame) bool {
	if frame == nil || frame.Emit == nil {
		return false
	}
	update, ok := frame.Emit.Body.(events.ToolUpdated)
	return ok && update.Tool.Status == events.ToolRunning
}

// noteCallBegun follows each frame. A call that has ended pins its turn until that is stored.
func (s *session) noteCallBegun() {
	if s.beginningCall.Load() {
		s.notePinned()
		s.beginningCall.Store(false)
	}
}
