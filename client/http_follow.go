package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
)

// events resumes by seq. The edge mends gaps, so none of that logic is here.
func (l *remoteLink) events(ctx context.Context, after uint64, live bool) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		last := after
		stream, err := l.conn.Stream(ctx, func() wire.Request {
			query := url.Values{"after": {strconv.FormatUint(last, 10)}, "follow": {strconv.FormatBool(live)}}
			return l.request(http.MethodGet, "/events", query, nil)
		})
		if err != nil {
			yield(events.Event{}, plainError(err))
			return
		}
		defer stream.Close()
		for {
			e, err := nextEvent(stream)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(events.Event{}, plainError(err))
				return
			}
			last = e.Seq
			if !yield(e, nil) {
				return
			}
		}
	}
}

// nextEvent passes over heartbeats. It returns [io.EOF] if the edge says that the log ends.
func nextEvent(stream *wire.Stream) (events.Event, error) {
	for {
		name, data, err := stream.Next()
		switch {
		case name == "end":
			return events.Event{}, io.EOF
		case err != nil:
			return events.Event{}, err
		case name == "" && data != nil:
			var e events.Event
			err := e.UnmarshalJSON(data)
			return e, err
		}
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
	pumpCtx, stop := context.WithCancel(l.ctx)
	f := &remoteFollower{state: state, steps: make(chan step), stop: stop}
	go f.pump(pumpCtx, l, state.Seq)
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
			after = max(after, e.Seq)
			if err != nil && !errors.Is(err, events.ErrUnavailable) {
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
