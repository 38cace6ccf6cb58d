package intake

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/events"
)

// How long the whole of a body may take.
const (
	strangerTime = 2 * time.Minute
	trustedTime  = 5 * time.Minute
)

// ErrTooLarge says that a body is past the limit given to [Read]. The caller knows that limit's name.
var ErrTooLarge = events.ErrTooLarge.With("the request's body is too large")

// Read returns a request's body, of at most limit bytes, and holds room for it
// until the handler returns. copies is how many times over the handler will have
// the body in memory while it works on it. A stranger's body counts once, until
// the handler has checked it and calls [Trust] and [Hold].
//
// It fails with [ErrBusy], [ErrTooLarge], or [events.ErrInvalid] if the body did not all arrive.
func Read(r *http.Request, limit, copies int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, ErrTooLarge
	}
	data, err := read(r, limit, copies)
	switch {
	case errors.Is(err, ErrBusy):
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, events.ErrInvalid.With("the request's body was cut short: it came too slowly")
	case err != nil:
		return nil, events.ErrInvalid.With("the request's body was cut short: %v", err)
	case int64(len(data)) > limit:
		return nil, ErrTooLarge
	}
	return data, nil
}

func read(r *http.Request, limit, copies int64) ([]byte, error) {
	b, guarded := r.Body.(*body)
	switch {
	case !guarded:
		return io.ReadAll(io.LimitReader(r.Body, limit+1))
	case !b.req.trusted:
		done := b.req.guard.budget.arriving(&b.req.claim, r.ContentLength, b.interrupt)
		data, err := collect(Metered(r, io.LimitReader(b, limit+1)))
		if evicted := done(); evicted {
			return nil, ErrBusy
		}
		return data, err
	case r.ContentLength < 0:
		data, err := collect(Metered(r, io.LimitReader(b, limit+1)))
		if err != nil || int64(len(data)) > limit {
			return data, err
		}
		return data, Hold(r, copies*int64(len(data)))
	}
	// Room is taken first, so a refusal comes before any of the body is read.
	if err := Hold(r, copies*r.ContentLength); err != nil {
		return nil, err
	}
	data := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(b, data); err != nil {
		return nil, err
	}
	_, err := io.Copy(io.Discard, b) // HTTP/2 reports the end by itself
	return data, err
}

// pieces are reused, so that a flood of bodies which are never finished leaves no garbage.
var pieces = sync.Pool{New: func() any { return new([step]byte) }}

// collect is [io.ReadAll], but takes no more than a piece beyond what has arrived.
func collect(src io.Reader) ([]byte, error) {
	var parts [][]byte
	for {
		piece := pieces.Get().(*[step]byte)
		defer pieces.Put(piece)
		for n := 0; n < step; {
			more, err := src.Read(piece[n:])
			n += more
			if errors.Is(err, io.EOF) {
				return bytes.Join(append(parts, piece[:n]), nil), nil
			} else if err != nil {
				return nil, err
			}
		}
		parts = append(parts, piece[:])
	}
}

// Metered adds what is read from src to the request's part of the budget, and
// fails with [ErrBusy] when there is no more room. It is for inflating a body.
func Metered(r *http.Request, src io.Reader) io.Reader {
	if req := requestOf(r); req != nil {
		return meter{req, src}
	}
	return src
}

type meter struct {
	req *request
	src io.Reader
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.src.Read(p)
	if n == 0 {
		return 0, err
	}
	if busy := m.req.guard.budget.grow(&m.req.claim, m.req.trusted, int64(n)); busy != nil {
		return 0, busy
	}
	return n, err
}

// body puts a deadline on every read of a request's body.
//
// Over HTTP/1 the answer says "Connection: close" unless the body has been read to
// its end. Otherwise net/http would wait for the rest before it sent a refusal.
type body struct {
	io.ReadCloser
	req     *request
	header  http.Header // of the answer
	control *http.ResponseController
	http1   bool
	began   time.Time
	ended   bool

	mu          sync.Mutex // keeps a new deadline from undoing an interruption
	interrupted bool
}

func newBody(req *request, w http.ResponseWriter, r *http.Request) *body {
	b := &body{
		ReadCloser: r.Body,
		req:        req,
		header:     w.Header(),
		control:    http.NewResponseController(w),
		http1:      r.ProtoMajor == 1,
		began:      time.Now(),
	}
	if b.http1 {
		b.header.Set("Connection", "close")
	}
	return b
}

func (b *body) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	b.extendDeadline()
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.ended = true
		b.header.Del("Connection")
		_ = b.control.SetReadDeadline(time.Time{}) // the answer may be a long wait
	}
	return n, err
}

func (b *body) extendDeadline() {
	allowed := strangerTime
	if b.req.trusted {
		allowed = trustedTime
	}
	left := min(b.req.guard.stall, allowed-time.Since(b.began))
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.interrupted {
		_ = b.control.SetReadDeadline(time.Now().Add(left)) // if the connection has gone, the read says so
	}
}

// interrupt fails the read in progress, and all later ones.
func (b *body) interrupt() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.interrupted = true
	_ = b.control.SetReadDeadline(time.Now())
}

// finish leaves what is unread to the connection, which lingers over it.
func (b *body) finish() {
	if b.http1 && !b.ended {
		b.interrupt()
		b.req.conn.unread.Store(true)
	}
}
