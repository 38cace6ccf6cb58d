package tracing

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/version"
)

const protobufType = "application/x-protobuf"

// collector is an otlptrace.Client for OTLP over HTTP. The batcher makes one call at a time.
type collector struct {
	settings *Settings
	http     *http.Client
	report   *report
	// closing ends when no try may be made again, and abandoned when none may be made at all.
	closing, abandoned context.Context
}

func newHTTPClient(s *Settings) *http.Client {
	return &http.Client{
		Timeout: s.timeout,
		Transport: &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			TLSClientConfig:   s.tls,
			ForceAttemptHTTP2: true,
			IdleConnTimeout:   time.Minute,
		},
		// A redirect would take the headers elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (c *collector) Start(context.Context) error { return nil }

func (c *collector) Stop(context.Context) error {
	c.http.CloseIdleConnections()
	return nil
}

// UploadTraces reports its own failures, since the SDK would log every one.
func (c *collector) UploadTraces(ctx context.Context, batch []*tracepb.ResourceSpans) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.abandoned, cancel)()

	spans := 0
	for _, resource := range batch {
		for _, scope := range resource.ScopeSpans {
			spans += len(scope.Spans)
		}
	}
	body, err := c.encode(batch)
	if err != nil {
		c.report.failed(err)
		c.report.sent(0, spans)
		return nil
	}
	taken := c.send(ctx, body, spans)
	c.report.sent(taken, spans-taken)
	return nil
}

func (c *collector) encode(batch []*tracepb.ResourceSpans) ([]byte, error) {
	// On the wire this is an ExportTraceServiceRequest, whose own package links gRPC.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: batch})
	if err != nil || !c.settings.gzip {
		return body, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(body)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

// send tries until ctx ends, and returns how many of the spans the collector took.
func (c *collector) send(ctx context.Context, body []byte, spans int) (taken int) {
	mayRetry, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closing, cancel)()
	backoff := retry.Backoff{First: 250 * time.Millisecond, Max: 5 * time.Second}
	for {
		rejected, err := c.post(ctx, body)
		switch {
		case err == nil && rejected == 0:
			c.report.succeeded()
			return spans
		case err == nil:
			c.report.failed(fmt.Errorf("it rejected %d of %d spans", rejected, spans))
			return max(spans-rejected, 0)
		}
		c.report.failed(err)
		again, temporary := errors.AsType[temporaryError](err)
		if !temporary {
			return 0
		}
		if retry.Sleep(mayRetry, max(backoff.Next(), again.after)) != nil {
			return c.lastTry(ctx, body, spans)
		}
	}
}

// lastTry is for a batch that was waiting when Belay began to stop. The collector may be back.
func (c *collector) lastTry(ctx context.Context, body []byte, spans int) (taken int) {
	rejected, err := c.post(ctx, body)
	if err != nil {
		return 0
	}
	return max(spans-rejected, 0)
}

// temporaryError is a failure after which OTLP has a client try again.
type temporaryError struct {
	error
	after time.Duration
}

// post makes one try. Its errors quote neither the address nor the answer, which may hold secrets.
func (c *collector) post(ctx context.Context, body []byte) (rejected int, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.settings.url.String(), bytes.NewReader(body))
	if err != nil {
		return 0, withoutURL(err)
	}
	req.Header = c.settings.header.Clone()
	req.Header.Set("Content-Type", protobufType)
	req.Header.Set("User-Agent", "belay/"+version.String())
	if c.settings.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	res, err := c.http.Do(req)
	if err != nil {
		return 0, temporaryError{error: withoutURL(err)}
	}
	defer res.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(res.Body, 64<<10)) // the status says enough

	refusal := fmt.Errorf("it answered %d %s", res.StatusCode, http.StatusText(res.StatusCode))
	switch res.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(res.Header.Get("Retry-After"), 10, 16) // without one, the backoff decides
		return 0, temporaryError{refusal, time.Duration(seconds) * time.Second}
	}
	if res.StatusCode/100 != 2 {
		return 0, refusal
	}
	if res.Header.Get("Content-Type") != protobufType {
		return 0, nil
	}
	return rejectedSpans(answer), nil
}

func withoutURL(err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		return u.Err
	}
	return err
}

// rejectedSpans reads partial_success.rejected_spans from an ExportTraceServiceResponse.
func rejectedSpans(response []byte) int {
	partial, _ := protowire.ConsumeBytes(firstField(response, protowire.BytesType))
	rejected, _ := protowire.ConsumeVarint(firstField(partial, protowire.VarintType))
	return int(min(rejected, math.MaxInt32))
}

// firstField returns the encoded value of a message's field number 1, or nil.
func firstField(message []byte, want protowire.Type) []byte {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == 1 && kind == want {
			_, _, tag := protowire.ConsumeTag(message)
			return message[tag:size]
		}
		message = message[size:]
	}
	return nil
}
