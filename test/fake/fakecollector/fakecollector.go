// Package fakecollector receives OTLP traces over HTTP, and decodes them with the protocol's
// own types. It is strict: a request that a real collector could not use fails the test.
package fakecollector

import (
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// Span is one that has arrived. Ids are in hex, and attributes as text.
type Span struct {
	Trace, ID, Parent, Name string
	Start, End              time.Time
	Server, Failed          bool
	Attributes, Resource    map[string]string
	Events                  []string
}

// Request is one that has arrived, with its body unpacked.
type Request struct {
	Path   string
	Header http.Header
	Body   []byte
}

// Collector listens until its test ends.
type Collector struct {
	*httptest.Server
	t testing.TB

	mu       sync.Mutex
	answer   http.HandlerFunc
	requests []Request
	spans    []Span
}

// New returns a collector whose server is still to be started.
func New(t testing.TB) *Collector {
	c := &Collector{t: t}
	c.Server = httptest.NewUnstartedServer(http.HandlerFunc(c.receive))
	t.Cleanup(func() {
		c.CloseClientConnections()
		c.Close()
	})
	return c
}

// Start returns a collector that takes plain HTTP.
func Start(t testing.TB) *Collector {
	c := New(t)
	c.Start()
	return c
}

// Answer has a handler answer each request, whose spans are then not kept. nil ends that.
func (c *Collector) Answer(handler http.HandlerFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answer = handler
}

// Hang is a handler that never answers.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Requests returns all that have arrived.
func (c *Collector) Requests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

// Spans returns all that have been taken.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Trace returns the spans of one trace.
func (c *Collector) Trace(id string) []Span {
	return slices.DeleteFunc(c.Spans(), func(s Span) bool { return s.Trace != id })
}

func (c *Collector) receive(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest) // the sender may have been killed
		return
	}
	if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/x-protobuf" {
		c.t.Errorf("the collector got a %s of %q", r.Method, r.Header.Get("Content-Type"))
	}
	spans := c.decode(body)
	c.mu.Lock()
	c.requests = append(c.requests, Request{Path: r.URL.Path, Header: r.Header, Body: body})
	answer := c.answer
	if answer == nil {
		c.spans = append(c.spans, spans...)
	}
	c.mu.Unlock()
	w.Header().Set("Content-Type", "application/x-protobuf")
	if answer != nil {
		answer(w, r)
	}
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	unpacked, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unpacked)
}

func (c *Collector) decode(body []byte) (spans []Span) {
	// OTLP gives this message the fields of a request, whose own package would bring in gRPC.
	var data tracepb.TracesData
	if err := proto.Unmarshal(body, &data); err != nil || len(data.ProtoReflect().GetUnknown()) > 0 {
		c.t.Errorf("the collector got a body that is not OTLP: %v", err)
	}
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				if len(s.TraceId) != 16 || len(s.SpanId) != 8 || s.Name == "" || s.EndTimeUnixNano < s.StartTimeUnixNano {
					c.t.Errorf("the collector got a malformed span: %v", s)
				}
				span := spanOf(s)
				span.Resource = textOf(resource.GetResource().GetAttributes())
				spans = append(spans, span)
			}
		}
	}
	return spans
}

func spanOf(s *tracepb.Span) Span {
	span := Span{
		Trace:      hex.EncodeToString(s.TraceId),
		ID:         hex.EncodeToString(s.SpanId),
		Parent:     hex.EncodeToString(s.ParentSpanId),
		Name:       s.Name,
		Start:      time.Unix(0, int64(s.StartTimeUnixNano)),
		End:        time.Unix(0, int64(s.EndTimeUnixNano)),
		Server:     s.Kind == tracepb.Span_SPAN_KIND_SERVER,
		Failed:     s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR,
		Attributes: textOf(s.Attributes),
	}
	for _, event := range s.Events {
		span.Events = append(span.Events, event.Name)
	}
	return span
}

func textOf(attributes []*commonpb.KeyValue) map[string]string {
	texts := map[string]string{}
	for _, a := range attributes {
		switch v := a.GetValue().GetValue().(type) {
		case *commonpb.AnyValue_IntValue:
			texts[a.Key] = fmt.Sprint(v.IntValue)
		case *commonpb.AnyValue_DoubleValue:
			texts[a.Key] = fmt.Sprint(v.DoubleValue)
		case *commonpb.AnyValue_BoolValue:
			texts[a.Key] = fmt.Sprint(v.BoolValue)
		default:
			texts[a.Key] = a.GetValue().GetStringValue()
		}
	}
	return texts
}

// Outline draws spans as a tree, with a line for each name and outcome. Siblings are in the order of their starts.
func Outline(spans []Span) string {
	spans = slices.Clone(spans)
	slices.SortStableFunc(spans, func(a, b Span) int { return a.Start.Compare(b.Start) })
	var draw func(s Span, indent string) string
	draw = func(s Span, indent string) string {
		text := indent + s.Name
		if outcome := s.Attributes["belay.outcome"]; outcome != "" {
			text += ": " + outcome
		}
		text += "\n"
		for _, child := range spans {
			if child.Parent == s.ID {
				text += draw(child, indent+"  ")
			}
		}
		return text
	}
	text := ""
	for _, s := range spans {
		if !slices.ContainsFunc(spans, func(parent Span) bool { return parent.ID == s.Parent }) {
			text += draw(s, "")
		}
	}
	return text
}
