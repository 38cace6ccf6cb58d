package client

import (
	"context"

	"github.com/belay/belay/internal/tracing/tracecontext"
)

// WithTraceparent returns a context whose prompts and controls continue the caller's
// distributed trace, if the session's owner exports traces. traceparent is the value
// of the W3C header of that name. One that is empty or malformed changes nothing.
func WithTraceparent(ctx context.Context, traceparent string) context.Context {
	return tracecontext.With(ctx, traceparent)
}
