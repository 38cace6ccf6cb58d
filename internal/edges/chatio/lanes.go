package chatio

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/retry"
)

const (
	// maxPending bounds the events that one connection holds in memory.
	maxPending = 1024
	// maxRunning bounds those that are being stored at once.
	maxRunning = 32
	// headStart is how long live events wait for older ones to be caught up.
	// Slack and Discord want an answer within three seconds.
	headStart = 2 * time.Second
)

// Lanes handles one connection's events: in order where they share a key, and
// otherwise at once. The first that fails for good ends the connection's context,
// so that nothing overtakes it and it is delivered or caught up again.
type Lanes struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	pending chan struct{}
	running chan struct{}
	open    context.Context // ends when events may be handled
	events  sync.WaitGroup
	catchUp sync.WaitGroup

	mu   sync.Mutex
	last map[string]chan struct{} // closed when the key's latest event is done
}

// NewLanes returns lanes and the context that the connection should use.
// The caller must call Close.
func NewLanes(ctx context.Context) (*Lanes, context.Context) {
	l := &Lanes{
		pending: make(chan struct{}, maxPending),
		running: make(chan struct{}, maxRunning),
		last:    map[string]chan struct{}{},
	}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	return l, l.ctx
}

// CatchUp runs host.CatchUp until the connection ends, and gives it a head start
// on later events. It is called at most once, from the goroutine that calls Go.
func (l *Lanes) CatchUp(host chat.Host, read func(ctx context.Context, since time.Time) error) {
	open, release := context.WithTimeout(l.ctx, headStart)
	l.open = open
	l.catchUp.Go(func() {
		defer release()
		host.CatchUp(l.ctx, func(ctx context.Context, since time.Time) error {
			defer release()
			return read(ctx, since)
		})
	})
}

// Recheck is [Lanes.CatchUp] for a connection that has been sent what it missed, in
// order. Reading back is then only a precaution, and no event waits for it.
func (l *Lanes) Recheck(host chat.Host, read func(ctx context.Context, since time.Time) error) {
	l.catchUp.Go(func() { host.CatchUp(l.ctx, read) })
}

// Go runs handle after every earlier event that has one of the keys. It may run it several times.
func (l *Lanes) Go(handle func(ctx context.Context) error, keys ...string) {
	select {
	case l.pending <- struct{}{}:
	case <-l.ctx.Done():
		return
	}
	done := make(chan struct{})
	var earlier []<-chan struct{}
	if l.open != nil {
		earlier = append(earlier, l.open.Done())
	}
	l.mu.Lock()
	for _, key := range keys {
		if before := l.last[key]; before != nil && before != done {
			earlier = append(earlier, before)
		}
		l.last[key] = done
	}
	l.mu.Unlock()
	l.events.Go(func() {
		for _, before := range earlier {
			<-before
		}
		l.run(handle)
		l.mu.Lock()
		for _, key := range keys {
			if l.last[key] == done {
				delete(l.last, key)
			}
		}
		l.mu.Unlock()
		close(done)
		<-l.pending
	})
}

func (l *Lanes) run(handle func(ctx context.Context) error) {
	l.running <- struct{}{}
	defer func() { <-l.running }()
	const maxTries = 4
	backoff := retry.Backoff{First: 200 * time.Millisecond, Max: time.Second}
	for tries := 1; l.ctx.Err() == nil; tries++ {
		err := Patiently(l.ctx, func() error { return handle(l.ctx) })
		if err == nil {
			return
		}
		if tries == maxTries {
			// Flattened: an ErrRejected from one event must not stop the listener for good.
			l.fail(redacted{text: "store an event: " + err.Error()})
		}
		_ = backoff.Wait(l.ctx)
	}
}

// Wait returns nil once every event so far is handled, or else why one was not.
func (l *Lanes) Wait() error {
	l.events.Wait()
	return context.Cause(l.ctx)
}

// Fail ends the connection's context.
func (l *Lanes) Fail(cause error) { l.fail(cause) }

// Close abandons what is not yet handled, and waits for it to stop. It returns
// the reason that the context ended with if it had ended, and otherwise err.
func (l *Lanes) Close(err error) error {
	if cause := context.Cause(l.ctx); cause != nil {
		err = cause
	}
	l.fail(err)
	l.events.Wait()
	l.catchUp.Wait()
	return err
}

// Patiently repeats call for as long as it is rate limited. Catching up takes
// many calls, and would never finish if each limit made it start again.
func Patiently(ctx context.Context, call func() error) error {
	for {
		err := call()
		limit, limited := errors.AsType[*chat.RateLimitError](err)
		if !limited {
			return err
		}
		if err := retry.Sleep(ctx, limit.RetryAfter); err != nil {
			return err
		}
	}
}
