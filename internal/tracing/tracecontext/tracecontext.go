// Package tracecontext carries a caller's W3C trace context from an edge to the
// commands that are sent on its behalf. It is all of tracing that package client
// links, and so it imports nothing of OpenTelemetry's.
package tracecontext

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// Header is the HTTP header that holds a traceparent.
const Header = "Traceparent"

type key struct{}

// With returns a context whose commands continue a trace. As the standard asks, a
// traceparent that is malformed counts as none.
func With(ctx context.Context, traceparent string) context.Context {
	parent := clean(traceparent)
	if parent == "" {
		return ctx
	}
	return context.WithValue(ctx, key{}, &events.Trace{Parent: parent})
}

// From returns what a command sent with ctx should carry, or nil. It must not be changed.
func From(ctx context.Context) *events.Trace {
	trace, _ := ctx.Value(key{}).(*events.Trace)
	return trace
}

// Handler gives each request's context its traceparent and the time of its arrival.
func Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		trace := &events.Trace{Parent: clean(r.Header.Get(Header)), Received: time.Now().UTC()}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), key{}, trace)))
	})
}

// shape is a traceparent's: version, trace id, parent's id and flags, in lower-case hex.
const shape = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx"

// clean returns a traceparent in version 00, or "" if it is not one.
func clean(text string) string {
	text = strings.TrimSpace(text)
	if len(text) < len(shape) {
		return ""
	}
	for i := range len(shape) {
		isHex := strings.IndexByte("0123456789abcdef", text[i]) >= 0
		if shape[i] == 'x' && !isHex || shape[i] == '-' && text[i] != '-' {
			return ""
		}
	}
	fields := strings.Split(text[:len(shape)], "-")
	version := fields[0]
	rest := text[len(shape):]
	switch {
	case version == "ff", isZero(fields[1]), isZero(fields[2]):
		return ""
	case rest != "" && (version == "00" || rest[0] != '-'): // only a later version may add fields
		return ""
	}
	// Of the flags, Belay uses only the lowest, which says that the trace is sampled.
	flags := "00"
	if strings.ContainsAny(fields[3][1:], "13579bdf") {
		flags = "01"
	}
	return "00-" + fields[1] + "-" + fields[2] + "-" + flags
}

func isZero(id string) bool { return strings.Trim(id, "0") == "" }
