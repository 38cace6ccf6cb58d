package chat

import (
	"errors"
	"fmt"
	"time"
)

// What a [Platform] wraps, with the service's own words, to say that a call had
// no effect and never will.
var (
	// ErrGone means that the place cannot be reached any more: the thread was
	// deleted, or the bot was blocked or removed. It ends the binding.
	ErrGone = errors.New("the place is gone")
	// ErrClosed is an [ErrGone] that can be undone: a topic was closed, or the bot lost
	// a right. The binding stays, and what it has to show waits.
	ErrClosed error = closedError{}
	// ErrNoMessage means that a message was deleted or can no longer be edited.
	ErrNoMessage = errors.New("the message is gone")
	// ErrRejected means that the service refuses this content, though the place
	// is fine. A bad token is not that: replies wait until it is mended.
	ErrRejected = errors.New("the platform refused it")
)

type closedError struct{}

func (closedError) Error() string { return "the place is closed to the bot" }
func (closedError) Unwrap() error { return ErrGone }

// RateLimitError means that a call had no effect, and that nothing may go to
// its chat for a while. A [Platform] returns a pointer to one.
type RateLimitError struct {
	RetryAfter time.Duration
	// Global says that the limit covers every chat.
	Global bool
	// Method says that it covers every chat, but only the method that returned it.
	// A limit on edits or files then holds up no new card.
	Method bool
}

// Error says how long the limit lasts.
func (e *RateLimitError) Error() string {
	return fmt.Sprintf("rate limited for %s", e.RetryAfter)
}
