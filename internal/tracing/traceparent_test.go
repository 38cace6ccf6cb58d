package tracing

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay/belay/internal/tracing/tracecontext"
)

// FuzzTraceparent holds the edges' reading to OpenTelemetry's, which package client may not link.
func FuzzTraceparent(f *testing.F) {
	const ids = "-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-"
	for _, seed := range []string{
		"00" + ids + "01", "00" + ids + "00", "00" + ids + "03", "01" + ids + "09-later", "00" + ids + "01-more",
		"ff" + ids + "01", "00" + strings.ToUpper(ids) + "01", "00" + ids + "1", "01" + ids + "01x", "", "words",
		"00-00000000000000000000000000000000-00f067aa0ba902b7-01", "00-4bf92f3577b34da6a3ce929d0e0e4736-0000000000000000-01",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		read := func(text string) trace.SpanContext {
			carrier := propagation.MapCarrier{"traceparent": text}
			return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(t.Context(), carrier))
		}
		header = strings.TrimSpace(header)
		theirs := read(header)
		carried := tracecontext.From(tracecontext.With(t.Context(), header))
		if carried == nil {
			// The library lets a dash with nothing after it pass in version 00, and the standard does not.
			if theirs.IsValid() && !strings.HasSuffix(header, "-") {
				t.Fatal("it was passed over")
			}
			return
		}
		ours := read(carried.Parent)
		if !ours.IsValid() || len(carried.Parent) != 55 || carried.Parent[2:53] != header[2:53] {
			t.Fatalf("it is carried as %q", carried.Parent)
		}
		// The library refuses flags that it does not know, where the standard ignores them.
		if !theirs.IsValid() {
			theirs = read(header[:53] + carried.Parent[53:] + header[55:])
		}
		if !theirs.IsValid() || theirs.IsSampled() != ours.IsSampled() {
			t.Fatalf("it is carried as %q, and the library reads %v", carried.Parent, theirs)
		}
	})
}
