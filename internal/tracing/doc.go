// Package tracing exports an OpenTelemetry trace for each input. docs/traces.md lists the spans.
//
// No span is open while a turn runs. When a commit ends an input, the owner that stored it
// reads the turn back from the log, and makes all its spans at once, with the log's times and
// with ids that derive from the admission's. So tracing is off the turn's path, keeps nothing
// for a running turn, and gives the same whole trace whichever owners the turn went through.
// The edge's span is made in the same way, from the [events.Trace] that its command carried.
//
//	commit ──▶ endings (bounded; the rest are dropped) ──▶ readers ──▶ the SDK's batcher ──▶ collector
//
// Only the first arrow is the actor's, and it never waits. Every later stage waits for the next.
//
// A span gets no text from the log but through labels.go, which passes only identifiers.
//
// The SDK samples, describes the resource and batches, as its OTEL_ variables say, and package
// otlptrace encodes. The HTTP request is made here, because the exporter otlptracehttp links
// gRPC, and every runner is this same program. Added to a small program that has Prometheus's
// client already, at otel v1.48.0 on linux/amd64:
//
//	                         packages   compiling   program   idle memory
//	the API and OTLP's types       16         4 s    0.3 MB         48 kB
//	with the SDK, as here          49        12 s    1.3 MB         64 kB
//	with otlptracehttp            160        26 s    8.7 MB        332 kB
package tracing
