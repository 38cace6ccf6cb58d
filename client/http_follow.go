package client

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/wire"
)

// events resumes by seq. The edge mends gaps, so none of that logic is here.
func (l *remoteLink) events(ctx context.Context, after uint64, live bool) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		at := after
		s, err := l.conn.Stream(ctx, func() wire.Request {
			return l.request(http.MethodGet, "/events", url.Values{"after": {strconv.FormatUint(at, 10)}, "follow": {strconv.FormatBool(live)}}, nil)
		})
		if err == nil {
			defer s.Close()
		}
		for err == nil {
			var name string
			var data []byte
			if name, data, err = s.Next(); name == "end" {
				return
			} else if err != nil || name != "" || data == nil {
				continue
			}
			var e events.Event
			if err = e.UnmarshalJSON(data); err == nil {
				if at = e.Seq; !yield(e, nil) {
					return
				}
			}
		}
		yield(events.Event{}, plainError(err))
	}
}

// remoteFollower folds the event stream onto a state. It never resyncs.
type remoteFollower struct {
	state *events.State
	steps chan step
	stop  context.CancelFunc
	// final is the error that ended the stream for good.
	final error
}

type step struct {
	event events.Event
	err   error
}

func (l *remoteLink) follow(ctx context.Context) (follower, error) {
	state, err := l.state(ctx)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(l.life)
	f := &remoteFollower{state: state, steps: make(chan step), stop: stop}
	go f.pump(life, l, state.Seq)
	return f, nil
}

// pump outlives each call to Next, so that the end of one's context drops nothing.
func (f *remoteFollower) pump(ctx context.Context, l *remoteLink, after uint64) {
	defer close(f.steps)
	for {
		for e, err := range l.events(ctx, after, true) {
			select {
			case f.steps <- step{e, err}:
			case <-ctx.Done():
				return
			}
			if after = max(after, e.Seq); err != nil && !errors.Is(err, events.ErrUnavailable) {
				return
			}
		}
	}
}

func (f *remoteFollower) Next(ctx context.Context) (Update, error) {
	select {
	case <-ctx.Done():
		return Update{}, context.Cause(ctx)
	case s, open := <-f.steps:
		switch {
		case !open && f.final == nil:
			return Update{}, errors.New("the follower or its client is closed")
		case !open:
			return Update{}, f.final
		case s.err == nil:
			f.state.Apply(s.event)
			f.state.Head = "" // events do not carry their commit's hash
		case !errors.Is(s.err, events.ErrUnavailable):
			f.final = s.err
		}
		return Update{Event: s.event}, s.err
	}
}

func (f *remoteFollower) State() *events.State { return f.state }

func (f *remoteFollower) Close() { f.stop() }
