package tracing

import (
	"context"
	"iter"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/streams"
)

const (
	// maxEndings may wait to be traced. Each takes about 500 bytes.
	maxEndings = 4096
	// readers bounds the load that tracing puts on the store.
	readers = 4

	scheduleDelay = "OTEL_BSP_SCHEDULE_DELAY"
	// defaultDelay is shorter than the SDK's, since a crash loses whatever waits.
	defaultDelay = time.Second
)

// Logs is the part of [streams.Store] that a tracer reads.
type Logs interface {
	Log(ctx context.Context, session string, after uint64) iter.Seq2[streams.Record, error]
}

// Tracer exports the traces of one owner's inputs.
type Tracer struct {
	logs     Logs
	provider *sdktrace.TracerProvider
	spans    trace.Tracer
	report   *report

	endings chan *ending
	// queued and traced count the endings that have entered and left.
	queued, traced atomic.Uint64
	reading        sync.WaitGroup

	// These are as in [collector].
	closing, abandoned  context.Context
	beginClose, abandon context.CancelFunc
}

// Start returns a tracer that runs until [Tracer.Close]. It does not wait for the collector.
func Start(s *Settings, logs Logs, log *slog.Logger, metrics prometheus.Registerer) *Tracer {
	log = log.With("collector", s.url.Host)
	t := &Tracer{logs: logs, report: newReport(log, metrics), endings: make(chan *ending, maxEndings)}
	t.closing, t.beginClose = context.WithCancel(context.Background())
	t.abandoned, t.abandon = context.WithCancel(context.Background())
	// This is how the SDK tells of a sampler that it does not know.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn("a setting of OpenTelemetry's is wrong", "error", err)
	}))

	client := &collector{
		settings:  s,
		http:      newHTTPClient(s),
		report:    t.report,
		closing:   t.closing,
		abandoned: t.abandoned,
	}
	// The batcher holds readers up, so that whole traces are dropped, and where they can be counted.
	batching := []sdktrace.BatchSpanProcessorOption{sdktrace.WithBlocking()}
	if os.Getenv(scheduleDelay) == "" {
		batching = append(batching, sdktrace.WithBatchTimeout(defaultDelay))
	}
	t.provider = sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(otlptrace.NewUnstarted(client), batching...),
		sdktrace.WithResource(s.resource),
		sdktrace.WithIDGenerator(derivedIDs{}),
	)
	t.spans = t.provider.Tracer("github.com/belay/belay")
	for range readers {
		t.reading.Go(t.read)
	}
	return t
}

// Observe takes note of the inputs that a stored commit ends. It never waits.
func (t *Tracer) Observe(record streams.Record, state *events.State) {
	for _, event := range record.Events {
		e := endingOf(record, event, state)
		if e == nil {
			continue
		}
		select {
		case t.endings <- e:
			t.queued.Add(1)
		default:
			t.report.overflowed()
		}
	}
}

// read goes on until the tracer is closing and nothing waits.
func (t *Tracer) read() {
	for {
		if len(t.endings) == 0 {
			t.report.caughtUp()
		}
		select {
		case e := <-t.endings:
			t.export(e)
		case <-t.closing.Done():
			if len(t.endings) == 0 {
				return
			}
		}
	}
}

func (t *Tracer) export(e *ending) {
	defer t.traced.Add(1)
	if t.abandoned.Err() != nil {
		t.report.dropped.Inc()
		return
	}
	t.traceInput(e)
}

// Flush reports whether the collector took, within a time, all that had been observed.
func (t *Tracer) Flush(within time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	for queued := t.queued.Load(); t.traced.Load() < queued; {
		if retry.Sleep(ctx, 5*time.Millisecond) != nil {
			return false
		}
	}
	return t.provider.ForceFlush(ctx) == nil && !t.report.failing.Load()
}

// Close sends what it can within a time, and stops. The logs must be readable until it returns.
func (t *Tracer) Close(within time.Duration) {
	defer time.AfterFunc(within, t.abandon).Stop()
	t.beginClose()
	t.reading.Wait()
	_ = t.provider.Shutdown(context.Background()) // abandon bounds it, and the collector reports its own failures
	if t.abandoned.Err() != nil {
		t.report.log.Warn("stopped without waiting longer for the collector; the last traces may be lost")
	}
	t.abandon()
}
