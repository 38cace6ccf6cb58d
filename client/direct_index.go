package client

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/index/protocol"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/streams"
)

// ask puts a question to an index, which may take up to wait over it. An error means
// that no index has answered; the answer holds any refusal.
func (d *direct) ask(ctx context.Context, wait time.Duration, q protocol.Question) (a protocol.Answer, _ error) {
	question, err := plain.JSONLine(q)
	if err != nil {
		return protocol.Answer{Error: events.ErrInvalid.Wrap(err)}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, wait+time.Second)
	defer cancel()
	data, err := d.index.Ask(ctx, question)
	if err != nil {
		return a, err
	}
	return a, json.Unmarshal(data, &a)
}

// askPatiently asks again until an index answers, but does not wait for one to be started.
func (d *direct) askPatiently(
	ctx context.Context, q protocol.Question, patience time.Duration,
) (protocol.Answer, error) {
	began := time.Now()
	for {
		a, err := d.ask(ctx, protocol.SearchWait, q)
		switch {
		case ctx.Err() != nil:
			return a, context.Cause(ctx)
		case err == nil && a.Error != nil:
			return a, a.Error
		case err == nil:
			return a, nil
		case errors.Is(err, streams.ErrNoIndex), time.Since(began) > patience:
			return a, events.ErrUnavailable.Wrap(err)
		}
		_ = retry.Sleep(ctx, 100*time.Millisecond) // the next question notices that ctx has ended
	}
}

// mayReadSession asks the session itself, whatever an index has said of it.
func (d *direct) mayReadSession(ctx context.Context, by events.Principal, id string) (bool, error) {
	entry, found, err := d.store.Entry(ctx, id)
	if found {
		l := d.newLink(by, entry)
		err = l.checkShared(ctx, d.directory, by)
		if err == nil {
			err = l.checkLive(ctx)
		}
	}
	return found && err == nil, unlessUnreadable(ctx, err)
}
