package tracing

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakecollector"
)

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
	}
}

func TestOutageIsReportedOnceAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakecollector.Start(t))
	w.collector.Answer(status(http.StatusServiceUnavailable))
	w.refuse(3)
	w.await("a second try", func() bool { return w.metric("belay_trace_export_failures_total") >= 2 })
	w.collector.Answer(nil)
	w.await("the spans", func() bool { return w.metric("belay_spans_exported_total") == 6 })
	if w.lines("level=WARN") != 1 || w.lines("503 Service Unavailable") != 1 || w.lines("again") != 1 || len(w.collector.Spans()) != 6 {
		t.Errorf("the log is\n%s", &w.logged)
	}
}

func TestRefusalsAreCountedAndNotRepeated(t *testing.T) {
	t.Parallel()
	partial := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte{0x0a, 2, 0x08, 1}) }
	for said, c := range map[string]struct {
		answer http.HandlerFunc
		lost   int
	}{
		"401 Unauthorized":       {status(http.StatusUnauthorized), 2},
		"307 Temporary Redirect": {status(http.StatusTemporaryRedirect), 2},
		"rejected 1 of 2":        {partial, 1},
	} {
		w := newWorld(t, fakecollector.Start(t))
		w.collector.Answer(c.answer)
		w.refuse(1)
		w.Close(patience)
		if w.metric("belay_spans_lost_total") != c.lost || w.lines(said) != 1 || len(w.collector.Requests()) != 1 {
			t.Errorf("after %d requests, the log is\n%s", len(w.collector.Requests()), &w.logged)
		}
	}
}

func TestHangingCollectorHoldsUpNoCommit(t *testing.T) {
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "8")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600000")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "600000")
	w := newWorld(t, fakecollector.Start(t))
	w.collector.Answer(fakecollector.Hang)
	w.refuse(3 * maxEndings)
	kept := 3*maxEndings - w.metric("belay_traces_dropped_total")
	if kept < maxEndings || kept > maxEndings+readers+16 || w.lines("faster than they can be sent") != 1 {
		t.Errorf("%d traces were kept, and the log is\n%s", kept, &w.logged)
	}
	if w.Flush(time.Millisecond) {
		t.Error("a flush succeeded")
	}
	w.Close(time.Millisecond)
	if lost := w.metric("belay_traces_dropped_total") + w.metric("belay_spans_lost_total")/2; lost != 3*maxEndings {
		t.Errorf("%d traces are accounted for", lost)
	}
}

func TestVariablesReachTheRequest(t *testing.T) {
	collector := fakecollector.New(t)
	collector.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	collector.StartTLS()
	// The server's own pair will do for the client.
	pair := collector.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "pair.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"OTEL_EXPORTER_OTLP_CERTIFICATE": file, "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": file,
		"OTEL_EXPORTER_OTLP_CLIENT_KEY": file, "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip\r",
		"OTEL_EXPORTER_OTLP_HEADERS":        "general=1",
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS": "authorization=Basic%20a+b==, team = blue",
		"OTEL_SERVICE_NAME":                 "agents", "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test",
	} {
		t.Setenv(name, value)
	}
	w := newWorld(t, collector)
	w.refuse(1)
	w.flush()
	r, resource := collector.Requests()[0], collector.Spans()[0].Resource
	if h := r.Header; h.Get("Authorization") != "Basic a+b==" || h.Get("Team") != "blue" || h.Get("General") != "" ||
		h.Get("Content-Encoding") != "gzip" || r.Path != "/v1/traces" {
		t.Errorf("the request to %s has %v", r.Path, h)
	}
	if resource["service.name"] != "agents" || resource["deployment.environment.name"] != "test" {
		t.Errorf("the resource is %v", resource)
	}
}

func TestSampling(t *testing.T) {
	const caller = "4bf92f3577b34da6a3ce929d0e0e4736"
	for _, c := range []struct {
		sampler, flags string
		spans          int
	}{
		{"", "01", 3}, {"", "00", 0}, {"always_on", "00", 3}, {"always_off", "01", 0},
		{"parentbased_traceidratio", "01", 3}, {"traceidratio", "01", 0}, {"nonsense", "01", 3},
	} {
		t.Setenv("OTEL_TRACES_SAMPLER", c.sampler)
		t.Setenv("OTEL_TRACES_SAMPLER_ARG", "0")
		w := newWorld(t, fakecollector.Start(t))
		a := admission("sampled")
		a.Trace.Parent = "00-" + caller + "-00f067aa0ba902b7-" + c.flags
		w.begin(a)
		w.commit(w.ending(events.Completed))
		w.flush()
		warned := w.lines("unsupported sampler") > 0
		if got := len(w.collector.Trace(caller)); got != c.spans || warned != (c.sampler == "nonsense") {
			t.Errorf("%+v: got %d spans, and the log is %q", c, got, &w.logged)
		}
	}
}

func TestSettings(t *testing.T) {
	const e = "OTEL_EXPORTER_OTLP_"
	for _, c := range []struct{ endpoint, variables, want string }{
		{"", "", "http://localhost:4318/v1/traces"},
		{"", e + "ENDPOINT=https://127.0.0.1/otlp/", "https://127.0.0.1/otlp/v1/traces"},
		{"", e + "ENDPOINT=http://127.0.0.1:1 " + e + "TRACES_ENDPOINT=http://127.0.0.1:2/in", "http://127.0.0.1:2/in"},
		{"http://127.0.0.1:3/v1/traces", e + "TRACES_ENDPOINT=http://127.0.0.1:2 " + e + "PROTOCOL=grpc", "http://127.0.0.1:3/v1/traces"},
		{"http://127.0.0.1:3", "OTEL_SDK_DISABLED=TRUE", "off"},
		{"http://127.0.0.1:3", "OTEL_TRACES_EXPORTER=none", "off"},
		{"", "OTEL_TRACES_EXPORTER=zipkin", `OTEL_TRACES_EXPORTER is "zipkin"`},
		{"", e + "PROTOCOL=grpc", `PROTOCOL is "grpc"`},
		{"", e + "ENDPOINT=SECRET@localhost:4318", "ENDPOINT is not an HTTP address"},
		{"", e + "HEADERS=SECRET", "HEADERS is not a list"},
		{"", e + "HEADERS=a=SECRET%0d%0ab:c", "HEADERS is not a list"},
		{"", e + "TIMEOUT=10s", `TIMEOUT is "10s"`},
		{"", "OTEL_BSP_MAX_QUEUE_SIZE=-1", `QUEUE_SIZE is "-1"`},
		{"", e + "COMPRESSION=zstd", `COMPRESSION is "zstd"`},
		{"", e + "CERTIFICATE=doc.go", "holds no certificate"},
		{"", e + "CLIENT_KEY=doc.go", "CLIENT_CERTIFICATE and"},
		{"", "OTEL_RESOURCE_ATTRIBUTES=team", "OTEL_RESOURCE_ATTRIBUTES"},
	} {
		t.Run("", func(t *testing.T) {
			for variable := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			s, err := LoadSettings(c.endpoint, nil)
			switch {
			case err != nil:
				if strings.HasPrefix(c.want, "http") || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") {
					t.Errorf("%+v: %v", c, err)
				}
			case s == nil && c.want != "off", s != nil && s.url.String() != c.want:
				t.Errorf("%+v: got %+v", c, s)
			}
		})
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add("api-key=a%20b, team=blue,")
	f.Add("a=%0a")
	f.Fuzz(func(t *testing.T, list string) {
		header, _ := parseHeaders(list)
		var written strings.Builder
		if err := header.Write(&written); err != nil || strings.Count(written.String(), "\n") != len(header) {
			t.Errorf("%q is written as %q: %v", header, written.String(), err)
		}
	})
}

func FuzzResponse(f *testing.F) {
	f.Add([]byte{0x0a, 5, 0x12, 1, 'x', 0x08, 3})
	f.Add([]byte{0x0a, 0xff})
	f.Fuzz(func(t *testing.T, response []byte) {
		if n := rejectedSpans(response); n < 0 || n > 0 && len(response) < 4 {
			t.Errorf("%d spans were rejected", n)
		}
	})
}
