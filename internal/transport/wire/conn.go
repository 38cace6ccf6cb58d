package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/internal/tracing/tracecontext"
)

// Silence is how long an edge may say nothing, beyond what it was asked to wait,
// before its connection counts as dead.
const Silence = 4 * Heartbeat

const largeBody = 1 << 20

// Conn calls an edge with one token. It is safe for concurrent use.
type Conn struct {
	base, token string
	patience    time.Duration
	http        *http.Client
}

// NewConn checks the address and the token's form. It sends nothing.
func NewConn(address, token string, patience time.Duration) (*Conn, error) {
	c, err := Anonymous(address, patience)
	if err != nil {
		return nil, err
	}
	c.token = strings.Trim(token, " \t\r\n\ufeff")
	if c.token == "" || strings.ContainsFunc(c.token, unicode.IsControl) {
		return nil, events.ErrInvalid.With("the token is empty, or more than one line")
	}
	return c, nil
}

// Anonymous is [NewConn] for the routes that need no token.
func Anonymous(address string, patience time.Duration) (*Conn, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" ||
		u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, events.ErrInvalid.With("the URL is not an edge's; write it like https://belay.example.com")
	}
	return &Conn{base: strings.TrimRight(address, "/"), patience: patience, http: &http.Client{
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			ForceAttemptHTTP2:     true,
			MaxIdleConnsPerHost:   128,
			IdleConnTimeout:       time.Minute,
			ExpectContinueTimeout: time.Second,
		},
		// A redirect would turn a POST into a GET, and might take the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Close drops the idle connections.
func (c *Conn) Close() { c.http.CloseIdleConnections() }

// Request is one call. Sending it twice must be harmless.
type Request struct {
	Method, Path string
	Query        url.Values
	Via          string
	// Body is sent as it is if it is a []byte, and otherwise as JSON.
	Body any
	// Wait is how long the edge has been asked to wait.
	Wait time.Duration
}

// Do makes a call, trying again for as long as its patience lasts. out is a
// *[]byte, or takes the answer's JSON. A refusal is a [*Problem].
func (c *Conn) Do(ctx context.Context, r Request, out any) error {
	return c.retry(ctx, func() error {
		body, err := c.open(ctx, r)
		if err != nil {
			return err
		}
		defer body.Close()
		data, err := io.ReadAll(body)
		if err != nil {
			return c.unreachable(err)
		}
		if raw, ok := out.(*[]byte); ok {
			*raw = data
		} else if json.Unmarshal(data, out) != nil {
			return events.ErrInvalid.With("%s does not answer as a Belay web edge does", c.base)
		}
		return nil
	})
}

// Open is [Conn.Do] for an answer that is too long to hold. Only its start is tried again.
func (c *Conn) Open(ctx context.Context, r Request) (body io.ReadCloser, _ error) {
	err := c.retry(ctx, func() (err error) {
		body, err = c.open(ctx, r)
		return err
	})
	return body, err
}

// retry repeats try while the edge is unavailable. Patience counts from the first failure.
func (c *Conn) retry(ctx context.Context, try func() error) error {
	backoff := retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}
	var giveUp time.Time
	for {
		err := try()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(c.patience)
		}
		if !errors.Is(err, events.ErrUnavailable) || time.Now().After(giveUp) {
			return err
		}
		if backoff.Wait(ctx) != nil {
			return context.Cause(ctx)
		}
	}
}

func (c *Conn) unreachable(err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return events.ErrInvalid.With("%s: %v", c.base, err) // trying again would not help
	}
	return events.ErrUnavailable.With("cannot reach Belay at %s: %v", c.base, err)
}

// open makes one attempt, and returns the body of a successful answer.
func (c *Conn) open(ctx context.Context, r Request) (io.ReadCloser, error) {
	data, raw := r.Body.([]byte)
	mediaType := "application/octet-stream"
	if !raw && r.Body != nil {
		var err error
		if data, err = json.Marshal(r.Body); err != nil {
			return nil, events.ErrInvalid.Wrap(err)
		}
		mediaType = "application/json"
	}
	ctx, cancel := context.WithCancelCause(ctx)
	req, err := http.NewRequestWithContext(ctx, r.Method, c.base+r.Path+"?"+r.Query.Encode(), bytes.NewReader(data))
	if err != nil {
		cancel(nil)
		return nil, events.ErrInvalid.Wrap(err)
	}
	req.Header = http.Header{"Content-Type": {mediaType}, ViaHeader: {url.PathEscape(r.Via)}}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if trace := tracecontext.From(ctx); trace != nil && trace.Parent != "" {
		req.Header.Set(tracecontext.Header, trace.Parent)
	}
	if len(data) > largeBody {
		// An edge with no room for it says so before any is sent, which makes trying again cheap.
		req.Header.Set("Expect", "100-continue")
	}
	upload := time.Duration(len(data)>>16) * time.Second // at 64 KiB a second
	w := &watchedBody{cancel: cancel}
	w.timer = time.AfterFunc(Silence+r.Wait+upload, func() { cancel(errors.New("the edge went silent")) })
	res, err := c.http.Do(req) //nolint:bodyclose // watchedBody closes it
	if err != nil {
		w.Close()
		return nil, c.unreachable(err)
	}
	w.body = res.Body
	if res.StatusCode/100 == 2 {
		return w, nil
	}
	defer w.Close()
	p := new(Problem)
	switch err := json.NewDecoder(io.LimitReader(w, 256<<20)).Decode(p); {
	case err == nil && p.Code != "":
		return nil, p
	case res.StatusCode >= 500 || res.StatusCode == http.StatusTooManyRequests || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, c.unreachable(errors.New(res.Status))
	case res.StatusCode == http.StatusRequestEntityTooLarge:
		return nil, events.ErrTooLarge.With("a proxy before %s refused the request as too large", c.base)
	}
	return nil, events.ErrInvalid.With("%s answered %q, and not as a Belay web edge does; check the URL and its scheme",
		c.base, res.Status)
}

// watchedBody fails a read that gets nothing for too long.
type watchedBody struct {
	body   io.ReadCloser
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.timer.Reset(Silence)
	defer w.timer.Stop()
	return w.body.Read(p)
}

func (w *watchedBody) Close() error {
	w.timer.Stop()
	defer w.cancel(nil)
	if w.body == nil {
		return nil
	}
	return w.body.Close()
}
