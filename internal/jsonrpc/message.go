package jsonrpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/belay/belay/internal/plain"
)

// The error codes that JSON-RPC defines.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

var (
	// ErrClosed says that this side closed the connection.
	ErrClosed = errors.New("the connection is closed")
	// ErrLineTooLong ends a connection whose peer went past [Options.MaxLine].
	ErrLineTooLong = errors.New("a line is past the limit")
	// ErrNotSent says that the peer cannot have received the whole message.
	ErrNotSent = errors.New("the message was not sent")
	// ErrAnswered is from answering a request twice, or a notification at all.
	ErrAnswered = errors.New("the request needs no further answer")
)

// Error is an error response.
type Error struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error response with the given code.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Request is a request or notification from the peer. It may be kept, and
// answered later from any goroutine.
type Request struct {
	// ID is the id's JSON, a string or a number. It is nil for a notification.
	ID     json.RawMessage
	Method string
	Params json.RawMessage

	conn     *Conn
	answered atomic.Bool
}

// Decode reads the parameters into v. Its error is fit to answer with.
func (r *Request) Decode(v any) error {
	if err := json.Unmarshal(r.Params, v); err != nil {
		return Errorf(CodeInvalidParams, "the parameters of %s are invalid: %v", r.Method, err)
	}
	return nil
}

// Reply answers with a result, and returns once that is written.
func (r *Request) Reply(ctx context.Context, result any) error {
	if result == nil {
		result = json.RawMessage("null")
	}
	return r.answer(ctx, outgoing{Result: result})
}

// Fail answers with an error, and returns once that is written. An error with
// no [Error] in its chain is sent as an internal one.
func (r *Request) Fail(ctx context.Context, err error) error {
	return r.answer(ctx, outgoing{Error: asError(err)})
}

func (r *Request) answer(ctx context.Context, m outgoing) error {
	m.ID = r.ID
	line, err := m.encode()
	if err != nil {
		return err
	}
	if !r.claim() {
		return ErrAnswered
	}
	return r.conn.write(ctx, line)
}

// claim reports whether the caller is the one to answer.
func (r *Request) claim() bool { return r.ID != nil && !r.answered.Swap(true) }

func asError(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	return &Error{Code: CodeInternal, Message: err.Error()}
}

type outgoing struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	Result  any             `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// encode returns one line. The encoder compacts raw JSON, so none can hold a newline.
func (m outgoing) encode() ([]byte, error) {
	m.Version = "2.0"
	return plain.JSONLine(m)
}

type incoming struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   *Error          `json:"error"`
}

// decode reports whether line is a JSON-RPC message. m shares no memory with it.
func decode(line []byte) (m incoming, ok bool) {
	if json.Unmarshal(line, &m) != nil || m.Version != "2.0" {
		return m, false
	}
	if string(m.ID) == "null" {
		m.ID = nil
	}
	if m.ID != nil && bytes.ContainsAny(m.ID[:1], "{[tf") {
		return m, false
	}
	return m, m.Method != "" || m.Error != nil || m.ID != nil && m.Result != nil
}
