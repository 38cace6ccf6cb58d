package model

import (
	"context"
	"reflect"
	"slices"

	"github.com/belay/belay/internal/agents/model/llm"
)

// exchange is how to make one request, as often as it has to be changed.
type exchange struct {
	build func(context.Context) (llm.Request, error)
	send  func(context.Context, llm.Request) (llm.Reply, error)
}

func (t *turn) adaptation(r remedy) memo {
	return memo{Is: memoAdapted, Model: t.model, Server: t.Server, Change: r.change, Value: r.value}
}

// stream keeps the remedies on trial once the server has accepted a request
// with them. Their memos must come before the reply, which they do not cover.
func (t *turn) stream(ctx context.Context, r llm.Request, emit func(llm.Block) error) (llm.Reply, error) {
	reply, err := t.Client.Stream(ctx, r, func(b llm.Block) error {
		t.keepTrial()
		return emit(b)
	})
	if err == nil {
		t.keepTrial()
	}
	return reply, err
}

func (t *turn) keepTrial() {
	for _, r := range t.trial {
		t.remember(t.adaptation(r))
		if r.told != "" {
			t.notice("request_adapted", "The model's server refused a request (%s). %s", r.cause, r.told)
		}
	}
	t.trial = nil
}

// try puts on trial each of the remedies that changes the request, and reports whether any did.
func (t *turn) try(ctx context.Context, x exchange, refusal error, remedies ...remedy) (bool, error) {
	had := len(t.trial)
	before, err := x.build(ctx)
	if err != nil {
		return false, err
	}
	for _, r := range remedies {
		r.cause = t.describe(new(refusalOf(refusal)))
		t.trial = append(t.trial, r)
		after, err := x.build(ctx)
		if err != nil {
			return false, err
		}
		if reflect.DeepEqual(before, after) {
			t.trial = t.trial[:len(t.trial)-1]
		}
		before = after
	}
	return len(t.trial) > had, nil
}

// negotiate sends a request, and changes it for as long as the server's
// refusals say how. That ends, because no remedy changes a request twice.
func (t *turn) negotiate(ctx context.Context, x exchange) (llm.Reply, error) {
	for {
		request, err := x.build(ctx)
		if err != nil {
			return llm.Reply{}, err
		}
		reply, refusal := x.send(ctx, request)
		if !rejected(refusal) {
			return reply, refusal
		}
		changed := false
		for _, r := range t.remedies(refusalOf(refusal), request) {
			if changed, err = t.try(ctx, x, refusal, r); err != nil {
				return llm.Reply{}, err
			} else if changed {
				break
			}
		}
		if !changed {
			return reply, refusal
		}
	}
}

// guess looks for a request that the server accepts, after a refusal that says
// nothing of use. If there is none, the fault is not in the history, and it
// returns that refusal.
func (t *turn) guess(ctx context.Context, x exchange, refusal error) (llm.Reply, error) {
	request, err := x.build(ctx)
	if err != nil {
		return llm.Reply{}, err
	}
	base := slices.Clip(t.trial)
	for _, remedies := range t.guesses(request, overflowed(refusal)) {
		t.trial = base
		changed, err := t.try(ctx, x, refusal, remedies...)
		if err != nil {
			return llm.Reply{}, err
		}
		if !changed {
			continue
		}
		if reply, err := t.negotiate(ctx, x); !rejected(err) {
			return reply, err
		}
	}
	return llm.Reply{}, refusal
}
