package web

import (
	"context"
	"errors"
	"sync"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// standing is what a request was let in with.
type standing struct {
	secret string
	role   events.Role
}

// watches has one watch for each token in use, however many requests it has open.
type watches struct {
	mu  sync.Mutex
	all map[standing]*watch
}

// watch reads a token again once in each period of [client.Client.Recheck].
type watch struct {
	operator *client.Client
	standing standing
	// ctx ends when the standing no longer holds.
	ctx    context.Context
	cancel context.CancelCauseFunc
	users  int // guarded by watches.mu

	mu sync.Mutex
	// verified is the last period in which the standing was seen to hold.
	verified context.Context
}

// join is for a request that was authenticated in the given period.
func (ws *watches) join(operator *client.Client, s standing, period context.Context) (_ *watch, leave func()) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.all[s]
	if w == nil || w.ctx.Err() != nil {
		w = &watch{operator: operator, standing: s, verified: period}
		w.ctx, w.cancel = context.WithCancelCause(context.Background())
		if ws.all == nil {
			ws.all = map[standing]*watch{}
		}
		ws.all[s] = w
		go w.poll(period)
	}
	w.users++
	return w, func() { ws.leave(w) }
}

func (ws *watches) leave(w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.users--
	if w.users > 0 {
		return
	}
	w.cancel(nil)
	if ws.all[w.standing] == w {
		delete(ws.all, w.standing)
	}
}

// poll ends the requests that are idle when their token does.
func (w *watch) poll(period context.Context) {
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-period.Done():
		}
		period, _ = w.verify() // after an outage, the next period tries again
	}
}

// verify is for after something has been read, and before it is sent. It returns
// the present period.
func (w *watch) verify() (period context.Context, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	period, _ = w.operator.Recheck() // it worked for this client before the join
	if period == w.verified {
		return period, nil
	}
	_, user, err := w.operator.Authenticate(w.ctx, w.standing.secret)
	switch {
	case errors.Is(err, events.ErrUnauthenticated):
		w.cancel(err)
	case err == nil && user.Role != w.standing.role:
		w.cancel(events.ErrUnavailable.With("the user's role has changed; send the request again"))
	case err == nil:
		w.verified = period
	}
	if w.ctx.Err() != nil {
		return period, context.Cause(w.ctx)
	}
	return period, err
}

// stillAdmitted fails if the caller's token has ended since the request began.
func (c *call) stillAdmitted() error {
	_, err := c.watch.verify()
	return err
}
