package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/intake"
	"github.com/belay/belay/internal/edges/push"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/transport/wire"
)

const (
	// smallBody bounds every request but a prompt or an upload.
	smallBody = 1 << 20
	// jsonCopies is about how many times over a JSON body is in memory while it is decoded and stored.
	jsonCopies = 4
)

var (
	errMethod   = &events.Error{Code: "method_not_allowed"}
	errHost     = &events.Error{Code: "bad_host"}
	errOrigin   = &events.Error{Code: "bad_origin"}
	errInternal = &events.Error{Code: "internal"}
)

var statuses = map[int][]*events.Error{
	http.StatusBadRequest:            {events.ErrInvalid},
	http.StatusUnauthorized:          {events.ErrUnauthenticated},
	http.StatusForbidden:             {events.ErrForbidden, errHost, errOrigin, push.ErrNotAllowed},
	http.StatusNotFound:              {events.ErrNotFound},
	http.StatusMethodNotAllowed:      {errMethod},
	http.StatusGone:                  {events.ErrDeleted},
	http.StatusRequestEntityTooLarge: {events.ErrTooLarge},
	http.StatusUnprocessableEntity:   {events.ErrUnsupported, events.ErrUnknownAgent, events.ErrWorkspace},
	http.StatusTooManyRequests:       {events.ErrQueueFull},
	http.StatusInternalServerError:   {errInternal, events.ErrCorrupt, events.ErrNewerFormat},
	http.StatusBadGateway:            {push.ErrRefused},
	http.StatusServiceUnavailable:    {events.ErrUnavailable},
	http.StatusInsufficientStorage:   {events.ErrStoreFull},
}

// problemOf gives 409 to every refusal that depends on the session's state.
func problemOf(err error) *wire.Problem {
	if p, ok := errors.AsType[*wire.Problem](err); ok {
		return p
	}
	coded := errInternal.Wrap(err)
	status := http.StatusConflict
	for s, causes := range statuses {
		for _, cause := range causes {
			if cause.Is(coded) {
				status = s
			}
		}
	}
	return &wire.Problem{
		Title:  http.StatusText(status),
		Status: status,
		Code:   coded.Code,
		Detail: coded.Message,
		Winner: coded.Winner,
	}
}

// problem is problemOf for an error that may come from the end of the call's context.
func (c *call) problem(err error) *wire.Problem {
	if cause := context.Cause(c.ctx); ended(err) && cause != nil && !ended(cause) {
		err = cause
	} else if ended(err) {
		err = events.ErrUnavailable.With("the edge is stopping; send the request again")
	}
	p := problemOf(err)
	if p.Status == http.StatusInternalServerError {
		c.Log.Error("a request failed", "route", c.r.Pattern, "error", err)
	}
	return p
}

func (c *call) fail(err error) { writeProblem(c.w, c.problem(err)) }

func writeProblem(w http.ResponseWriter, p *wire.Problem) {
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="belay"`)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	write(w, p.Status, "application/problem+json", append(plain.JSON(p), '\n'))
}

func (c *call) reply(status int, body any) error {
	write(c.w, status, "application/json", append(plain.JSON(body), '\n'))
	return nil
}

func (c *call) ok(body any) error { return c.reply(http.StatusOK, body) }

// write gives up on a reader that takes nothing for a while, so that it cannot pin the body.
func write(w http.ResponseWriter, status int, mediaType string, body []byte) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_ = send(w, body) // the reader has gone, and there is nobody to tell
}

// body is [intake.Read]. Past the limit, the error is tooLarge.
func (c *call) body(limit int, copies int64, tooLarge error) ([]byte, error) {
	data, err := intake.Read(c.r, int64(limit), copies)
	if errors.Is(err, intake.ErrTooLarge) {
		return nil, tooLarge
	}
	return data, err
}

func (c *call) decode(into any) error {
	return c.decodeUpTo(into, smallBody, events.ErrTooLarge.With("the request's body is past its limit of %d bytes", smallBody))
}

// decodePrompt has room for a prompt whose every byte is escaped.
func (c *call) decodePrompt(into any) error {
	limit := c.Client.Limits().PromptBytes
	return c.decodeUpTo(into, 6*limit+smallBody, events.ErrTooLarge.With("the prompt is past the limit of %d bytes (limits.prompt)", limit))
}

// decodeUpTo reads an empty body as an empty object.
func (c *call) decodeUpTo(into any, limit int, tooLarge error) error {
	data, err := c.body(limit, jsonCopies, tooLarge)
	if err != nil || len(data) == 0 {
		return err
	}
	text, err := plain.Decode(data)
	if err != nil || !utf8.ValidString(text) {
		return events.ErrInvalid.With("the request's body is not UTF-8 text")
	}
	dec := json.NewDecoder(strings.NewReader(text))
	dec.DisallowUnknownFields()
	err = dec.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return events.ErrInvalid.With("%s cannot be a JSON %s",
			cmp.Or(mismatch.Field, "the request's body"), events.Cut(mismatch.Value, 64))
	}
	if err != nil {
		return events.ErrInvalid.With("the request's body is not the JSON that this route takes: %s",
			events.Cut(strings.TrimPrefix(err.Error(), "json: "), 200))
	}
	if strings.TrimSpace(text[dec.InputOffset():]) != "" {
		return events.ErrInvalid.With("the request's body goes on after its JSON value")
	}
	return nil
}

func (c *call) query(name string) string { return c.r.URL.Query().Get(name) }

func (c *call) number(name string, absent int) (int, error) {
	return parseNumber(name, c.query(name), absent)
}

func parseNumber(name, text string, absent int) (int, error) {
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, events.ErrInvalid.With("%s is %q; it must be a whole number, zero or more",
			name, events.Cut(text, 64))
	}
	return n, nil
}

func (c *call) flag(name string, absent bool) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(c.query(name), strconv.FormatBool(absent)))
	if err != nil {
		return false, events.ErrInvalid.With("%s must be true or false", name)
	}
	return on, nil
}
