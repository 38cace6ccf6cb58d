package dendrite

import (
	"bytes"
	"context"
	"io"
	"net/http"
)

// neverHangUp sees each request through to its end, even if its sender has gone.
//
// Dendrite interrupts SQLite when a request is cancelled. Built without cgo, it keeps
// a transaction open if ending it fails, and then every later write fails too.
type neverHangUp struct{}

func (neverHangUp) RoundTrip(request *http.Request) (*http.Response, error) {
	type result struct {
		response *http.Response
		err      error
	}
	done := make(chan result, 1)
	go func() {
		response, err := readWhole(request.Clone(context.WithoutCancel(request.Context()))) //nolint:bodyclose // It is in memory.
		done <- result{response, err}
	}()
	select {
	case r := <-done:
		return r.response, r.err
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

var connections = &http.Transport{MaxIdleConnsPerHost: 64}

func readWhole(request *http.Request) (*http.Response, error) {
	response, err := connections.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}
