package acp

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/jsonrpc"
	"github.com/belay/belay/internal/retry"
)

// ACP's own error codes.
const (
	codeNotFound  = -32002
	codeCancelled = -32800
)

var errCancelled = jsonrpc.Errorf(codeCancelled, "the request was cancelled")

func invalid(format string, args ...any) error {
	return refusal(events.ErrInvalid.With(format, args...), nil)
}

// notFound names the session in err, if err says that there is none.
func notFound(session string, err error) error {
	if !errors.Is(err, events.ErrNotFound) && !errors.Is(err, events.ErrDeleted) {
		return err
	}
	r := refusal(err, object{"sessionId": session})
	r.Code = codeNotFound
	return r
}

// refusal is err as a response: one line, with Belay's stable code in its data.
func refusal(err error, more object) *jsonrpc.Error {
	if r, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return r
	}
	r := &jsonrpc.Error{Code: jsonrpc.CodeInternal, Message: strings.Join(strings.Fields(err.Error()), " ")}
	data := object{}
	if coded, ok := errors.AsType[*events.Error](err); ok {
		data["code"] = coded.Code
	}
	switch data["code"] {
	case events.ErrInvalid.Code, events.ErrTooLarge.Code, events.ErrConflict.Code,
		events.ErrWorkspace.Code, events.ErrUnsupported.Code:
		r.Code = jsonrpc.CodeInvalidParams
	case events.ErrUnavailable.Code:
		if !strings.Contains(r.Message, "belay up") {
			r.Message += "; if Belay is not running, start it with `belay up`"
		}
	}
	maps.Copy(data, more)
	if len(data) > 0 {
		r.Data, _ = json.Marshal(data) // strings, numbers and booleans
	}
	return r
}

// persist is [retry.WhileUnavailable] for a call with a result. If ctx ends
// first it returns the last try's error, which says that the call is in doubt.
func persist[T any](ctx context.Context, try func() (T, error)) (v T, err error) {
	_ = retry.WhileUnavailable(ctx, nil, func() error { v, err = try(); return err })
	return v, err
}
