package actors

import (
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner"
)

// The machine takes from any runner only the events that an agent can report, cut to
// size. This file removes what else in a remote runner's frames could pass for the owner's word.

// maxWaiting is more than the gates that a turn can have open.
const maxWaiting = 256

// ownersNotices are the codes that readers take as the owner's account of a session.
var ownersNotices = []string{
	events.Announced, events.ErrStoreFull.Code,
	"turn_lost", "imported", "native", "mcp_forbidden", "shared_workspace",
	"background_stopped", "rewind_abandoned", "steer_in_doubt",
}

func distrustFrame(frame *runner.Frame) {
	if frame.Emit != nil {
		frame.Emit.Body = distrustEvent(frame.Emit.Body)
	}
	if frame.End != nil {
		frame.End.Error = distrusted(frame.End.Error)
	}
	frame.Waiting = frame.Waiting[:min(len(frame.Waiting), maxWaiting)]
}

func distrustEvent(body events.Body) events.Body {
	if notice, ok := body.(events.Notice); ok {
		return distrustNotice(notice)
	}
	return body
}

func distrustNotice(notice events.Notice) events.Notice {
	if slices.Contains(ownersNotices, notice.Code) {
		notice.Code = "runner_" + notice.Code
	}
	return notice
}

// distrusted drops the verdict that an error can carry, and a time that could not be stored.
func distrusted(e *events.Error) *events.Error {
	if e == nil {
		return nil
	}
	safe := &events.Error{Code: events.Cut(e.Code, 64), Message: events.Cut(e.Message, 4<<10)}
	if at := e.RetryAt.UTC(); at.Year() > 2000 && at.Year() < 9999 {
		safe.RetryAt = at
	}
	return safe
}

// distrustDone is for a job's result, whose paths and names go into events as they are.
func distrustDone(done runner.Done, size int) runner.Done {
	if size > events.MaxInline {
		return runner.Done{Error: events.ErrTooLarge.With("the runner's answer is %d bytes, which is too large", size)}
	}
	done.Error = distrusted(done.Error)
	for i, e := range done.Events {
		done.Events[i].Body = distrustEvent(e.Body)
	}
	for i, notice := range done.Added.Notices {
		done.Added.Notices[i] = distrustNotice(notice)
	}
	return done
}
