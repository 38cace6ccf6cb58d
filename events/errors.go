package events

import (
	"errors"
	"fmt"
	"time"
)

// Error is a refusal or failure with a stable code. [errors.Is] matches it by
// code against the catalogue below.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Winner is the answer that came first. It is set with [ErrGateSettled].
	Winner *Resolution `json:"winner,omitempty"`
	// RetryAt is when the limit resets. It may be set with [ErrUsageLimit] or [ErrOverCap].
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// Reasons for refusing a command.
var (
	ErrInvalid      = &Error{Code: "invalid", Message: "the request is malformed"}
	ErrTooLarge     = &Error{Code: "too_large", Message: "the input is past a limit"}
	ErrNotFound     = &Error{Code: "not_found", Message: "no such thing exists"}
	ErrExists       = &Error{Code: "already_exists", Message: "that name is taken"}
	ErrForbidden    = &Error{Code: "forbidden", Message: "the principal may not do this"}
	ErrConflict     = &Error{Code: "admission_conflict", Message: "the input id was already used for other content"}
	ErrQueueFull    = &Error{Code: "queue_full", Message: "the session's queue is full"}
	ErrStale        = &Error{Code: "stale", Message: "the session has moved past the generation or revision that was named"}
	ErrBusy         = &Error{Code: "busy", Message: "the session has a turn running or queued"}
	ErrLostTurn     = &Error{Code: "lost_turn", Message: "a lost turn blocks the session until it is discarded or continued"}
	ErrHeld         = &Error{Code: "held", Message: "a restore is holding it until an admin releases or discards it with `belay held`"}
	ErrGateSettled  = &Error{Code: "gate_settled", Message: "someone else answered first"}
	ErrGateClosed   = &Error{Code: "gate_closed", Message: "the gate is not open"}
	ErrAmbiguous    = &Error{Code: "ambiguous", Message: "several gates are open; name one"}
	ErrUnconfirmed  = &Error{Code: "confirmation_required", Message: "the change must be confirmed"}
	ErrUnsupported  = &Error{Code: "unsupported", Message: "the agent cannot do this"}
	ErrUnknownAgent = &Error{Code: "unknown_agent", Message: "the pool has no such agent"}
	ErrWorkspace    = &Error{Code: "bad_workspace", Message: "the folder cannot be a workspace"}
	ErrDeleted      = &Error{Code: "deleted", Message: "the session was deleted"}
)

// ErrUnauthenticated says that a token is missing, unknown, expired or revoked.
var ErrUnauthenticated = &Error{Code: "unauthenticated", Message: "the token is unknown, expired or revoked"}

// Reasons for a turn to end early.
var (
	ErrStopped     = &Error{Code: "stopped", Message: "someone stopped the turn"}
	ErrShutdown    = &Error{Code: "shutdown", Message: "the owner shut down before the turn finished"}
	ErrAgentFailed = &Error{Code: "agent_failed", Message: "the agent failed"}
	ErrAgentLogin  = &Error{Code: "agent_not_logged_in", Message: "the agent is not logged in"}
	ErrAgentSilent = &Error{Code: "agent_silent", Message: "the agent stopped responding"}
	ErrUsageLimit  = &Error{Code: "usage_limit", Message: "the agent has reached a usage limit"}
	ErrDenied      = &Error{Code: "denied", Message: "permission was denied"}
	ErrOverBudget  = &Error{Code: "over_budget", Message: "the session has spent its budget"}
	ErrOverCap     = &Error{Code: "over_cap", Message: "a daily or monthly cap on spending has been reached"}
)

// Faults of the store.
var (
	ErrStoreFull   = &Error{Code: "store_full", Message: "the store is full"}
	ErrUnavailable = &Error{Code: "unavailable", Message: "the store cannot be reached"}
	ErrCorrupt     = &Error{Code: "corrupt", Message: "stored data is damaged"}
	ErrNewerFormat = &Error{Code: "newer_format", Message: "the data was written by a newer Belay"}
)

// Error returns the message, without the code.
func (e *Error) Error() string { return e.Message }

// Is reports whether target is an Error with the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

// With returns an error with e's code and a more specific message.
func (e *Error) With(format string, args ...any) *Error {
	return &Error{Code: e.Code, Message: fmt.Sprintf(format, args...)}
}

// Wrap gives err a code: the one in its chain if there is one, else e's. The
// message is all of err's.
func (e *Error) Wrap(err error) *Error {
	coded, ok := errors.AsType[*Error](err)
	if !ok {
		coded = e
	}
	return &Error{Code: coded.Code, Message: err.Error(), Winner: coded.Winner, RetryAt: coded.RetryAt}
}
