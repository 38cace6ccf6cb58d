package streams

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
)

// JetStream's error codes that Belay acts on.
const (
	codeAccountFull   jetstream.ErrorCode = 10002
	codeBadRequest    jetstream.ErrorCode = 10003
	codeServerFull    jetstream.ErrorCode = 10023
	codeNoMessage     jetstream.ErrorCode = 10037
	codeStorageFull   jetstream.ErrorCode = 10047
	codeMessageTooBig jetstream.ErrorCode = 10054
	codeNoStream      jetstream.ErrorCode = 10059
	codeWrongSequence jetstream.ErrorCode = 10071
	codeNoReplicas    jetstream.ErrorCode = 10074
	codeStoreFailed   jetstream.ErrorCode = 10077
)

// attemptTimeout is how long one request waits for its answer, at first.
const attemptTimeout = 2 * time.Second

func codeOf(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// isFinal reports whether trying again cannot help. All else is taken for an
// election, a reconnect or a write still in flight (10164, which a lone
// writer also gets now and then).
func isFinal(err error) bool {
	switch codeOf(err) {
	case codeBadRequest, codeNoMessage, codeMessageTooBig, codeWrongSequence, codeNoReplicas:
		return true
	}
	return errors.Is(err, nats.ErrConnectionClosed) ||
		errors.Is(err, nats.ErrMaxPayload) ||
		errors.Is(err, nats.ErrBadSubject)
}

// isFull reports whether a write was refused for lack of space.
func isFull(err error) bool {
	switch codeOf(err) {
	case codeAccountFull, codeServerFull, codeStorageFull:
		return true
	case codeStoreFailed:
		// "maximum bytes exceeded" and its like. A server that is shutting down has the same code.
		return strings.Contains(err.Error(), "maximum ")
	}
	return errors.Is(err, events.ErrStoreFull)
}

// retry runs attempt until it succeeds, cannot succeed or the store's timeout
// has passed. An attempt that timed out may still take effect, so it must be idempotent.
func (s *Store) retry(ctx context.Context, attempt func(context.Context) error) error {
	start := time.Now()
	timeout := attemptTimeout
	backoff := retry.Backoff{First: 2 * time.Millisecond, Max: 250 * time.Millisecond}
	for {
		attemptCtx, cancel := context.WithTimeout(ctx, timeout)
		err := attempt(attemptCtx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			err = cmp.Or(s.diskFailure(ctx), err) // JetStream does not answer a write that its disk refuses
		}
		s.observe(err)

		limited := s.timeout > 0
		switch {
		case err == nil:
			return nil
		case errors.Is(err, nats.ErrConnectionClosed):
			return events.ErrUnavailable.With("the connection to NATS is closed")
		case isFinal(err):
			return err
		case limited && errors.Is(err, events.ErrStoreFull):
			return err
		case limited && isFull(err):
			return events.ErrStoreFull.With("the store is full (%v); raise its limit, or delete sessions", err)
		case limited && time.Since(start) > s.timeout:
			if refusal := s.nc.LastError(); errors.Is(refusal, nats.ErrPermissionViolation) {
				err = refusal // the server drops such a request, so it only timed out
			}
			return events.ErrUnavailable.With("JetStream has not answered for %s: %v", s.timeout, err)
		case errors.Is(err, context.DeadlineExceeded):
			// A store that is merely slow must not be buried in repeats.
			timeout = min(timeout+time.Second, 2*attemptTimeout)
		}
		if backoff.Wait(ctx) != nil {
			return context.Cause(ctx)
		}
	}
}

// observe takes what one attempt's result says of the server and of its space.
func (s *Store) observe(err error) {
	if isFull(err) {
		s.usage.lastRefusal.Store(new(time.Now()))
	}
	if err == nil || isFinal(err) || isFull(err) {
		s.node.answered()
	} else {
		s.node.unanswered(s.nc)
	}
}

// apiResponse is the part that every answer of the JetStream API has.
type apiResponse struct {
	Error *jetstream.APIError `json:"error"`
}

// takeError returns the answer's error, and clears it for the next attempt.
func (r *apiResponse) takeError() error {
	if r.Error == nil {
		return nil
	}
	err := r.Error
	r.Error = nil
	return err
}

// apiAnswer is a struct that embeds an [apiResponse].
type apiAnswer interface{ takeError() error }

// call makes a JetStream API request about a stream, and retries it.
func (s *Store) call(ctx context.Context, api, stream string, request any, response apiAnswer) error {
	return s.limited(ctx, stream, func(ctx context.Context) error {
		err := s.request(ctx, api, stream, request, response)
		if codeOf(err) == codeNoStream && streamNamed(stream).OnTurnPath() {
			s.shards.doubted.Store(true)
		}
		return err
	})
}

// limited is [Store.retry] with one of the stream's request tokens.
func (s *Store) limited(ctx context.Context, stream string, attempt func(context.Context) error) error {
	tokens := s.stream(stream).requests
	select {
	case tokens <- struct{}{}:
		defer func() { <-tokens }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return s.retry(ctx, attempt)
}

func (s *Store) request(ctx context.Context, api, stream string, request any, response apiAnswer) error {
	reply, err := s.nc.RequestWithContext(ctx, "$JS.API."+api+"."+stream, plain.JSON(request))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(reply.Data, response); err != nil {
		return err
	}
	return response.takeError()
}
