package tracing

import (
	"context"
	"crypto/sha256"

	"go.opentelemetry.io/otel/trace"
)

// spanKey names a span for good: by its admission, and its place in that admission's trace.
type spanKey struct{ admission, place string }

type spanKeyInContext struct{}

func withSpanKey(ctx context.Context, key spanKey) context.Context {
	return context.WithValue(ctx, spanKeyInContext{}, key)
}

// derivedIDs gives each span the ids of its context's spanKey, where the SDK would draw them.
type derivedIDs struct{}

// NewIDs is for a span with no parent. An admission's id is 16 bytes of a hash, which is
// what samplers expect of a trace's. So a receipt says where its trace is.
func (d derivedIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	key, _ := ctx.Value(spanKeyInContext{}).(spanKey)
	id, _ := trace.TraceIDFromHex(key.admission) // events.AdmissionID made it
	return id, d.NewSpanID(ctx, id)
}

func (derivedIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	key, _ := ctx.Value(spanKeyInContext{}).(spanKey)
	sum := sha256.Sum256([]byte(key.admission + "\x00" + key.place))
	return trace.SpanID(sum[:8])
}
