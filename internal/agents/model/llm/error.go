package llm

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/events"
)

// Faults in a stream.
var (
	ErrCutShort = errors.New("the stream ended before the reply did")
	ErrTooLong  = &Error{Message: "the reply's tool calls are over 16 MiB"}
)

// Error is a refusal. Any other error is a break in the connection or stream.
type Error struct {
	Status  int
	Message string
	// Code is the server's name for the fault, and Param the field at fault. Few servers give both.
	Code, Param string
	// RetryAfter is zero if the server named no time.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Message
	}
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", e.Status, http.StatusText(e.Status), e.Message), ": ")
}

// Refusals is middleware for either SDK that makes an [Error] of a response.
// Compatible servers, and proxies, have error bodies that the SDKs would drop.
func Refusals(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	resp, err := next(req)
	if err != nil || resp.StatusCode == http.StatusOK {
		return resp, err
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	e := ParseError(string(text))
	e.Status = resp.StatusCode
	after := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(after, 64); err == nil && seconds > 0 {
		e.RetryAfter = time.Duration(min(seconds, 1e9) * float64(time.Second))
	} else if at, err := http.ParseTime(after); err == nil {
		e.RetryAfter = max(time.Until(at), 0)
	}
	return nil, e
}

// statuses are those that errors with these codes or types have outside a stream.
var statuses = map[string]int{
	"invalid_request_error":   http.StatusBadRequest,
	"context_length_exceeded": http.StatusBadRequest,
	"invalid_prompt":          http.StatusBadRequest,
	"invalid_image":           http.StatusBadRequest,
	"image_parse_error":       http.StatusBadRequest,
	"content_filter":          http.StatusBadRequest,
	"authentication_error":    http.StatusUnauthorized,
	"invalid_api_key":         http.StatusUnauthorized,
	"billing_error":           http.StatusPaymentRequired,
	"permission_error":        http.StatusForbidden,
	"not_found_error":         http.StatusNotFound,
	"request_too_large":       http.StatusRequestEntityTooLarge,
	"rate_limit_error":        http.StatusTooManyRequests,
	"rate_limit_exceeded":     http.StatusTooManyRequests,
	"insufficient_quota":      http.StatusTooManyRequests,
	"overloaded_error":        http.StatusServiceUnavailable,
}

// ParseError reads an error's JSON, and works out the status that it would have
// outside a stream. An unknown fault counts as the server's.
func ParseError(text string) *Error {
	var fault gjson.Result
	if gjson.Valid(text) {
		fault = gjson.Parse(text)
	}
	for _, path := range []string{"0", "error"} { // Google puts its error in a list.
		if inner := fault.Get(path); inner.IsObject() {
			fault = inner
		}
	}
	e := &Error{Status: http.StatusInternalServerError, Message: strings.TrimSpace(text)}
	e.Code = fault.Get("code").Str
	e.Param = fault.Get("param").Str
	for _, path := range []string{"error", "message"} {
		if message := fault.Get(path).String(); message != "" {
			e.Message = message
		}
	}
	if upstream := fault.Get("metadata.raw").String(); upstream != "" { // OpenRouter's provider's own words.
		e.Message += ": " + upstream
	}
	e.Message = events.Cut(e.Message, 1<<10)
	for _, name := range []string{fault.Get("type").Str, e.Code} {
		if status, ok := statuses[name]; ok {
			e.Status = status
		}
	}
	if status := int(fault.Get("code").Int()); status >= 400 && status < 600 {
		e.Status = status
	}
	return e
}
