package matrix

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"maunium.net/go/mautrix"
	"maunium.net/go/mautrix/id"

	"github.com/belay/belay/chat"
)

// status is the HTTP status that a call failed with, or zero.
func status(err error) int {
	if failed, ok := errors.AsType[mautrix.HTTPError](err); ok && failed.Response != nil {
		return failed.Response.StatusCode
	}
	return 0
}

// hidden reports whether what was asked for is not there, or not for the bot to see.
func hidden(err error) bool {
	return status(err) == http.StatusNotFound || status(err) == http.StatusForbidden
}

// refused reports whether the homeserver itself, and not a proxy, has said no for good.
// A token that is bad or locked is not that: replies wait until it is mended.
func refused(err error) bool {
	switch failed, _ := errors.AsType[mautrix.HTTPError](err); status(err) {
	case http.StatusRequestEntityTooLarge:
		return true
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
		return failed.RespError != nil
	}
	return false
}

// unlessLimited returns err as it is, unless it is a rate limit.
func unlessLimited(err error) error {
	if status(err) != http.StatusTooManyRequests {
		return err
	}
	failed, _ := errors.AsType[mautrix.HTTPError](err)
	wait := time.Second
	if seconds, err := strconv.Atoi(failed.Response.Header.Get("Retry-After")); err == nil && seconds > 0 {
		wait = time.Duration(seconds) * time.Second
	} else if failed.RespError != nil {
		if ms, ok := failed.RespError.ExtraData["retry_after_ms"].(float64); ok && ms > 0 {
			wait = time.Duration(ms) * time.Millisecond
		}
	}
	return &chat.RateLimitError{RetryAfter: wait}
}

// failure gives the error of a call about a room as the engine wants it.
func (b bot) failure(ctx context.Context, room id.RoomID, err error) error {
	if !refused(err) {
		return unlessLimited(err)
	}
	joined, joinedErr := b.joined(ctx, room)
	switch {
	case joinedErr != nil:
		return inDoubt(joinedErr)
	case !joined:
		return fmt.Errorf("%w: the bot is not in the room", chat.ErrGone)
	case status(err) == http.StatusForbidden:
		return fmt.Errorf("%w: %w", chat.ErrClosed, err)
	}
	return fmt.Errorf("%w: %w", chat.ErrRejected, err)
}

// inDoubt is for an error after a call has had some effect. It keeps only the
// words, since each of the engine's own errors promises that there was none.
func inDoubt(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}

// refusedToken marks the error after which listening again cannot help.
func refusedToken(err error) error {
	if status(err) == http.StatusUnauthorized {
		return fmt.Errorf("%w: the homeserver does not know the token; sign the bot in again for a new one",
			chat.ErrRejected)
	}
	return err
}
