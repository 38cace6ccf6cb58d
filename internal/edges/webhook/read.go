package webhook

import (
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/edges/webhook/payloads"
	"github.com/belay/belay/internal/edges/webhook/schemes"
)

// copies is about how many times over a body is in memory while it becomes a prompt.
const copies = 4

// signedBody is the bytes that a sender's signature or token vouches for.
type signedBody struct {
	data     []byte
	encoding string
	// stamp is what was signed besides the data.
	stamp string
}

// read authenticates a request, counts it, and plans it, in that order: a
// stranger can neither use up the rate limit nor have a body parsed.
func (r *Route) read(w http.ResponseWriter, req *http.Request) (Plan, error) {
	signed, err := r.authenticate(req)
	if err != nil {
		return Plan{}, err
	}
	intake.Trust(req)
	if err := intake.Hold(req, copies*int64(len(signed.data))); err != nil {
		return Plan{}, err
	}
	if !r.limiter.Allow() {
		seconds := math.Ceil((1 - r.limiter.Tokens()) / float64(r.limiter.Limit()))
		w.Header().Set("Retry-After", strconv.Itoa(max(int(seconds), 1)))
		return Plan{}, errRateLimited.With("the route's rate_limit is %d requests a minute", r.Config.RateLimit)
	}
	body, err := payloads.Inflate(signed.data, signed.encoding, int64(r.Config.MaxBody), meterOf(req))
	if err != nil {
		return Plan{}, err
	}
	if err := intake.Hold(req, copies*int64(len(body))); err != nil {
		return Plan{}, err
	}
	return r.plan(req.Header, "", body, signed.stamp)
}

func (r *Route) authenticate(req *http.Request) (signedBody, error) {
	limit := int64(r.Config.MaxBody)
	if req.ContentLength > limit {
		return signedBody{}, payloads.TooLarge(limit)
	}
	keys, err := r.keys()
	if err != nil {
		return signedBody{}, err
	}
	now := time.Now()
	proven, err := r.scheme.Screen(req.Header, keys, now)
	if err != nil {
		return signedBody{}, events.ErrUnauthenticated.Wrap(err)
	}
	if proven {
		intake.Trust(req)
	}

	sent := signedBody{encoding: req.Header.Get("Content-Encoding")}
	sent.data, err = intake.Read(req, limit, copies)
	if errors.Is(err, intake.ErrTooLarge) {
		return signedBody{}, payloads.TooLarge(limit)
	} else if err != nil {
		return signedBody{}, err
	}
	sent.stamp, err = r.scheme.Verify(req.Header, sent.data, keys, now)
	if errors.Is(err, schemes.ErrMismatch) {
		// Some senders sign the JSON and then wrap it. What they signed is then all that is read.
		inner, failure := unwrap(req, sent, limit)
		if errors.Is(failure, intake.ErrBusy) {
			return signedBody{}, failure
		}
		if failure == nil {
			sent = signedBody{data: inner}
			sent.stamp, err = r.scheme.Verify(req.Header, inner, keys, now)
		}
	}
	if err != nil {
		return signedBody{}, events.ErrUnauthenticated.Wrap(err)
	}
	return sent, nil
}

// unwrap returns what is inside a compressed body, or in a form that is only a payload field.
func unwrap(req *http.Request, sent signedBody, limit int64) ([]byte, error) {
	if sent.encoding != "" {
		return payloads.InflateUnsigned(sent.data, sent.encoding, limit, meterOf(req))
	}
	if !payloads.Wrapped(sent.data) {
		return nil, errors.New("the body wraps nothing")
	}
	if err := intake.Hold(req, copies*int64(len(sent.data))); err != nil {
		return nil, err
	}
	return payloads.Unwrap(sent.data)
}

func meterOf(req *http.Request) payloads.Meter {
	return func(inflated io.Reader) io.Reader { return intake.Metered(req, inflated) }
}
