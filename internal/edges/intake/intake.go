// Package intake bounds what HTTP requests can make a process hold: memory for
// their bodies, time to send them, and the connections of strangers.
//
// A request is a stranger's until its handler calls [Trust]. Strangers have room
// of their own, so they cannot crowd out anyone who has shown a credential. A
// webhook's signature can be checked only once its body is read, so signed
// senders begin as strangers; budget.go says how they still get through.
//
// The functions that take a request find the [Guard] through its context.
package intake

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Guard is shared by all the edges of a process.
type Guard struct {
	budget *budget
	crowd  *crowd
	// stall is how long a body may send nothing.
	stall time.Duration
}

// New returns a guard that lets bodies take size bytes in all. metrics may be nil.
func New(size int64, metrics prometheus.Registerer) *Guard {
	m := promauto.With(metrics)
	g := &Guard{stall: 20 * time.Second}
	g.budget = newBudget(size, m.NewCounter(prometheus.CounterOpts{
		Name: "belay_http_bodies_refused_total",
		Help: "Requests that were told to come back, because limits.bodies was used up.",
	}))
	g.crowd = &crowd{limit: maxStrangers, dropped: m.NewCounter(prometheus.CounterOpts{
		Name: "belay_http_strangers_dropped_total",
		Help: "Connections closed because too many had shown no credential.",
	})}
	m.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "belay_http_body_bytes",
		Help: "How much of limits.bodies is in use.",
	}, func() float64 { return float64(g.budget.used()) })
	return g
}

// Protect puts the guard before a server's handler, and sets the server's
// deadlines and size limits. Serve it on a socket from [Listener].
func (g *Guard) Protect(server *http.Server) {
	server.ReadHeaderTimeout = 10 * time.Second
	server.IdleTimeout = 2 * time.Minute
	server.MaxHeaderBytes = 32 << 10
	server.HTTP2 = &http.HTTP2Config{MaxReadFrameSize: 16 << 10, WriteByteTimeout: time.Minute}
	server.ConnContext = func(ctx context.Context, accepted net.Conn) context.Context {
		c := connOf(accepted)
		g.crowd.join(c)
		return context.WithValue(ctx, connKey{}, c)
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.serve(next, w, r) })
}

type (
	connKey    struct{}
	requestKey struct{}
)

// request is the guard's record of one request. Only its handler's goroutine uses it.
type request struct {
	guard   *Guard
	conn    *conn
	trusted bool
	claim   claim
}

func (g *Guard) serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	req := &request{guard: g, conn: r.Context().Value(connKey{}).(*conn)}
	r = r.WithContext(context.WithValue(r.Context(), requestKey{}, req))
	if r.ProtoMajor > 1 {
		// One connection carries hundreds of these, so each counts as one more.
		g.crowd.weigh(req.conn, +1)
		defer g.crowd.weigh(req.conn, -1)
	}
	if r.ContentLength != 0 {
		b := newBody(req, w, r)
		r.Body = b
		defer b.finish()
	}
	defer g.budget.release(&req.claim)
	next.ServeHTTP(w, r)
}

// requestOf returns nil for a request that came through no guard, and so has no bounds.
func requestOf(r *http.Request) *request {
	req, _ := r.Context().Value(requestKey{}).(*request)
	return req
}

// Trust says that a request has shown a credential.
func Trust(r *http.Request) {
	if req := requestOf(r); req != nil && !req.trusted {
		req.trusted = true
		req.guard.crowd.leave(req.conn)
	}
}

// Hold makes the request's part of the budget this many bytes, in place of what
// it had, or fails with [ErrBusy]. It is kept until the handler returns.
func Hold(r *http.Request, bytes int64) error {
	req := requestOf(r)
	if req == nil {
		return nil
	}
	return req.guard.budget.hold(&req.claim, req.trusted, bytes)
}

// Release gives the request's part back early. Call it before a long wait.
func Release(r *http.Request) {
	if req := requestOf(r); req != nil {
		req.guard.budget.release(&req.claim)
	}
}
