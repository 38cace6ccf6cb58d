package tracing

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay/belay/events"
)

// span is one that is over already.
type span struct {
	// place tells it from the others of its admission.
	place, name string
	kind        trace.SpanKind
	interval
	outcome, code string
	attributes    []attribute.KeyValue
}

// start returns the context for a span's children. The caller ends it, with [span.finish].
func (t *Tracer) start(parent context.Context, e *ending, s span) (context.Context, trace.Span) {
	attributes := append(s.attributes,
		attribute.String("belay.session.id", e.session),
		attribute.String("belay.admission.id", e.admission),
		attribute.String("belay.outcome", s.outcome),
		attribute.String("belay.code", s.code),
	)
	failed := slices.Contains([]string{string(events.Failed), string(events.Refused), outcomeUnknown}, s.outcome) ||
		s.code == events.ErrLostTurn.Code
	if failed {
		attributes = append(attributes, attribute.String("error.type", cmp.Or(s.code, s.outcome)))
	}
	attributes = slices.DeleteFunc(attributes, func(a attribute.KeyValue) bool {
		return a.Value.Type() == attribute.STRING && a.Value.AsString() == ""
	})
	ctx, started := t.spans.Start(withSpanKey(parent, spanKey{e.admission, s.place}), s.name,
		trace.WithTimestamp(s.start), trace.WithSpanKind(s.kind), trace.WithAttributes(attributes...))
	if failed {
		started.SetStatus(codes.Error, "")
	}
	return ctx, started
}

// finish allows for a new owner's clock, which may be behind the old one's.
func (s span) finish(started trace.Span) { started.End(trace.WithTimestamp(latest(s.start, s.end))) }

// add makes a span, and returns the context for its children.
func (t *Tracer) add(parent context.Context, e *ending, s span) context.Context {
	ctx, started := t.start(parent, e, s)
	s.finish(started)
	return ctx
}

func (t *Tracer) traceInput(e *ending) {
	dequeued := e.at
	if e.turn != nil {
		dequeued = e.turn.started
	}
	// The log's times are cut to the millisecond, and the edge has a clock of its own.
	sent := earliest(e.trace.Sent, dequeued)
	received := earliest(cmp.Or(e.trace.Received, sent), sent)
	via := cmp.Or(word(e.trace.Via), other)
	input := span{
		place:    "input",
		name:     via + " " + string(e.kind),
		kind:     trace.SpanKindServer,
		interval: interval{received, e.at},
		outcome:  e.outcome,
		code:     e.code,
		attributes: []attribute.KeyValue{
			attribute.String("belay.via", via),
			attribute.String("belay.input.kind", string(e.kind)),
		},
	}
	caller := propagation.TraceContext{}.Extract(t.abandoned, propagation.MapCarrier{"traceparent": e.trace.Parent})
	ctx, started := t.start(caller, e, input)
	if !started.IsRecording() {
		return // the sampler has passed it over
	}
	defer input.finish(started)
	t.add(ctx, e, span{place: "queue", name: "queue", interval: interval{sent, dequeued}})
	if e.turn != nil {
		t.traceTurn(ctx, e)
	}
}

func (t *Tracer) traceTurn(parent context.Context, e *ending) {
	steps, err := readTurn(parent, t.logs, e.session, e.turn)
	t.report.read(e.session, steps, err)
	turn := span{
		place:    "turn",
		name:     "turn",
		interval: interval{e.turn.started, e.at},
		outcome:  e.outcome,
		code:     e.code,
		attributes: append(usageAttributes(e.turn.usage),
			attribute.String("gen_ai.operation.name", "invoke_agent"),
			attribute.String("gen_ai.conversation.id", e.session),
			attribute.String("gen_ai.agent.name", e.turn.agent),
			attribute.String("gen_ai.request.model", e.turn.model),
			attribute.Int64("belay.generation", int64(e.turn.generation)),
		),
	}
	if steps.partial {
		turn.attributes = append(turn.attributes, attribute.Bool("belay.partial", true))
	}
	ctx, started := t.start(parent, e, turn)
	defer turn.finish(started)
	for _, claim := range steps.takeovers {
		epoch := attribute.Int64("belay.epoch", int64(claim.epoch))
		started.AddEvent("takeover", trace.WithTimestamp(claim.at), trace.WithAttributes(epoch))
	}

	// Whatever belongs to no call is the turn's child.
	under := map[*call]context.Context{nil: ctx}
	for i, c := range steps.calls {
		under[c] = t.add(under[c.parent], e, c.span(i, e.at))
	}
	for _, g := range steps.gates {
		t.add(under[steps.callByID[g.callID]], e, g.span(e.at))
	}
}

// usageAttributes leaves out what the agent did not report, so that it is not taken for zero.
func usageAttributes(u events.Usage) (attributes []attribute.KeyValue) {
	if u.Tokens() > 0 {
		attributes = append(attributes,
			// The convention counts cached tokens as input.
			attribute.Int64("gen_ai.usage.input_tokens", u.InputTokens+u.CachedTokens),
			attribute.Int64("gen_ai.usage.output_tokens", u.OutputTokens),
			attribute.Int64("belay.usage.cached_tokens", u.CachedTokens),
		)
	}
	if u.Cost > 0 {
		attributes = append(attributes,
			attribute.Float64("belay.usage.cost", u.Cost),
			attribute.String("belay.usage.currency", currency(u.Currency)),
		)
	}
	return attributes
}

func (c *call) span(number int, turnEnd time.Time) span {
	s := span{
		place:    "tool " + strconv.Itoa(number),
		name:     "tool " + cmp.Or(c.name, c.kind),
		interval: c.interval,
		outcome:  string(c.status),
		attributes: []attribute.KeyValue{
			attribute.String("gen_ai.operation.name", "execute_tool"),
			attribute.String("gen_ai.tool.name", c.name),
			attribute.String("belay.tool.kind", c.kind),
		},
	}
	if s.end.IsZero() {
		s.end = turnEnd
		s.outcome = outcomeUnknown
	}
	return s
}

func (g *gate) span(turnEnd time.Time) span {
	return span{
		place:    "gate " + g.id,
		name:     "gate " + word(g.kind),
		interval: interval{g.start, cmp.Or(g.end, turnEnd)},
		outcome:  g.outcome,
		attributes: []attribute.KeyValue{
			attribute.String("belay.gate.id", g.id),
			attribute.String("belay.gate.settled_by", g.settledBy),
			attribute.String("belay.via", g.via),
		},
	}
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
