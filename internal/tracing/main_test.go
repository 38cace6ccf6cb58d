package tracing

import (
	"bytes"
	"context"
	"iter"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/fake/fakecollector"
)

const (
	patience = 90 * time.Second
	session  = "01ARZ3NDEKTSV4RRFFQ69G5FAV"
)

var epoch = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

// TestMain keeps the machine's own settings, and its collector, out of the tests.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

// world is one session's log, whose commits are a second apart, and a tracer on it.
type world struct {
	*Tracer
	t         *testing.T
	collector *fakecollector.Collector
	metrics   *prometheus.Registry
	state     events.State

	mu      sync.Mutex
	records []streams.Record
	broken  error
	logged  bytes.Buffer
}

func newWorld(t *testing.T, collector *fakecollector.Collector) *world {
	settings, err := LoadSettings(collector.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, collector: collector, metrics: prometheus.NewRegistry(), state: events.State{ID: session}}
	w.state.Spec.Agent = "claude"
	w.Tracer = Start(settings, w, slog.New(slog.NewTextHandler(w, nil)), w.metrics)
	t.Cleanup(func() { w.Close(0) })
	return w
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logged.Write(line)
}

func (w *world) lines(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.logged.String(), text)
}

func (w *world) Log(_ context.Context, _ string, after uint64) iter.Seq2[streams.Record, error] {
	w.mu.Lock()
	defer w.mu.Unlock()
	records := slices.Clone(w.records[after:])
	broken := w.broken
	return func(yield func(streams.Record, error) bool) {
		for _, r := range records {
			if !yield(r, broken) || broken != nil {
				return
			}
		}
	}
}

func (w *world) commit(bodies ...events.Body) {
	w.mu.Lock()
	var r streams.Record
	r.Log = uint64(len(w.records) + 1)
	if r.Log > 1 {
		r.PrevTurn = w.records[r.Log-2].Turn
	}
	r.Turn = r.PrevTurn
	for _, body := range bodies {
		e := events.Event{Seq: w.state.Seq + 1, Epoch: 1, Time: second(int(r.Log)), Body: body}
		if _, ends := e.Turn(); ends {
			r.Turn = r.Log
		}
		w.state.Apply(e)
		r.Events = append(r.Events, e)
	}
	w.records = append(w.records, r)
	w.mu.Unlock()
	w.Observe(r, &w.state)
}

func second(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

func admission(input string) events.Admission {
	return events.Admission{
		ID:    events.AdmissionID(session, input),
		Kind:  events.KindSubmit,
		Trace: &events.Trace{Via: "api", Sent: epoch},
	}
}

func (w *world) begin(a events.Admission) {
	w.commit(events.InputQueued{Admission: a})
	w.commit(events.TurnStarted{Generation: w.state.Generation + 1, Admission: a.ID})
}

func (w *world) ending(outcome events.Outcome) events.TurnEnded {
	r, _ := w.state.Receipt(w.state.Turn.Admission.ID)
	return events.TurnEnded{Receipt: r.End(outcome, nil), Turn: w.state.Turn.Clone()}
}

// refuse ends so many inputs, each with a trace of two spans.
func (w *world) refuse(count int) {
	for range count {
		a := admission(strconv.FormatUint(w.state.Seq, 10))
		r := events.Receipt{Session: session, Admission: a.ID, Kind: a.Kind}.End(events.Refused, events.ErrQueueFull)
		w.commit(events.InputSettled{Receipt: r, Trace: a.Trace})
	}
}

func (w *world) flush() {
	w.t.Helper()
	if !w.Flush(patience) {
		w.t.Fatal("the collector did not take the traces")
	}
}

// want holds a trace to an outline, and returns its spans by name.
func (w *world) want(trace, outline string) map[string]fakecollector.Span {
	w.t.Helper()
	w.flush()
	spans := w.collector.Trace(trace)
	if got := fakecollector.Outline(spans); strings.TrimSpace(got) != strings.TrimSpace(outline) {
		w.t.Fatalf("the trace is\n%swant%s", got, outline)
	}
	byName := map[string]fakecollector.Span{}
	for _, s := range spans {
		byName[s.Name] = s
	}
	return byName
}

func (w *world) metric(name string) int {
	families, err := w.metrics.Gather()
	for _, family := range families {
		if family.GetName() == name {
			return int(family.GetMetric()[0].GetCounter().GetValue())
		}
	}
	w.t.Fatalf("there is no metric %s: %v", name, err)
	return 0
}

func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	deadline := time.After(patience)
	for !holds() {
		select {
		case <-time.After(time.Millisecond):
		case <-deadline:
			w.t.Fatal("gave up waiting for", what)
		}
	}
}
